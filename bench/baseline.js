// The relay's job with no log, on Microsoft's JavaScript SDK: the same raw rows, in batches of the
// same size, pipelined on one stream. It writes no checkpoints, which counts in its favour.
require("../scripts/webcrypto.js");
const { isUtf8 } = require("node:buffer");
const { once } = require("node:events");
const path = require("node:path");
const { EventHubConsumerClient, earliestEventPosition } = require("@azure/event-hubs");
const grpc = require("@grpc/grpc-js");
const { loadSync } = require("@grpc/proto-loader");

/** @typedef {import("@azure/event-hubs").ReceivedEventData} Event */
/** @typedef {import("@azure/event-hubs").PartitionContext} Context */

const table = process.argv[2];
const maxRequestsInFlight = 128;

/** @param {string} name @returns {string} */
function setting(name) {
  return process.env[name] ?? "";
}

/** @returns {Promise<string>} */
async function fetchToken() {
  const [catalog, schema] = table.split(".");
  const details = [
    { object_type: "CATALOG", object_full_path: catalog, privileges: ["USE CATALOG"] },
    { object_type: "SCHEMA", object_full_path: `${catalog}.${schema}`, privileges: ["USE SCHEMA"] },
    {
      object_type: "TABLE",
      object_full_path: table,
      privileges: ["SELECT", "MODIFY"],
      operations: ["zerobuswrite"],
    },
  ].map((detail) => ({ type: "unity_catalog_privileges", ...detail }));
  const credential = `${setting("DATABRICKS_CLIENT_ID")}:${setting("DATABRICKS_CLIENT_SECRET")}`;
  const response = await fetch(`${setting("DATABRICKS_WORKSPACE_URL")}/oidc/v1/token`, {
    method: "POST",
    headers: { authorization: `Basic ${btoa(credential)}` },
    body: new URLSearchParams({
      grant_type: "client_credentials",
      scope: "all-apis",
      resource: "api://databricks/workspaces/127/zerobusDirectWriteApi",
      authorization_details: JSON.stringify(details),
    }),
  });
  return JSON.parse(await response.text()).access_token;
}

/** @returns {Promise<grpc.ClientDuplexStream<object, any>>} */
async function openStream() {
  const definition = loadSync(path.join(__dirname, "../proto/zerobus.proto"), { longs: Number });
  const service = /** @type {grpc.ServiceDefinition} */ (definition["databricks.zerobus.Zerobus"]);
  const Client = grpc.makeGenericClientConstructor(service, "Zerobus");
  const address = new URL(setting("ZEROBUS_ENDPOINT")).host;
  const metadata = new grpc.Metadata();
  metadata.set("authorization", `Bearer ${await fetchToken()}`);
  metadata.set("x-databricks-zerobus-table-name", table);
  const stream = new Client(address, grpc.credentials.createInsecure()).EphemeralStream(metadata);
  stream.write({ createStream: { tableName: table, recordType: "JSON" } });
  await once(stream, "data");
  return stream;
}

/** @param {Event} event @param {Context} context @param {number} now @returns {string} */
function toRow(event, context, now) {
  const text = isUtf8(event.body);
  return JSON.stringify({
    namespace: context.fullyQualifiedNamespace,
    event_hub_name: context.eventHubName,
    consumer_group: context.consumerGroup,
    partition_id: context.partitionId,
    offset: event.offset,
    sequence_number: event.sequenceNumber,
    enqueued_time: event.enqueuedTimeUtc.getTime() * 1000,
    partition_key: event.partitionKey ?? undefined,
    content_type: event.contentType,
    body: event.body.toString(text ? "utf8" : "base64"),
    body_encoding: text ? "utf8" : "base64",
    properties: JSON.stringify(event.properties ?? {}),
    system_properties: JSON.stringify(event.systemProperties ?? {}),
    ingested_at: now,
  });
}

/** @returns {Promise<void>} */
async function main() {
  const stream = await openStream();
  stream.setMaxListeners(0);
  let sent = 0;
  let acked = 0;
  stream.on("data", (response) => {
    acked = response.ingestRecordResponse.durabilityAckUpToOffset + 1;
  });
  const client = new EventHubConsumerClient(
    "$Default",
    setting("EVENTHUB_CONNECTION_STRING"),
    "events",
  );
  for (const partition of await client.getPartitionIds()) {
    client.subscribe(
      partition,
      {
        processEvents: async (events, context) => {
          if (events.length === 0) return;
          const now = Date.now() * 1000;
          const records = events.map((event) => toRow(event, context, now));
          stream.write({ ingestRecordBatch: { offsetId: sent++, jsonBatch: { records } } });
          while (sent - acked >= maxRequestsInFlight) await once(stream, "data");
        },
        processError: async (error) => console.error(error),
      },
      {
        startPosition: earliestEventPosition,
        maxBatchSize: 350,
        maxWaitTimeInSeconds: 1,
        skipParsingBodyAsJson: true,
        trackLastEnqueuedEventProperties: false,
      },
    );
  }
}

main();
