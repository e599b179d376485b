// Drives real programs through moments whose true state is known, and prints the table of docs/accuracy.md.

import { existsSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { Rig } from "../bench/rig.js";
import { isGuest, repeatAsGuest } from "./guest.js";
import { addLooks, serveWithLog } from "./looks.js";
import { PLACES } from "./places.js";
import { play } from "./play.js";
import { casesOf } from "./recording.js";
import { rehearse } from "./rehearse.js";
import { printMoments, printRehearsals, printTable, printVerdict, resultsOf } from "./report.js";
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

const wanted = programs.filter(({ name }) => names.length === 0 || names.includes(name));
const leftOut = isRoot || isGuest ? [] : wanted.filter(({ needsSudo }) => needsSudo);
if (leftOut.length > 0)
  console.log(`Left out, as only root can set up sudo: ${leftOut.map(({ name }) => name).join(", ")}`);
const runs = places.flatMap((place) =>
  wanted
    .filter((program) => (program.only ?? place) === place && !leftOut.includes(program))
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
  const isRecording = flags.record !== undefined;
  const rig = new Rig();
  await serveWithLog(rig, { withFacts: isRecording });
  await rig.start();
  try {
    await forEachRun((run) => play(rig, run, { pausesAtQuestions: isRecording }));
    await addLooks(rig, resultsOf(runs));
  } finally {
    await rig.dispose();
  }
  if (isRecording) writeFileSync(flags.record, casesOf(runs));
  console.log(`${cpus().length} cores (${cpus()[0].model}), Node ${process.version}, ${jobs} programs at a time\n`);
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
