// Uses the emulator through Microsoft's SDK. Exits non-zero if the SDK sees anything amiss.
require("../../scripts/webcrypto.js");
const assert = require("node:assert/strict");
const { types } = require("rhea");
const {
  EventHubConsumerClient,
  EventHubProducerClient,
  earliestEventPosition,
} = require("@azure/event-hubs");

const connectionString = process.env.CONNECTION_STRING;
const options = {
  retryOptions: { maxRetries: 0 },
  webSocketOptions: process.env.WEBSOCKET ? { webSocket: require("ws") } : undefined,
};
const reading = { reading: 21.5, site: "Malmö" };

async function send() {
  const producer = new EventHubProducerClient(connectionString, "events", options);
  const properties = {
    text: "é",
    whole: 7,
    real: 1.5,
    flag: true,
    big: types.wrap_long(Buffer.from("0020000000000001", "hex")),
    raw: Buffer.from([1, 2]),
    when: new Date("2026-01-02T03:04:05.678Z"),
  };
  const events = [
    { body: reading, contentType: "application/json", messageId: "m-1", properties },
    { body: Buffer.from([0, 255, 254]) },
    { body: Buffer.alloc(0) },
    { body: null },
    { body: { a: [1, true] }, bodyType: "value" },
    { body: [1, "two"], bodyType: "sequence" },
    { body: "text" },
    { body: "plain", bodyType: "value" },
  ];
  const batch = await producer.createBatch({ partitionId: "1" });
  assert.equal(batch.maxSizeInBytes, 1 << 20);
  for (const event of events) assert.ok(batch.tryAdd(event));
  await producer.sendBatch(batch);
  await producer.sendBatch([{ body: "keyed" }], { partitionKey: "pump-7" });
  await producer.close();
}

// Resolves with the first `count` events of partition 1, or with the error that came instead.
function read(consumer, startPosition, count, ownerLevel) {
  return new Promise((resolve) => {
    const events = [];
    consumer.subscribe(
      "1",
      {
        processEvents: async (more) => {
          if (events.push(...more) >= count) resolve(events);
        },
        processError: async (error) => resolve(error),
      },
      { startPosition, ownerLevel, maxBatchSize: 3, maxWaitTimeInSeconds: 0.2 },
    );
  });
}

function consumer(text = connectionString, hub = "events") {
  return new EventHubConsumerClient("$Default", text, hub, options);
}

async function receive() {
  const client = consumer();
  assert.deepEqual((await client.getEventHubProperties()).partitionIds, ["0", "1", "2", "3"]);
  const partition = await client.getPartitionProperties("1");
  assert.equal(partition.beginningSequenceNumber, 0);
  assert.equal(partition.isEmpty, false);
  assert.ok(partition.lastEnqueuedSequenceNumber >= 7);

  const events = await read(client, earliestEventPosition, 8);
  assert.deepEqual(events[0].body, reading);
  assert.equal(events[0].properties.text, "é");
  assert.deepEqual(events[5].body, [1, "two"]);
  assert.ok(Math.abs(events[0].enqueuedTimeUtc - Date.now()) < 300_000);
  assert.equal((await read(consumer(), { sequenceNumber: 2 }, 1))[0].sequenceNumber, 3);
  const from = { offset: events[4].offset, isInclusive: true };
  assert.equal((await read(consumer(), from, 1))[0].sequenceNumber, 4);
}

async function beRefused() {
  const listener = new EventHubProducerClient(connectionString, "events", options);
  await assert.rejects(listener.sendBatch([{ body: 1 }]), { code: "UnauthorizedError" });
  const forged = connectionString.replace("SharedAccessKey=", "SharedAccessKey=x");
  await assert.rejects(consumer(forged).getEventHubProperties(), { code: "UnauthorizedError" });
  await assert.rejects(consumer(connectionString, "absent").getEventHubProperties(), {
    code: "MessagingEntityNotFoundError",
  });
  assert.equal((await read(consumer(), { sequenceNumber: 999 }, 1)).code, "ArgumentError");

  assert.equal((await read(consumer(), earliestEventPosition, 1, 5))[0].sequenceNumber, 0);
  for (const level of [4, undefined]) {
    const error = await read(consumer(), earliestEventPosition, 1, level);
    assert.equal(error.code, "ReceiverDisconnectedError");
  }
}

const actions = { send, receive, "be-refused": beRefused };
actions[process.argv[2]]().then(
  () => process.exit(0),
  (error) => {
    console.error(error);
    process.exit(1);
  },
);
