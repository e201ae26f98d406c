// Subscribes with node-opcua's client, signed and encrypted, and only counts the values. It prints
// the count after each notification. Arguments: the port, the number of tags, and a folder.
const path = require("path");
const ua = require("node-opcua");

async function main() {
  const [port, tags, folder] = process.argv.slice(2);
  const client = ua.OPCUAClient.create({
    securityMode: ua.MessageSecurityMode.SignAndEncrypt,
    securityPolicy: ua.SecurityPolicy.Aes256_Sha256_RsaPss,
    endpointMustExist: false,
    clientCertificateManager: new ua.OPCUACertificateManager(
      { rootFolder: path.join(folder, "peer-pki"), automaticallyAcceptUnknownCertificate: true }),
  });
  await client.connect(`opc.tcp://127.0.0.1:${port}`);
  const session = await client.createSession();
  const space = (await session.readNamespaceArray()).indexOf("urn:press");
  const subscription = await session.createSubscription2(
    { requestedPublishingInterval: 1000, maxNotificationsPerPublish: 10000, publishingEnabled: true });
  let received = 0;
  subscription.on("received_notifications", () => console.log(String(received)));
  for (let first = 0; first < Number(tags); first += 500) {
    const nodes = Array.from({ length: 500 }, (_, i) =>
      ({ nodeId: `ns=${space};s=Level${first + i}`, attributeId: ua.AttributeIds.Value }));
    const group = await subscription.monitorItems(
      nodes, { samplingInterval: 0, queueSize: 600, discardOldest: true }, ua.TimestampsToReturn.Both);
    group.on("changed", () => ++received);
  }
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
