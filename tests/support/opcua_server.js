// An OPC UA server of node-opcua's, for tests and benchmarks. Its one argument is JSON: see `usual`.
// It takes commands on a second port, as GET /COMMAND/ARGUMENT, and answers with its state.
const { X509Certificate } = require("crypto");
const fs = require("fs");
const http = require("http");
const path = require("path");
const ua = require("node-opcua");

const usual = {
  port: 0,
  controlPort: 0,
  folder: "",
  counters: 3, // Count0 and so on, which go up by one each period
  floats: 0, // Level0 and so on, which wander
  periodMs: 50,
  history: false, // for Count0
  trustsAll: true,
  namespacesBefore: 0, // shifts the index of urn:press
  modes: ["None", "Sign", "SignAndEncrypt"],
  policies: ["None", "Basic256Sha256", "Aes128_Sha256_RsaOaep", "Aes256_Sha256_RsaPss"],
  anonymous: true,
  capabilities: {},
  certificateFile: undefined,
  privateKeyFile: undefined,
};
const settings = { ...usual, ...JSON.parse(process.argv[2]) };
const { DataType, StatusCodes, VariantArrayType } = ua;

function addVariable(space, parent, name, dataType, more = {}) {
  return space.addVariable({
    componentOf: parent, browseName: name, nodeId: `s=${name}`, dataType,
    minimumSamplingInterval: 0, accessLevel: "CurrentRead", ...more,
  });
}

function addBuiltInTypes(space, parent) {
  const scalars = {
    Boolean: true, SByte: -128, Byte: 255, Int16: -32768, UInt16: 65535, Int32: -2147483648,
    UInt32: 4294967295, Int64: [0x80000000, 1], UInt64: [0xffffffff, 0xffffffff], Float: 0.1,
    Double: NaN, String: "Größe \"7\"", DateTime: new Date("2026-03-04T05:06:07.089Z"),
    Guid: "72962B91-FA75-4AE6-8D28-B404DC7DAF63", ByteString: Buffer.from([0, 255, 7]),
    XmlElement: "<a>1</a>", NodeId: ua.coerceNodeId(`ns=${space.index};s=Count0`),
    ExpandedNodeId: ua.coerceExpandedNodeId("i=85"), StatusCode: StatusCodes.BadOutOfRange,
    QualifiedName: new ua.QualifiedName({ namespaceIndex: space.index, name: "Die" }),
    LocalizedText: new ua.LocalizedText({ locale: "de", text: "läuft" }),
  };
  for (const [type, value] of Object.entries(scalars)) {
    addVariable(space, parent, type, type).setValueFromSource(
      { dataType: DataType[type], arrayType: VariantArrayType.Scalar, value });
  }
  addVariable(space, parent, "Array", "Float", { valueRank: 1 }).setValueFromSource(
    { dataType: DataType.Float, arrayType: VariantArrayType.Array, value: [0.1, Infinity] });
  addVariable(space, parent, "Matrix", "Int16", { valueRank: 2, arrayDimensions: [2, 3] })
    .setValueFromSource({
      dataType: DataType.Int16, arrayType: VariantArrayType.Matrix, dimensions: [2, 3],
      value: [1, 2, 3, 4, 5, -6],
    });
  addVariable(space, parent, "Range", "Range").setValueFromSource(
    { dataType: DataType.ExtensionObject, value: new ua.Range({ low: -1.5, high: 9 }) });
  addVariable(space, parent, "Uncertain", "Double").setValueFromSource(
    { dataType: DataType.Double, value: 2.5 }, StatusCodes.UncertainLastUsableValue);
  addVariable(space, parent, "Bad", "Double").setValueFromSource(
    { dataType: DataType.Double, value: 2.5 }, StatusCodes.BadSensorFailure);
}

async function addStructure(addressSpace, space, parent) {
  const define = (browseName, partialDefinition) => {
    const type = space.createDataType(
      { browseName, isAbstract: false, subtypeOf: "Structure", partialDefinition });
    space.addObject({ browseName: { name: "Default Binary", namespaceIndex: 0 }, encodingOf: type });
    return type;
  };
  const field = (name, dataType, valueRank = -1) =>
    ({ name, dataType: ua.resolveNodeId(dataType), valueRank });
  const stage = define("Stage", [field("Force", "Float"), field("Hold", "Duration")]);
  const recipe = define("Recipe",
    [field("Name", "String"), field("Serial", "UInt64"), field("Stages", stage.nodeId, 1)]);
  delete addressSpace.$$extraDataTypeManager; // it was made before this namespace
  await ua.ensureDatatypeExtracted(addressSpace);
  addVariable(space, parent, "Recipe", recipe.nodeId).setValueFromSource({
    dataType: DataType.ExtensionObject,
    value: addressSpace.constructExtensionObject(recipe,
      { name: "deep", serial: [0x200000, 1], stages: [{ force: 0.1, hold: 250 }] }),
  });
}

