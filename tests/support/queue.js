// Works on the queue "jobs" through Microsoft's SDK: queue.js CONNECTION_STRING COMMAND [ARGUMENTS]
require("../../scripts/webcrypto.js");
const assert = require("node:assert/strict");
const { QueueClient, QueueSASPermissions } = require("@azure/storage-queue");

const [connectionString, command, ...rest] = process.argv.slice(2);
const queue = new QueueClient(connectionString, "jobs", { retryOptions: { maxTries: 1 } });

const commands = {
  create: () => queue.create().then(() => ""),
  count: async () => (await queue.getProperties()).approximateMessagesCount,
  send: async () => {
    const ids = [];
    for (const text of rest) ids.push((await queue.sendMessage(text)).messageId);
    return ids.join(" ");
  },
  sas: () => {
    const permissions = QueueSASPermissions.parse(rest[0]);
    const expiresOn = new Date(Date.now() + 3600e3);
    return new URL(queue.generateSasUrl({ permissions, expiresOn })).search;
  },
  // Receives, renews and deletes one message, and prints its text.
  consume: async () => {
    const [message] = (await queue.receiveMessages()).receivedMessageItems;
    const { messageId, popReceipt } = message;
    const renewed = await queue.updateMessage(messageId, popReceipt, undefined, 60);
    await assert.rejects(queue.deleteMessage(messageId, popReceipt), { code: "MessageNotFound" });
    await queue.deleteMessage(messageId, renewed.popReceipt);
    assert.deepEqual((await queue.receiveMessages()).receivedMessageItems, []);
    return message.messageText;
  },
};

Promise.resolve(commands[command]()).then((result) => console.log(String(result)));
