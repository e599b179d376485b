// Drives real programs through moments whose true state is known, and prints the table of docs/accuracy.md.
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { Rig } from "../bench/rig.js";
import { PLACES } from "./places.js";
import { play } from "./play.js";
import { KINDS } from "./programs/index.js";
import { Recording } from "./recording.js";
import { printMoments, printTable, printVerdict } from "./report.js";
import { fillCache } from "./set-up.js";

const USAGE =
  "Usage: npm run accuracy -- [program...] [--place host|container] [--jobs <n>] [--verbose] [--record <file>]";

const { values: flags, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    place: { type: "string" },
    jobs: { type: "string", default: "3" },
    verbose: { type: "boolean" },
    record: { type: "string" },
  },
});
const programs = Object.entries(KINDS).flatMap(([kind, list]) => list.map((program) => ({ kind, ...program })));
const places = Object.keys(PLACES).filter((place) => place === (flags.place ?? place));
const jobs = Number(flags.jobs);
const known = programs.map(({ name }) => name);
if (places.length === 0 || !(jobs >= 1) || names.some((name) => !known.includes(name))) {
  console.error(`${USAGE}\nPrograms: ${known.join(" ")}`);
  process.exit(2);
}

const runs = places.flatMap((place) =>
  programs
    .filter(({ name, only = place }) => only === place && (names.length === 0 || names.includes(name)))
    .map((program) => ({ ...program, place })),
);

fillCache();
for (const [place, { setUp }] of Object.entries(PLACES)) {
  const dependents = runs.filter((run) => run.place === place || run.alsoNeeds === place);
  try {
    if (dependents.length > 0) setUp();
  } catch (error) {
    for (const run of dependents) run.notRun = error.message;
  }
}

const recording = flags.record ? new Recording() : undefined;
const rig = new Rig();
await recording?.serve(rig);
await rig.start();
// After Ctrl+C the programs under way are played to their end, so that nothing is left behind.
const interruption = new AbortController();
process.on("SIGINT", () => interruption.abort(new Error("interrupted")));
try {
  // The workers share one iterator, so each takes the next run that none has begun.
  const queue = runs.filter((run) => !run.notRun).values();
  await Promise.all(Array.from({ length: jobs }, () => workThrough(queue)));
} finally {
  await rig.dispose();
}

console.log(`${cpus().length} cores (${cpus()[0].model}), Node ${process.version}, ${jobs} programs at a time\n`);
recording?.save(runs, flags.record);
printTable(runs);
console.log();
printMoments(runs, flags.verbose);
console.log();
process.exitCode = printVerdict(runs) ? 0 : 1;

async function workThrough(queue) {
  for (const run of queue) {
    if (process.stderr.isTTY) console.error(`${run.name}, ${run.place}`);
    try {
      interruption.signal.throwIfAborted();
      run.results = await play(rig, run.place, run);
    } catch (error) {
      run.notRun = error.message;
    }
  }
}