async function main() {
  const manager = (name) => new ua.OPCUACertificateManager({
    rootFolder: path.join(settings.folder, name),
    automaticallyAcceptUnknownCertificate: settings.trustsAll,
  });
  const server = new ua.OPCUAServer({
    host: "127.0.0.1",
    hostname: "localhost", // not the name that clients use
    port: settings.port,
    serverCertificateManager: manager("pki"),
    userCertificateManager: manager("users"),
    certificateFile: settings.certificateFile,
    privateKeyFile: settings.privateKeyFile,
    securityModes: settings.modes.map((name) => ua.MessageSecurityMode[name]),
    securityPolicies: settings.policies.map((name) => ua.SecurityPolicy[name]),
    allowAnonymous: settings.anonymous,
    userManager: { isValidUser: (user, password) => user === "relay" && password === "plc-SECRET" },
    serverCapabilities: settings.capabilities,
  });
  await server.initialize();
  const addressSpace = server.engine.addressSpace;
  for (let i = 0; i < settings.namespacesBefore; ++i) addressSpace.registerNamespace(`urn:other${i}`);
  const space = addressSpace.registerNamespace("urn:press");
  const folder = (browseName) => space.addObject(
    { organizedBy: addressSpace.rootFolder.objects, browseName, nodeId: `s=${browseName}` });
  const line = folder("Line");
  const types = folder("Types");
  addBuiltInTypes(space, types);
  await addStructure(addressSpace, space, types);

  const many = (count, name, type) =>
    Array.from({ length: count }, (_, i) => addVariable(space, line, name + i, type));
  const counters = many(settings.counters, "Count", "Int32");
  const floats = many(settings.floats, "Level", "Float");
  const levels = floats.map((_, i) => 20 + (i % 700));
  if (settings.history) addressSpace.installHistoricalDataNode(counters[0], { maxOnlineValues: 1e6 });
  let count = 0;
  let frozen = false;
  const tick = () => {
    if (frozen) return;
    ++count;
    const now = new Date();
    for (const node of counters)
      node.setValueFromSource({ dataType: DataType.Int32, value: count }, StatusCodes.Good, now);
    floats.forEach((node, i) => {
      levels[i] += Math.random() - 0.5;
      node.setValueFromSource({ dataType: DataType.Float, value: levels[i] }, StatusCodes.Good, now);
    });
  };
  tick();
  setInterval(tick, settings.periodMs);

  const sessions = () => Object.values(server.engine._sessions);
  const subscriptions = () => [...sessions().map((session) => session.publishEngine),
    server.engine._orphanPublishEngine].flatMap((engine) => engine?.subscriptions ?? []);
  // Each login changes the session's nonce. A client that publishes has had the time to store it.
  const noncesInUse = new WeakSet();
  server.on("request", (request) => {
    const session = server.engine.getSession(request.requestHeader.authenticationToken);
    if (session && request.schema.name === "PublishRequest") noncesInUse.add(session.nonce);
  });
  const commands = {
    state: () => {},
    trust: () => fs.readdirSync(path.join(settings.folder, "pki/rejected")).forEach(
      (name) => server.serverCertificateManager.trustCertificate(
        new X509Certificate(fs.readFileSync(path.join(settings.folder, "pki/rejected", name))).raw)),
    freeze: () => { frozen = true; },
    add: (name) => addVariable(space, line, name, "Int32").setValueFromSource(
      { dataType: DataType.Int32, value: 7 }),
    remove: (name) => addressSpace.deleteNode(space.findNode(`s=${name}`)),
    closeSessions: () => sessions().forEach(
      (session) => server.engine.closeSession(session.authenticationToken, false, "Timeout")),
    deleteSubscriptions: () => sessions().forEach((session) => session.publishEngine.subscriptions
      .forEach((subscription) => session.deleteSubscription(subscription.id))),
    // The socket and the session go on answering.
    hang: () => subscriptions().forEach((subscription) => {
      subscription._stop_timer();
      subscription._start_timer = subscription._tick = subscription.process_subscription = () => {};
    }),
  };
  await server.start();
  fs.writeFileSync(path.join(settings.folder, "server.der"), server.getCertificate());
  http.createServer((request, response) => {
    const [, command, argument] = request.url.split("/");
    commands[command](argument);
    response.end(JSON.stringify({
      count,
      sessions: sessions().length,
      sessionsPastLogin: sessions().filter((session) => noncesInUse.has(session.nonce)).length,
      subscriptions: subscriptions().length,
      items: subscriptions().reduce((sum, one) => sum + one.monitoredItemCount, 0),
    }));
  }).listen(settings.controlPort, "127.0.0.1", () => console.log("ready"));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
