// Loaded into the sidecar by `--record`: appends the facts of every judgement to a file.
const { subscribe } = require("node:diagnostics_channel");
const { appendFileSync } = require("node:fs");

subscribe("tagent:facts", (judgement) => {
  appendFileSync(process.env.ACCURACY_FACTS, `${JSON.stringify({ at: Date.now(), ...judgement })}\n`);
});
