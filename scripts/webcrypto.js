// Microsoft's SDKs expect this global, which Debian 12's Node.js 18 lacks.
if (!globalThis.crypto) Object.assign(globalThis, { crypto: require("node:crypto").webcrypto });
