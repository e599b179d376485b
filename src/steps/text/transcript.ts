import type { LogEntry } from "../../log/events.ts";
import type { Size } from "../../protocol/terminal.ts";
import { type LineSink, type OpenLine, OutputReader } from "../../pty/reader/output-reader.ts";
import { CONTINUED } from "../../pty/reader/scrollback.ts";
import type { Bookmark, Typed } from "../../state/command.ts";
import { type Echo, EchoFilter } from "./echo.ts";

const GAP_NOTICE = Buffer.from("\r\n[… output was lost here: the session's log is full …]\r\n");
const CRASH_NOTICE = Buffer.from("\r\n[… output may have been lost here: the server crashed …]\r\n");
/** A longer last line is output that happens to lack its line end. */
const MAX_PROMPT_LENGTH = 1000;

/** Receives new text of line `number`, with its line end if it has one. */
export type TextSink = (text: string, number: number) => void;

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
  /** The text of each line that is still open, as it was last told, by the line's id. */
  #told = new Map<number | undefined, OpenLine>();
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

  get cursorText(): string {
    return this.#reader.list().cursor.text.slice(-MAX_PROMPT_LENGTH);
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
    for (const line of this.#reader.list().lines) this.#tell(line, echoes, sink);
  }

  /** Like `peek`, but counts the text as told. With `prompting`, the cursor's line is a question, not output. */
  take(sink: TextSink, { prompting }: { prompting: boolean }): void {
    const { lines } = this.#reader.list();
    for (const line of lines) {
      const isPrompt = prompting && !line.ended && line.text.length <= MAX_PROMPT_LENGTH;
      this.#tell(line, this.#echoes, isPrompt ? (text, number) => this.#tellBeforePrompt(text, number, sink) : sink);
      if (isPrompt && !line.text.endsWith(this.#lastPrompt || "\n")) this.#lastPrompt = line.text;
    }
    this.#told = new Map(lines.map((line) => [line.id, line]));
  }

  #lineSink(sink: TextSink): LineSink {
    return (text, number, id) => {
      if (text.endsWith(CONTINUED))
        this.#tell({ number, id, text: text.slice(0, -1), ended: false }, this.#echoes, sink);
      else if (this.#echoes.isEmpty && (id === undefined || !this.#told.has(id))) sink(`${text}\n`, number);
      else this.#tell({ number, id, text, ended: true }, this.#echoes, sink);
    };
  }

  /** Tells the output before a REPL's prompt on the same line. The prompt's text is known from the last time. */
  #tellBeforePrompt(text: string, number: number, sink: TextSink): void {
    const end = this.#lastPrompt !== "" && text.endsWith(this.#lastPrompt) ? text.length - this.#lastPrompt.length : 0;
    if (end > 0) sink(text.slice(0, end), number);
  }

  #tell(line: OpenLine, echoes: EchoFilter, sink: TextSink): void {
    const told = this.#told.get(line.id);
    // Echoes are expected by line number. An old line that an insertion has moved to such a number is no echo.
    const hasOnlyMoved = told?.ended && told.number !== line.number && told.text === line.text;
    const fresh = hasOnlyMoved ? "" : (echoes.filter(line) ?? untold(line, told));
    if (fresh !== "") sink(fresh, line.number);
  }

  #takeInput(): void {
    for (let { next } = this.#link; next?.typed && next.typed.afterSeq <= this.position; next = next.next) {
      const line = this.#reader.list().cursor;
      const kept = next.typed.answersPrompt ? "" : untold(line, this.#told.get(line.id));
      // Expect no echo on a full screen. What it shows is not output, and a picker may print the very text that was
      // typed.
      if (!this.isFullscreen)
        this.#echoes.add({ ...next.typed, line: line.number, prompt: line.text, kept } satisfies Echo);
      this.#link = next;
    }
  }
}

/** What a line has gained since it was told; all of it if it was redrawn. */
function untold(line: OpenLine, told: OpenLine | undefined): string {
  const end = line.ended ? "\n" : "";
  if (told?.ended) return told.text === line.text ? "" : line.text + end;
  return (told && line.text.startsWith(told.text) ? line.text.slice(told.text.length) : line.text) + end;
}
