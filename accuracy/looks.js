// A look is one judgement of whether a program wants input. The server logs them, and they are sorted to their moments.
import { spawn } from "node:child_process";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "../bench/rig.js";

const LOGGER = join(import.meta.dirname, "log-facts.cjs");
const logOf = (rig) => join(rig.directory, "looks.jsonl");

/** Starts the rig's server with the logger loaded. A sidecar that starts by itself takes no flags of Node's. */
export async function serveWithLog(rig, { withFacts }) {
  const args = ["--require", LOGGER, join(ROOT, "bin/tagent.cjs"), "serve", "--port", "0", "--runtime", "local"];
  const env = { ...rig.env, ACCURACY_LOG: logOf(rig), ACCURACY_FACTS: withFacts ? "1" : undefined };
  // Detached, so that a Ctrl+C leaves it to finish the programs under way.
  const options = { env, cwd: rig.directory, stdio: ["ignore", "pipe", "ignore"], detached: true };
  const server = spawn(process.execPath, args, options);
  for await (const line of createInterface({ input: server.stdout })) if (line.startsWith("Listening")) break;
  server.stdout.resume();
}

/** Gives each result that was reached its `looks`, and the `rule` that decided last before its reply. */
export async function addLooks(rig, results) {
  for (const result of results) result.looks = [];
  for await (const line of createInterface({ input: createReadStream(logOf(rig)) })) {
    const look = JSON.parse(line);
    const result = results.find(
      ({ pid, asked, ended }) => pid === look.terminal && asked <= look.at && look.at <= ended,
    );
    result?.looks.push(look);
    if (result && look.at <= result.asked + result.callMs) result.rule = look.rule;
  }
}
