// Finds the places where a log tells of a failure. Source code has the same words, so a line counts only if it has the form of
// a message, and only in a text that is no source code as a whole.
import { NOTICE_BYTES, type Passage, textOf } from "./passage.ts";

/** Only this much of a line is searched, since a message is near the line's start. */
const SEARCHED_LENGTH = 500;
/** The indented lines under a message say where it happened, as the frames of a traceback do. */
const MAX_DETAIL_LINES = 12;
/** How many messages are remembered at each end of a flood. */
const MAX_MESSAGES = 500;
/** A run that has failed says so within this many lines of its end. */
const SUMMARY_LINES = 12;
/** A text is source code if this share of its lines look like code. */
const CODE_SHARE = 0.2;

/** Rules out most lines quickly. */
const FAILURE_WORD = /err|fail|fatal|panic|exception|traceback|denied|not |no such|fault|cannot|undefined|[✗✘✖✕×]/i;
/** Begins the account of a failure: `TypeError: …`, `a.c:1: error: …`, or the heading above a test runner's reports. */
const REPORT =
  /(?:^|[:\]] )\s*(?:[\w.$]*(?:Error|Exception)|error|fatal(?: error)?|panic)(?: ?\w*\d\w*| ?\[\w+\])?: \S|\bpanicked at\b|^Traceback|^Segmentation|^\W{3,} (?:FAILURES|ERRORS|Failed Tests)\b|^\s*(?:--- FAIL|not ok \d|\d+ failing$|Failures:$)|^(?:FAIL|ERROR): /m;
/** Only names a failure: `FAILED test_a`, `12:00 ERROR …`, `level=error`, or `cp: cannot stat …`. */
const LABEL =
  /(?<![\w."'`])(?:ERROR|ERR|FAIL(?:ED|URE)?|FATAL|PANIC)(?![\w"'`]| *=)|[✗✘✖✕]|^\s*× |\blevel"?[=:] ?"?(?:error|fatal)|^[^\s#*/]\S*: (?:.*[ :])?(?:[Pp]ermission denied|not found|No such|[Cc]annot|[Ff]ailed|undefined reference|Error \d)/m;
const SUMMARY = /\b[1-9]\d* (?:failed|failing|failures?|errors?|problems?)\b|^# fail [1-9]/m;
const CODE =
  /[{([;,]$|^[-+ ]?\s*(?:[})\]]+$|\/\/|\/?\* |#[ !a-z]|(?:def|class|if|elif|else|for|while|try|except|with|return|raise|import|from|fi|done|end|echo)\b|[\w.]+ ?[:+]?= ?\S)/;

export type Message = "report" | "label";

/** The kind of message that a passage has, if any. */
export function messageIn({ text, lines }: Passage): Message | undefined {
  const start = lines > 1 ? text : text.slice(0, SEARCHED_LENGTH);
  if (!FAILURE_WORD.test(start)) return undefined;
  return REPORT.test(start) ? "report" : LABEL.test(start) ? "label" : undefined;
}

/** Whether `passage` says more about the message that is `distance` lines above it. */
export function isDetail({ text }: Passage, distance: number): boolean {
  return distance <= MAX_DETAIL_LINES && /^[ \t]+\S/.test(text);
}

/** Whether a text is source code. A test runner quotes much code too, but ends with a failure count or a message. */
export function isSourceCode(passages: readonly Passage[]): boolean {
  const lines = textOf(passages)
    .split("\n")
    .filter((line) => line.trim() !== "");
  const isCode = (line: string): boolean => CODE.test(line.slice(0, SEARCHED_LENGTH).trimEnd());
  const sumsUp = (line: string): boolean => !isCode(line) && [SUMMARY, REPORT].some((form) => form.test(line));
  const ending = lines.slice(-SUMMARY_LINES).map((line) => line.slice(0, SEARCHED_LENGTH));
  return lines.filter(isCode).length >= lines.length * CODE_SHARE && !ending.some(sumsUp);
}

/**
 * Sifts the middle of a flood for what an excerpt may want: the first failures with their surroundings, and some later
 * messages.
 */
export class FailureSieve {
  readonly #windowLength: number;
  /** The kinds of message that have been seen at least once. */
  readonly #seen = new Set<Message>();
  /** The latest passages that were not kept, held in case a message follows. */
  #before: Passage[] = [];
  /** How many more characters are kept after a first failure. */
  #windowLeft = 0;
  /** The index of the latest message, while its details go on. */
  #messageAt: number | undefined;
  /** A group for each message, with what surrounds it. */
  readonly #first: Passage[][] = [];
  #last: Passage[][] = [];

  /** `windowLength` characters are kept on each side of a first failure. */
  constructor(windowLength: number) {
    this.#windowLength = windowLength;
  }

  /** The kept passages, in order. The last few are those just before the output's tail. */
  get kept(): Passage[] {
    return [...this.#first.flat(), ...this.#last.flat(), ...lastWithin(this.#before, NOTICE_BYTES)];
  }

  sift(passages: readonly Passage[]): void {
    if (this.#windowLeft <= 0 && this.#messageAt === undefined && !FAILURE_WORD.test(textOf(passages))) {
      this.#before = this.#before.concat(passages);
    } else for (const passage of passages) this.#siftOne(passage);
    this.#before = lastWithin(this.#before, this.#windowLength);
  }

  #siftOne(passage: Passage): void {
    const message = messageIn(passage);
    const isFirst = message !== undefined && !this.#seen.has(message);
    const isMore = this.#messageAt !== undefined && isDetail(passage, passage.index - this.#messageAt);
    this.#messageAt = message ? passage.index : isMore ? this.#messageAt : undefined;
    if (isFirst) this.#windowLeft = this.#windowLength;
    if (message) {
      // Keep a few bytes before a later message too: an excerpt shows a gap that is shorter than its notice.
      this.#open(lastWithin(this.#before, isFirst ? this.#windowLength : NOTICE_BYTES));
      this.#seen.add(message);
    }
    const group = this.#last.at(-1) ?? this.#first.at(-1);
    (group && (message || isMore || this.#windowLeft > 0) ? group : this.#before).push(passage);
    this.#windowLeft -= passage.text.length;
  }

  #open(group: Passage[]): void {
    this.#before = [];
    if (this.#windowLeft > 0 || (this.#first.length < MAX_MESSAGES && this.#last.length === 0)) {
      this.#first.push(...this.#last.splice(0), group);
    } else if (this.#last.push(group) > 2 * MAX_MESSAGES) this.#last = this.#last.slice(MAX_MESSAGES);
  }
}

function lastWithin(passages: readonly Passage[], length: number): Passage[] {
  let left = length;
  const beyond = passages.findLastIndex(({ text }) => {
    left -= text.length;
    return left < 0;
  });
  return passages.slice(beyond + 1);
}
