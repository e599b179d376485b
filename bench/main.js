// Prints the table of docs/performance.md. An argument picks the rows whose name it matches.
import { cpus } from "node:os";
import { BYTES } from "./bytes.js";
import { CHECKPOINTS } from "./checkpoints.js";
import { COPY } from "./copy.js";
import { LATENCY } from "./latency.js";
import { LOAD } from "./load.js";
import { Rig } from "./rig.js";

const wanted = new RegExp(process.argv[2] ?? "");
const figure = (value) => (value < 100 ? value.toPrecision(3) : value.toFixed(0));
const print = (...cells) => console.log(`| ${cells.join(" | ")} |`);

console.log(`${cpus().length} cores (${cpus()[0].model}), Node ${process.version}\n`);
print("Work", "tagent", "Baseline", "Ratio", "Target", "Met");
print(...Array(6).fill("---"));
for (const { work, against, target, unit = "ms", needs, settings, measure } of [
  ...LATENCY,
  ...CHECKPOINTS,
  ...COPY,
  ...LOAD,
  ...BYTES,
]) {
  if (!wanted.test(work)) continue;
  if (needs) {
    print(work, `not run: needs ${needs}`, "", "", "", "");
    continue;
  }
  const rig = await new Rig(settings).start();
  try {
    const { ours, baseline, ratio, note } = await measure(rig);
    const compared = against ? [`${figure(baseline)} ${unit}, ${against}`, `${ratio.toFixed(2)}x`] : ["", ""];
    const verdict = target
      ? [against ? `${target}x` : `${target} ${unit}`, (ratio ?? ours) <= target ? "yes" : "no"]
      : ["", ""];
    print(work, `${figure(ours)} ${unit}${note ? `; ${note}` : ""}`, ...compared, ...verdict);
  } finally {
    await rig.dispose();
  }
}
