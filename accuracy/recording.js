// Turns the looks of a run into cases for the test of the judge. A label comes from the script's truth and from what
// the screen showed when, and never from what the judge answered.
import { lacking } from "./judge.js";

const MAX_BYTES = 300_000;
const MAX_PER_MOMENT = 3;
/** The time that a program gets to take in a key, and that the end of a command may take to be noticed. */
const MARGIN_MS = 300;
/** A picker gets its Enter within this time. */
const TYPING_MS = 2500;
const SHELL_PROMPT = /[$#] $/;
/** Screens with one of git's templates are left out. */
const GIT_TEMPLATE = /Please enter the commit message|Rebase \w+\.\.\w+ onto|# Commands:|<commit>/;

const screenOf = ({ facts }) => facts.frame.lines.join("\n");
const quietOf = ({ facts }) => facts.since.activity;

/** One line for each case: where it comes from, whether the program truly wanted input, and the facts. */
export function casesOf(runs) {
  const [questions, others] = [true, false].map((wantsInput) => collect(runs, wantsInput));
  const chosen = [];
  let bytes = 0;
  for (const [index, other] of others.slice(0, questions.length).entries()) {
    bytes += Buffer.byteLength(questions[index].line + other.line);
    if (bytes > MAX_BYTES) break;
    chosen.push(questions[index].line, other.line);
  }
  return chosen.sort(new Intl.Collator("en", { numeric: true }).compare).join("");
}

/** The distinct cases with that label. Every program's hardest comes first, then every program's second, and so on. */
function collect(runs, wantsInput) {
  // A question is the harder the less its screen rests, and any other moment the longer it does.
  const byHardness = (one, other) => (wantsInput ? one.quiet - other.quiet : other.quiet - one.quiet);
  const seen = new Set();
  const cases = runs.flatMap(({ name, place, results = [] }) => {
    const own = results.flatMap((result, index) => {
      const looks = !result.onTrack ? [] : wantsInput ? lookAtRest(result) : looksAtWork(result);
      const from = `${name} ${index + 1} (${place})`;
      return looks
        .toSorted((one, other) => quietOf(other) - quietOf(one))
        .filter((look) => {
          const key = `${name} ${gist(look)}`;
          return !seen.has(key) && seen.add(key) && !GIT_TEMPLATE.test(JSON.stringify(look.facts));
        })
        .slice(0, MAX_PER_MOMENT)
        .map((look) => ({
          quiet: quietOf(look),
          line: `${JSON.stringify({ from, wantsInput, facts: look.facts }, whole)}\n`,
        }));
    });
    return own.toSorted(byHardness).map((each, rank) => ({ ...each, rank }));
  });
  return cases.toSorted((one, other) => one.rank - other.rank || byHardness(one, other));
}

/** The end of a screen without what differs between near-duplicates: the home's name, numbers and spinners. */
const gist = (look) =>
  screenOf(look)
    .replace(/tagent-accuracy-\w+|\P{L}/gu, "")
    .slice(-200);
const whole = (_, value) => (typeof value === "number" ? Math.floor(value) : value);

/** Of a question, the stillest look of the pause that follows its text. A monitor may have just redrawn at the last one. */
function lookAtRest({ truth, looks, pausedAt }) {
  const paused = truth.state === "input" ? looks.filter(({ at }) => at > pausedAt) : [];
  return paused.toSorted((one, other) => quietOf(other) - quietOf(one)).slice(0, 1);
}

/** The looks after the step's last key at which, by the script, the program was not asking. */
function looksAtWork(result) {
  const { truth, looks, ended } = result;
  const afterKeys = looks.filter((look) => isAfterKeys(result, look));
  if (truth.state === "running") return afterKeys;
  const early = afterKeys.filter(({ at }) => at < ended - MARGIN_MS);
  // The shell's prompt may be seen before the step has learnt of the end.
  if (truth.state === "done") return early.filter(({ facts }) => !SHELL_PROMPT.test(facts.frame.beforeCursor));
  if (truth.state === "matched") return early.filter((look) => lacking(truth, screenOf(look)));
  // Text that scrolls away is also lacking afterwards, so only what stays on the screen tells the time.
  const [atRest] = lookAtRest(result);
  const shows = truth.shows.filter((text) => atRest && !lacking({ shows: [text] }, screenOf(atRest)));
  const shownAt = looks.find((look) => isAfterKeys(result, look) && !lacking({ shows }, screenOf(look)))?.at;
  // A full-screen chat has more text than its screen shows, and is done when that screen looks as it does at rest.
  return early.filter((look) => look.at < shownAt && !(atRest && gist(look) === gist(atRest)));
}

/** Between a text and its Enter the program is still asking. The text, or its mask, then stands in the field. */
function isAfterKeys({ step, asked }, { at, facts: { frame, input, since } }) {
  const hasYetToType = step.verb !== "wait" && since.input > at - asked;
  if (hasYetToType || input.isEdit || since.input < MARGIN_MS) return false;
  const field = frame.isCursorHidden ? frame.lines.join("") : (frame.lines[frame.cursorLine] ?? "");
  const mayBeTyping = step.text && (field.includes(step.text.slice(-10)) || /[*•●▪]{3}/.test(field));
  return at - asked > (mayBeTyping ? TYPING_MS : MARGIN_MS * (step.keys?.length ?? 1));
}
