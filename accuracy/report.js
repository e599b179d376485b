// Prints the results as Markdown. A run is `{ kind, place, name }` with either its `results` or why it was `notRun`.
import { median, quantile } from "../bench/rig.js";
import { FAULTS, textOf } from "./judge.js";

const REQUIRED_SHARE = 0.98;
const QUOTED_LENGTH = 160;

const isRight = ({ reply, fault }) => reply && !fault;
const isWrongAndSure = ({ reply, fault }) => fault && ["mark", "kernel"].includes(reply.evidence);
const has = (wanted) => (result) => result.fault === wanted;

const COUNTS = {
  Moments: () => true,
  Right: isRight,
  "Wrong `input`": has(FAULTS.input),
  "Missed questions": has(FAULTS.missed),
  "Wrong `secret`": has(FAULTS.secret),
  "Other wrong": has(FAULTS.other),
  "Not reached": ({ reply }) => !reply,
  "Wrong under `mark` or `kernel`": isWrongAndSure,
  Guesses: ({ reply }) => reply?.evidence === "quiet",
};
const TIMES = { "Delay, ms: median / p95 / worst": "delayMs", "Whole call, ms": "callMs" };

const resultsOf = (runs) => runs.flatMap((run) => run.results ?? []);
const distinct = (values) => [...new Set(values)];
const print = (...cells) => console.log(`| ${cells.join(" | ")} |`);

export function printTable(runs) {
  const headings = ["Kind", "Place", "Programs", ...Object.keys(COUNTS), ...Object.keys(TIMES)];
  print(...headings);
  print(...headings.map(() => "---"));
  const printByPlace = (title, group) => {
    for (const place of distinct(group.map((run) => run.place))) {
      printRow(
        title,
        place,
        group.filter((run) => run.place === place),
      );
    }
  };
  for (const kind of distinct(runs.map((run) => run.kind)))
    printByPlace(
      kind,
      runs.filter((run) => run.kind === kind),
    );
  printByPlace("**All**", runs);
  if (distinct(runs.map((run) => run.place)).length > 1) printRow("**All**", "both", runs);
}

function printRow(title, place, runs) {
  const results = resultsOf(runs);
  const programs = distinct(runs.filter((run) => run.results).map((run) => run.name)).length;
  const notRun = runs.filter((run) => run.notRun).length;
  // A wrong reply has no moment to be late for, and a timeout takes as long as the script said.
  const timed = results.filter((result) => isRight(result) && result.truth.state !== "running");
  print(
    title,
    place,
    notRun > 0 ? `${programs}, **${notRun} not run**` : programs,
    ...Object.values(COUNTS).map((counts) => results.filter(counts).length),
    ...Object.values(TIMES).map((field) => spread(timed.map((result) => result[field]))),
  );
}

const spread = (times) =>
  times.length > 0 ? `${median(times)} / ${quantile(times, 0.95)} / ${Math.max(...times)}` : "";

/** One line for each moment that was not right, or with `verbose` for every moment. */
export function printMoments(runs, verbose) {
  for (const { name, place, results = [], notRun } of runs) {
    if (notRun) console.log(`- **NOT RUN: ${name}, ${place}**: ${notRun}`);
    for (const [index, result] of results.entries()) {
      if (verbose || !isRight(result)) console.log(`- ${name}, ${place}, ${index + 1}: ${describe(result)}`);
    }
  }
}

/** Prints each moment that did not come as its script says, and returns whether there is none. */
export function printRehearsals(runs) {
  for (const { name, results = [], notRun } of runs) {
    if (notRun) console.log(`- **NOT RUN: ${name}**: ${notRun}`);
    for (const [index, { step, mistake, screen }] of results.entries()) {
      if (mistake)
        console.log(`- ${name}, ${index + 1}: ${actionOf(step)}: ${mistake}\n${screen.replace(/^/gm, "    | ")}`);
    }
  }
  const sound = runs.filter(({ results }) => results?.every(({ mistake }) => !mistake));
  console.log(`${sound.length} of ${runs.length} scripts went as written, with ${resultsOf(sound).length} moments.`);
  return sound.length === runs.length;
}

function actionOf(step) {
  const operands = step.command ?? step.text ?? step.keys?.join(" ");
  return `${step.verb}${operands === undefined ? "" : ` ${JSON.stringify(operands)}`}`;
}

function describe({ step, reply, fault, why, delayMs, callMs, onTrack }) {
  const action = actionOf(step);
  if (!reply) return `${action}: **not reached**`;
  const times = `Delay ${delayMs} ms, call ${callMs} ms`;
  if (!fault) return `${action}: right, ${reply.state} (${reply.evidence}). ${times}`;
  const { state, evidence, exit_code, secret, prompt, matched, error } = reply;
  const shown = textOf(reply).replace(/\s+/g, " ").trim().slice(-QUOTED_LENGTH);
  const summary = { error, state, evidence, exit_code: exit_code ?? undefined, secret, prompt, matched, shown };
  return `${action}: **${fault}**, ${why}${onTrack ? "" : ", and the program never got there"}. ${times}: ${JSON.stringify(summary)}`;
}

/** Prints the verdict, and returns whether the run passes. */
export function printVerdict(runs) {
  const results = resultsOf(runs);
  const right = results.filter(isRight).length;
  const sure = results.filter(isWrongAndSure).length;
  const notRun = runs.filter((run) => run.notRun).length;
  const share = results.length > 0 ? right / results.length : 0;
  const passes = share >= REQUIRED_SHARE && sure === 0 && notRun === 0;
  console.log(
    `${passes ? "Passed" : "Failed"}: ${right} of ${results.length} moments right (${(share * 100).toFixed(1)}%),`,
    `${sure} wrong under \`mark\` or \`kernel\`.${notRun > 0 ? ` **${notRun} NOT RUN.**` : ""}`,
  );
  return passes;
}
