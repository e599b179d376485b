import { bytes, clip, eachLine, NOTICE_BYTES, type Passage } from "./passage.ts";

const MAX_LINE_BYTES = 400;
/** More lines than this, at either end, would be of use to nobody. */
const MAX_LINES = 5000;
/** The indented lines under an error message say where it happened, as the frames of a traceback do. */
const MAX_DETAIL_LINES = 12;

const ERROR_WORD =
  /err|fail|fatal|panic|exception|traceback|denied|not found|no such|fault|abort|cannot|undefined ref|[✗✘✖×]/i;
const ERROR_SENTENCE =
  /(?:error|exception|fatal|panic|failed)(?: ?\w*\d\w*|\[\w+\])?[:!]|\bpanicked\b|^Traceback|^Segmentation/i;
const ERROR_LABEL = /\b(?:ERROR|ERR|FAIL(?:ED|URE)?|FATAL|PANIC)\b|[✗✘✖]/;
const ERROR_MENTION =
  /(?<![\w/.-]|\b(?:0|no) )(?:errors?|fail(?:ed|ures?|s)?|fatal|exception|denied|not found|no such|abort(?:ed)?|cannot|undefined reference)\b/i;

/** The lines about errors, among those that a reply leaves out. */
export class ErrorLines {
  readonly #messages: Ends;
  readonly #details: Ends;
  readonly #mentions: Ends;
  /** The index of the line that would be the latest message's next detail, and of the last that may be one. */
  #detail = { next: -1, last: -1 };

  constructor(maxBytes: number) {
    const room = Math.min(Math.ceil(maxBytes / NOTICE_BYTES), MAX_LINES);
    this.#messages = new Ends(room);
    this.#details = new Ends(room);
    this.#mentions = new Ends(room);
  }

  /** Some line reads like an error message. */
  get hasMessages(): boolean {
    return !this.#messages.isEmpty;
  }

  search(passages: readonly Passage[]): void {
    const hasDetail = (passage: Passage | undefined): boolean => passage?.index === this.#detail.next;
    if (!hasDetail(passages[0]) && !ERROR_WORD.test(passages.map(({ text }) => text).join(""))) return;
    for (const passage of passages) {
      if (!hasDetail(passage) && !ERROR_WORD.test(passage.text)) continue;
      for (const line of eachLine(passage)) {
        const start = line.text.slice(0, 2000);
        const { index } = line;
        if (ERROR_SENTENCE.test(start) || ERROR_LABEL.test(start)) {
          this.#messages.add(line);
          this.#detail = { next: index + 1, last: index + MAX_DETAIL_LINES };
        } else if (hasDetail(line) && index <= this.#detail.last && /^[ \t]+\S/.test(start)) {
          this.#details.add(line);
          this.#detail.next++;
        } else if (ERROR_MENTION.test(start)) this.#mentions.add(line);
      }
    }
  }

  /** What fits with a notice each, in order. Lines that read like an error message go first, and those that only mention one last. */
  choose(room: number): Passage[] {
    const chosen: Passage[] = [];
    let left = room;
    for (const candidate of [this.#messages, this.#details, this.#mentions].flatMap((lines) =>
      lines.outermostFirst(),
    )) {
      const line = clip(candidate, Math.min(MAX_LINE_BYTES, room - NOTICE_BYTES));
      left -= bytes(line.text) + NOTICE_BYTES;
      if (left < 0) break;
      chosen.push(line);
    }
    return chosen.sort((one, other) => one.index - other.index);
  }
}

/** The first and the last of many lines: the first is often the cause, and the last the summary. */
class Ends {
  readonly #room: number;
  readonly #first: Passage[] = [];
  #last: Passage[] = [];

  constructor(room: number) {
    this.#room = room;
  }

  get isEmpty(): boolean {
    return this.#first.length === 0;
  }

  add(line: Passage): void {
    const lines = this.#first.length < this.#room ? this.#first : this.#last;
    if (lines.at(-1)?.text !== line.text)
      lines.push(line.text.length > MAX_LINE_BYTES ? clip(line, MAX_LINE_BYTES) : line);
    if (this.#last.length > 2 * this.#room) this.#last = this.#last.slice(this.#room);
  }

  outermostFirst(): Passage[] {
    const lines = [...this.#first, ...this.#last].sort((one, other) => one.index - other.index);
    return lines.flatMap((_, turn) => lines[turn % 2 ? lines.length - (turn + 1) / 2 : turn / 2] ?? []);
  }
}
