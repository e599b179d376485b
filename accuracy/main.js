// Drives real programs through moments whose true state is known, and prints the table of docs/accuracy.md.

import { existsSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { Rig } from "../bench/rig.js";
import { repeatAsGuest } from "./guest.js";
import { PLACES } from "./places.js";
import { play } from "./play.js";
import { Recording } from "./recording.js";
import { rehearse } from "./rehearse.js";
import { printMoments, printRehearsals, printTable, printVerdict } from "./report.js";
import { fillCache, installOnHost, isRoot } from "./set-up.js";

const USAGE = `Usage: npm run accuracy -- [program...] [--round <n>] [--place host|container] [--jobs <n>] [--verbose]
                           [--rehearse] [--record <file>]`;

const { values: flags, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    round: { type: "string" },
    place: { type: "string" },
    jobs: { type: "string", default: "3" },
    verbose: { type: "boolean" },
    rehearse: { type: "boolean" },
    record: { type: "string" },
  },
});
const { round } = flags;
const scripts = new URL(round === undefined ? "programs/index.js" : `unseen/round-${round}.js`, import.meta.url);
if (!existsSync(scripts)) refuse(`There is no round ${round}.`);
const { KINDS, PACKAGES } = await import(scripts);
const programs = Object.entries(KINDS).flatMap(([kind, list]) => list.map((program) => ({ kind, round, ...program })));
const possible = round || flags.rehearse ? ["host"] : Object.keys(PLACES);
const places = possible.filter((place) => place === (flags.place ?? place));
const jobs = Number(flags.jobs);
const known = programs.map(({ name }) => name);
if (places.length === 0) refuse(`Places: ${possible.join(" ")}`);
if (!(jobs >= 1) || names.some((name) => !known.includes(name))) refuse(`Programs: ${known.join(" ")}`);

const runs = places.flatMap((place) =>
  programs
    .filter(({ name, only = place }) => only === place && (names.length === 0 || names.includes(name)))
    .map((program) => ({ ...program, place })),
);

fillCache();
if (round) {
  fillCache(PACKAGES, round);
  installOnHost(PACKAGES);
}
for (const [place, { setUp }] of Object.entries(PLACES)) {
  const dependents = runs.filter((run) => run.place === place || run.alsoNeeds === place);
  try {
    if (dependents.length > 0) setUp();
  } catch (error) {
    for (const run of dependents) run.notRun = error.message;
    if (isRoot) console.error(error.message);
  }
}
// After Ctrl+C the programs under way are played to their end, so that nothing is left behind.
const interruption = new AbortController();
process.on("SIGINT", () => interruption.abort(new Error("interrupted")));

if (isRoot) process.exitCode = repeatAsGuest(flags.record);
else process.exitCode = (await (flags.rehearse ? rehearseAll() : measure())) ? 0 : 1;

async function rehearseAll() {
  await forEachRun(rehearse);
  return printRehearsals(runs);
}

async function measure() {
  const recording = flags.record ? new Recording() : undefined;
  const rig = new Rig();
  await recording?.serve(rig);
  await rig.start();
  try {
    await forEachRun((run) => play(rig, run.place, run));
  } finally {
    await rig.dispose();
  }
  console.log(`${cpus().length} cores (${cpus()[0].model}), Node ${process.version}, ${jobs} programs at a time\n`);
  recording?.save(runs, flags.record);
  printTable(runs);
  console.log();
  printMoments(runs, flags.verbose);
  console.log();
  return printVerdict(runs);
}

/** Gives each run the `results` of `work`, or the reason why it was `notRun`. */
async function forEachRun(work) {
  // The workers share one iterator, so each takes the next run that none has begun.
  const queue = runs.filter((run) => !run.notRun).values();
  const workThrough = async () => {
    for (const run of queue) {
      if (process.stderr.isTTY) console.error(`${run.name}, ${run.place}`);
      try {
        interruption.signal.throwIfAborted();
        run.results = await work(run);
      } catch (error) {
        run.notRun = error.message;
      }
    }
  };
  await Promise.all(Array.from({ length: jobs }, workThrough));
}

function refuse(hint) {
  console.error(`${USAGE}\n${hint}`);
  process.exit(2);
}
