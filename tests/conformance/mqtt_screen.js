// A screen and a device on MQTT.js. It prints what the screen sees, as one JSON object.
// Usage: node mqtt_screen.js PORT VERSION
"use strict";

const mqtt = require("mqtt");

const [port, protocolVersion] = process.argv.slice(2).map(Number);
const connect = (options) =>
  mqtt.connectAsync({ host: "127.0.0.1", port, protocolVersion, reconnectPeriod: 0, ...options });

async function main() {
  const device = await connect({
    clientId: "device",
    will: { topic: "plant/device/state", payload: "offline", qos: 1, retain: true },
  });
  await device.publishAsync("plant/device/state", "online", { qos: 2, retain: true });

  const screen = await connect({ clientId: "screen" });
  const seen = [];
  const hasSeenWill = new Promise((resolve) => {
    screen.on("message", (topic, body, { retain, properties }) => {
      seen.push({ body: String(body), retain, unit: properties?.userProperties?.unit });
      if (String(body) === "offline") resolve();
    });
  });
  await screen.subscribeAsync("plant/+/#", { qos: 1 });
  await device.publishAsync("plant/device/level", "1.5", {
    qos: 1,
    properties: { userProperties: { unit: "m\tabove ground" } },
  });
  device.stream.destroy();
  await hasSeenWill;
  const { sharedSubscriptionAvailable } = screen.connackPacket.properties ?? {};
  console.log(JSON.stringify({ seen, sharedSubscriptionAvailable }));
  await screen.endAsync();
  device.end(true);
}

main();
