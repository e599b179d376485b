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
  Early: has(FAULTS.input),
  Missed: has(FAULTS.missed),
  Secret: has(FAULTS.secret),
  Stray: has(FAULTS.stray),
  Other: has(FAULTS.other),
  Unreached: ({ reply }) => !reply,
  Certain: isWrongAndSure,
  Guesses: ({ reply }) => reply?.evidence === "quiet",
};

export const resultsOf = (runs) => runs.flatMap((run) => run.results ?? []);
const distinct = (values) => [...new Set(values)];
const print = (...cells) => console.log(`| ${cells.join(" | ")} |`);

/** A row for each kind, one for each place if there are several, and one for all. */
export function printTable(runs) {
  const headings = ["Kind", "Programs", ...Object.keys(COUNTS), "Delay, ms"];
  print(...headings);
  console.log(`${"|---".repeat(headings.length)}|`);
  const printBy = (field, title) => {
    for (const value of distinct(runs.map((run) => run[field]))) {
      const group = runs.filter((run) => run[field] === value);
      printRow(title(value), group);
    }
  };
  printBy("kind", (kind) => kind);
  if (distinct(runs.map((run) => run.place)).length > 1) printBy("place", (place) => `**All, ${place}**`);
  printRow("**All**", runs);
}

function printRow(title, runs) {
  const results = resultsOf(runs);
  const programs = distinct(runs.filter((run) => run.results).map((run) => run.name)).length;
  const notRun = runs.filter((run) => run.notRun).length;
  // A wrong reply has no moment to be late for, and `running` comes after a set time.
  const delays = results
    .filter((each) => isRight(each) && each.truth.state !== "running")
    .map(({ delayMs }) => delayMs);
  print(
    title,
    notRun > 0 ? `${programs}, **${notRun} not run**` : programs,
    ...Object.values(COUNTS).map((counts) => results.filter(counts).length),
    delays.length > 0 ? `${median(delays)} / ${quantile(delays, 0.95)}` : "",
  );
}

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

function describe({ step, reply, fault, why, delayMs, callMs, onTrack, rule }) {
  const action = actionOf(step);
  if (!reply) return `${action}: **not reached**`;
  const times = `Delay ${delayMs} ms, call ${callMs} ms`;
  if (!fault) return `${action}: right, ${reply.state} (${reply.evidence}). ${times}`;
  const { state, evidence, ports, exit_code, secret, prompt, matched, error } = reply;
  const shown = textOf(reply).replace(/\s+/g, " ").trim().slice(-QUOTED_LENGTH);
  const summary = {
    error,
    state,
    evidence,
    rule,
    ports,
    exit_code: exit_code ?? undefined,
    secret,
    prompt,
    matched,
    shown,
  };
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
