// page_driver.js DEVTOOLS_PORT_FILE EXPRESSION: prints what the expression gives in Chromium's page.
"use strict";
const fs = require("node:fs");
const WebSocket = require("ws");

async function main() {
  const port = fs.readFileSync(process.argv[2], "utf8").split("\n")[0];
  const tabs = await (await fetch(`http://127.0.0.1:${port}/json`)).json();
  const socket = new WebSocket(tabs.find((tab) => tab.type === "page").webSocketDebuggerUrl);
  socket.on("open", () => socket.send(JSON.stringify(
    { id: 1, method: "Runtime.evaluate", params: { expression: process.argv[3] } })));
  socket.on("message", (reply) => {
    process.stdout.write(`${JSON.parse(reply).result?.result.value}`);
    socket.close();
  });
}

main();
