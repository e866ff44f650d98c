// An edge node with one pump, made of Eclipse Tahu's client. Each line of input is a change to report.
const [serverUrl, births] = process.argv.slice(2);
const identity = { groupId: "plant", edgeNode: "edge", clientId: "edge" };
const node = require("sparkplug-client").newClient({
  serverUrl,
  username: "",
  password: "",
  ...identity,
});

function announce() {
  node.publishNodeBirth({ timestamp: Date.now(), metrics: [] });
  node.publishDeviceBirth("pump", { timestamp: Date.now(), metrics: JSON.parse(births) });
}

node.on("birth", announce);
node.on("ncmd", ({ metrics: [{ name, value }] }) => {
  if (name === "Node Control/Rebirth" && value === true) announce();
});
require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    const [metrics, options] = JSON.parse(line);
    node.publishDeviceData("pump", { timestamp: Date.now(), metrics }, options);
  });
