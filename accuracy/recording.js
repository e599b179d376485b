// Turns the facts that the sidecar judged during a run into test cases for `judge`.
import { spawn } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "../bench/rig.js";

const LOGGER = join(import.meta.dirname, "log-facts.cjs");

export class Recording {
  #log = join(mkdtempSync(join(tmpdir(), "tagent-facts-")), "facts.jsonl");

  /** Starts the rig's server with the logger loaded. A sidecar that starts by itself takes no flags of Node's. */
  async serve(rig) {
    const args = ["--require", LOGGER, join(ROOT, "bin/tagent.cjs"), "serve", "--port", "0", "--runtime", "local"];
    const env = { ...rig.env, ACCURACY_FACTS: this.#log };
    const server = spawn(process.execPath, args, { env, cwd: rig.directory, stdio: ["ignore", "pipe", "ignore"] });
    for await (const line of createInterface({ input: server.stdout })) if (line.startsWith("Listening")) break;
    server.stdout.resume();
  }

  /** Writes a line for each case: where it comes from, whether the program truly wanted input, and the facts. */
  save(runs, path) {
    const judgements = readFileSync(this.#log, "utf8").trim().split("\n").map(JSON.parse);
    rmSync(dirname(this.#log), { recursive: true });
    const cases = runs.flatMap(({ name, results = [] }) =>
      results.flatMap((result, index) => {
        const { pid, asked, callMs } = result;
        const own = judgements.filter(({ terminal, at }) => terminal === pid && at >= asked && at <= asked + callMs);
        const chosen = choose(result, own);
        return chosen ? [{ from: `${name} ${index + 1}`, ...chosen }] : [];
      }),
    );
    const rounded = (_, value) => (typeof value === "number" ? Math.round(value) : value);
    writeFileSync(path, cases.map((each) => `${JSON.stringify(each, rounded)}\n`).join(""));
  }
}

/**
 * Of a question, the last look. Of a busy moment, the look that was most like a question: the one that was judged to be
 * one, or else the one after the longest quiet. Looks before the step's last key may still be at the previous question.
 */
function choose({ truth, fault, reply }, judgements) {
  if (truth.state === "input" && (!fault || reply?.state !== "input")) {
    const last = judgements.at(-1);
    return last && { wantsInput: true, evidence: last.evidence, facts: last.facts };
  }
  if (reply?.state === "input")
    return fault && judgements.length > 0 && { wantsInput: false, facts: judgements.at(-1).facts };
  const afterInput = judgements.filter(({ facts, evidence }) => !facts.input.isEdit && !evidence);
  const [quietest] = afterInput.toSorted((one, other) => other.facts.since.activity - one.facts.since.activity);
  return quietest?.facts.since.activity > 100 && { wantsInput: false, facts: quietest.facts };
}
