/** Shares of the budget once output has to be cut. The tail gets the rest. */
const SHARE = { head: 0.25, errors: 0.25 };
const MAX_ERROR_LINE_BYTES = 400;
/** Room for one notice of omitted lines. */
const NOTICE_BYTES = 48;

const ERROR_WORD =
  /err|fail|fatal|panic|exception|traceback|denied|not found|no such|fault|abort|cannot|undefined ref|[✗✘✖×]/i;
const ERROR_SENTENCE =
  /(?:error|exception|fatal|panic|failed)(?: ?\w*\d\w*|\[\w+\])?[:!]|\bpanicked\b|^Traceback|^Segmentation/i;
const ERROR_LABEL = /\b(?:ERROR|ERR|FAIL(?:ED|URE)?|FATAL|PANIC)\b|[✗✘✖]/;
const ERROR_MENTION =
  /(?<![\w/.-]|\b(?:0|no) )(?:errors?|fail(?:ed|ures?|s)?|fatal|exception|denied|not found|no such|abort(?:ed)?|cannot|undefined reference)\b/i;

interface Line {
  text: string;
  number: number;
  /** Its place among the lines given, from 0. */
  index: number;
}

export interface Budgeted {
  output: string;
  omittedLines: number;
  truncated: boolean;
}

/** Keeps, of any amount of output, what fits a number of bytes: the head, the tail and the errors between. */
export class Budget {
  readonly #maxBytes: number;
  readonly #head: Line[] = [];
  #headLength = 0;
  #tail: Line[] = [];
  #tailLength = 0;
  /** Lines that read like an error message, and lines that only mention one. */
  readonly #errors: [ErrorLines, ErrorLines];
  #count = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    const room = Math.ceil((maxBytes * SHARE.errors) / NOTICE_BYTES);
    this.#errors = [new ErrorLines(room), new ErrorLines(room)];
  }

  /** Lengths stand in for bytes here. They are never larger, so nothing is let go that could have fitted. */
  add(text: string, number: number): void {
    const line = { text, number, index: this.#count++ };
    if (this.#headLength < this.#maxBytes * SHARE.head) {
      this.#head.push(line);
      this.#headLength += text.length;
      return;
    }
    this.#tail.push(line);
    this.#tailLength += text.length;
    if (this.#tailLength > 4 * this.#maxBytes) this.#trimTail();
  }

  finish(): Budgeted {
    const all = [...this.#head, ...this.#tail];
    const whole = all.length === this.#count ? all.map(({ text }) => text).join("") : undefined;
    if (whole !== undefined && bytes(whole) <= this.#maxBytes)
      return { output: whole, omittedLines: 0, truncated: false };

    const room = this.#maxBytes - 2 * NOTICE_BYTES;
    const head = takeWithin(all.slice(0, Math.min(this.#head.length, all.length - 1)), room * SHARE.head);
    const rest = all.slice(head.length).reverse();
    const takeTail = (errorBytes: number): Line[] => takeWithin(rest, room - sizeOf(head) - errorBytes).reverse();
    const certainTail = takeTail(room * SHARE.errors);
    this.#noteErrors(rest.slice(certainTail.length).reverse());
    const errors = this.#chooseErrors(room * SHARE.errors);
    const tail = takeTail(sizeOf(errors) + errors.length * NOTICE_BYTES);
    const kept = [...head, ...errors.filter(({ index }) => index < (tail[0]?.index ?? this.#count)), ...tail];
    const output = withNotices(kept, this.#count, all[0]?.number ?? 1);
    // Only a budget too small for the notices themselves is still exceeded.
    return { output: firstBytes(output, this.#maxBytes), omittedLines: this.#count - kept.length, truncated: true };
  }

  #trimTail(): void {
    let cut = 0;
    for (const { text } of this.#tail) {
      if (this.#tailLength - text.length < this.#maxBytes) break;
      this.#tailLength -= text.length;
      cut++;
    }
    this.#noteErrors(this.#tail.slice(0, cut));
    this.#tail = this.#tail.slice(cut);
  }

  #noteErrors(lines: readonly Line[]): void {
    if (!ERROR_WORD.test(lines.map(({ text }) => text).join(""))) return;
    for (const line of lines) {
      if (!ERROR_WORD.test(line.text)) continue;
      const start = line.text.slice(0, 2000);
      const errors =
        ERROR_SENTENCE.test(start) || ERROR_LABEL.test(start) ? 0 : ERROR_MENTION.test(start) ? 1 : undefined;
      if (errors !== undefined) this.#errors[errors].add(line);
    }
  }

  #chooseErrors(room: number): Line[] {
    const chosen: Line[] = [];
    let left = room;
    for (const candidate of this.#errors.flatMap((errors) => errors.outermostFirst())) {
      const line = clip(candidate, Math.min(MAX_ERROR_LINE_BYTES, room - NOTICE_BYTES));
      left -= bytes(line.text) + NOTICE_BYTES;
      if (left < 0) break;
      chosen.push(line);
    }
    return chosen.sort((one, other) => one.index - other.index);
  }
}

/** The first and the last of many error lines: the first is often the cause, and the last the summary. */
class ErrorLines {
  readonly #room: number;
  readonly #first: Line[] = [];
  #last: Line[] = [];

  constructor(room: number) {
    this.#room = room;
  }

  add(line: Line): void {
    const lines = this.#first.length < this.#room ? this.#first : this.#last;
    if (lines.at(-1)?.text !== line.text)
      lines.push(line.text.length > MAX_ERROR_LINE_BYTES ? clip(line, MAX_ERROR_LINE_BYTES) : line);
    if (this.#last.length > 2 * this.#room) this.#last = this.#last.slice(this.#room);
  }

  outermostFirst(): Line[] {
    const lines = [...this.#first, ...this.#last].sort((one, other) => one.index - other.index);
    return lines.flatMap((_, turn) => lines[turn % 2 ? lines.length - (turn + 1) / 2 : turn / 2] ?? []);
  }
}

/** As many neighbouring lines as fit. One that would leave much of the room unused is clipped instead of left out. */
function takeWithin(lines: readonly Line[], room: number): Line[] {
  const taken: Line[] = [];
  let left = room;
  for (const line of lines) {
    const size = bytes(line.text);
    if (size > left) return left > Math.max(room / 2, NOTICE_BYTES) ? [...taken, clip(line, left)] : taken;
    taken.push(line);
    left -= size;
  }
  return taken;
}

function withNotices(kept: readonly Line[], count: number, firstNumber: number): string {
  let output = "";
  let previous = { index: -1, number: firstNumber - 1 };
  const noteOmitted = (upTo: number): void => {
    const [from, omitted] = [previous.number + 1, upTo - previous.index - 1];
    if (omitted > 0) output += `[… omitted: --lines ${from}:${from + omitted - 1} …]\n`;
  };
  for (const line of kept) {
    noteOmitted(line.index);
    output += line.text;
    previous = line;
  }
  noteOmitted(count);
  return output;
}

/** Cuts the middle out of a line. */
function clip(line: Line, room: number): Line {
  const size = bytes(line.text);
  if (size <= room) return line;
  const half = Math.max(0, Math.floor((room - NOTICE_BYTES) / 2));
  const start = firstBytes(line.text, half);
  const end = Buffer.from(line.text)
    .toString("utf8", size - Math.max(half, 1))
    .replace(/^\ufffd+/, "");
  return { ...line, text: `${start}[… ${size - bytes(start) - bytes(end)} bytes omitted …]${end}` };
}

function firstBytes(text: string, count: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(count)).read);
}

function sizeOf(lines: readonly Line[]): number {
  return lines.reduce((sum, { text }) => sum + bytes(text), 0);
}

function bytes(text: string): number {
  return Buffer.byteLength(text);
}
