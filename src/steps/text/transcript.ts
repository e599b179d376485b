import type { LogEntry } from "../../log/events.ts";
import type { Size } from "../../protocol/terminal.ts";
import { type LineSink, type OpenLine, OutputReader } from "../../pty/reader/output-reader.ts";
import { CONTINUED } from "../../pty/reader/scrollback.ts";
import type { Bookmark, Typed } from "../../state/command.ts";
import { EchoFilter } from "./echo.ts";
import { findPrompt, type Prompt } from "./prompt.ts";

const GAP_NOTICE = Buffer.from("\r\n[… output was lost here: the session's log is full …]\r\n");
const CRASH_NOTICE = Buffer.from("\r\n[… output may have been lost here: the server crashed …]\r\n");

/** Receives new text of line `number`, with its line end if it has one. */
export type TextSink = (text: string, number: number) => void;

/** An open line as it stood at the last reply, and the part of it that callers have had as output. */
interface Told {
  line: OpenLine;
  output: string;
}

/** A linked list of input, in the order of typing. A transcript holds only its latest link, so older ones are freed. */
interface Link {
  typed?: Typed & { afterSeq: number };
  next?: Link;
}

/**
 * How much of a command's output its callers have been told. A step reads on in a fork, which takes the original's
 * place only when the step replies, so a caller that goes away loses nothing.
 */
export class Transcript {
  /** The command's output begins after this event. */
  readonly afterSeq: number;
  /** The number of the last event read. */
  position: number;
  #reader: OutputReader;
  /** What has been told of each line that is still open, by the line's id. */
  #told = new Map<number | undefined, Told>();
  #echoes = new EchoFilter();
  #link: Link = {};
  #lastPrompt = "";

  constructor(afterSeq: number, size: Size) {
    this.afterSeq = this.position = afterSeq;
    this.#reader = new OutputReader(size);
  }

  get isFullscreen(): boolean {
    return this.#reader.isFullscreen;
  }

  /** What the program would be asking, if it waited for input now. */
  get prompt(): Prompt {
    return findPrompt(this.#reader, { text: this.#lastPrompt, head: this.#echoes.lastHead });
  }

  get bookmark(): Bookmark {
    const expected = [];
    for (let { next } = this.#link; next?.typed; next = next.next) expected.push(next.typed);
    return { afterSeq: this.afterSeq, position: this.position, lastPrompt: this.#lastPrompt, expected };
  }

  /** Restores a bookmark's state. The transcript must have read up to the bookmark, and all that counts as told. */
  resume({ lastPrompt, expected }: Bookmark): void {
    this.take(() => {}, { prompting: false });
    this.#lastPrompt = lastPrompt;
    for (const typed of expected) this.expect(typed, typed.afterSeq);
  }

  fork(): Transcript {
    const copy = new Transcript(this.afterSeq, { rows: 1, cols: 1 });
    copy.position = this.position;
    copy.#reader = this.#reader.clone();
    copy.#told = this.#told;
    copy.#echoes = this.#echoes.clone();
    copy.#lastPrompt = this.#lastPrompt;
    copy.#link = this.#link;
    return copy;
  }

  /** Notes input whose echo will follow event `afterSeq`. Forks learn of it too. */
  expect(typed: Typed, afterSeq: number): void {
    let last = this.#link;
    while (last.next) last = last.next;
    last.next = { typed: { ...typed, afterSeq } };
  }

  /** `sink` gets the lines that can no longer change. */
  read(entries: readonly LogEntry[], sink: TextSink): void {
    const onLine = this.#lineSink(sink);
    for (const entry of entries) {
      this.#takeInput();
      if (entry.type === "output") this.#reader.write(entry.data, onLine);
      if (entry.type === "answer") this.#reader.insert(entry.text, onLine);
      if (entry.type === "resize") this.#reader.resize(entry, onLine);
      if (entry.type === "gap") this.#reader.write(entry.crash ? CRASH_NOTICE : GAP_NOTICE, onLine);
      this.position = entry.seq;
    }
    this.#takeInput();
  }

  /** Called when all of the command's output has been read. Calling it again does nothing. */
  end(sink: TextSink): void {
    this.#reader.end(this.#lineSink(sink));
  }

  /** Gives `sink` what is new in the open lines, without counting it as told. */
  peek(sink: TextSink): void {
    const echoes = this.#echoes.clone();
    for (const line of this.#openLines()) this.#tell(line, echoes, sink);
  }

  /** Like `peek`, but counts the text as told. With `prompting`, the prompt and all that is below it are no output. */
  take(sink: TextSink, { prompting }: { prompting: boolean }): void {
    const prompt = prompting && !this.isFullscreen ? this.prompt : undefined;
    if (prompt) this.#lastPrompt = this.#echoes.ask(prompt) ?? this.#lastPrompt;
    if (prompt) this.#reader.closeOpening();
    const echoes = this.#echoes.clone();
    const told = new Map<number | undefined, Told>();
    for (const line of this.#openLines()) {
      const isBelow = prompt !== undefined && line.number > prompt.line;
      const now = isBelow ? this.#told.get(line.id) : this.#tell(line, echoes, sink);
      if (now) told.set(line.id, now);
    }
    this.#told = told;
  }

  /** The open lines, without the blank ones that a line editor keeps free below the cursor. */
  #openLines(): OpenLine[] {
    const { lines, cursor } = this.#reader.list();
    const end = lines.findLastIndex(({ number, text }) => number <= cursor.number || text.trim() !== "") + 1;
    if (end === lines.length) return lines;
    return lines.slice(0, end).map((line) => (line.id === cursor.id && line === lines[end - 1] ? cursor : line));
  }

  #lineSink(sink: TextSink): LineSink {
    return (text, number, id) => {
      if (text.endsWith(CONTINUED))
        this.#tell({ number, id, text: text.slice(0, -1), ended: false }, this.#echoes, sink);
      else if (this.#echoes.isEmpty && (id === undefined || !this.#told.has(id))) sink(`${text}\n`, number);
      else this.#tell({ number, id, text, ended: true }, this.#echoes, sink);
    };
  }

  /** Tells what a line's output has gained since it was told, or all of it if it was redrawn. */
  #tell(line: OpenLine, echoes: EchoFilter, sink: TextSink): Told {
    const told = this.#told.get(line.id);
    const output = echoes.filter(line) ?? line.text + (line.ended ? "\n" : "");
    if (told?.line.text === line.text && (told.line.ended || !line.ended)) return told;
    const fresh = told && output.startsWith(told.output) ? output.slice(told.output.length) : output;
    if (fresh !== "") sink(fresh, line.number);
    return { line, output };
  }

  #takeInput(): void {
    for (let { next } = this.#link; next?.typed && next.typed.afterSeq <= this.position; next = next.next) {
      // Expect no echo on a full screen. What it shows is not output, and a picker may print the very text that was
      // typed.
      if (!this.isFullscreen) this.#echoes.type(next.typed, this.prompt);
      if (next.typed.answersPrompt) this.#reader.closeOpening();
      this.#link = next;
    }
  }
}
