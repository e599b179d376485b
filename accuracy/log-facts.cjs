// Loaded into the server: appends each judgement to a file. Only a recording needs the facts, which are large.
const { subscribe } = require("node:diagnostics_channel");
const { openSync, writeSync } = require("node:fs");

const log = openSync(process.env.ACCURACY_LOG, "a");

subscribe("tagent:facts", ({ terminal, rule, facts }) => {
  const look = { at: Date.now(), terminal, rule, facts: process.env.ACCURACY_FACTS && facts };
  writeSync(log, `${JSON.stringify(look)}\n`);
});
