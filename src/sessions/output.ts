import type { EventLog } from "../log/event-log.ts";
import type { CommandRecord } from "../log/history.ts";
import { Pattern } from "../patterns/pattern.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Input, Reply } from "../protocol/operations.ts";
import { type OpenLine, OutputReader } from "../pty/reader/output-reader.ts";
import type { StoredSession } from "./store.ts";

type Query = Omit<Input<"pty/output">, "id">;

/** Reads a command's output back from the log: the range first, then the pattern, then the head, then the tail. */
export async function readOutput(
  session: StoredSession,
  query: Query,
  signal?: AbortSignal,
): Promise<Reply<"pty/output">> {
  const pattern = query.grep === undefined ? undefined : new Pattern(query.grep);
  const record = await session.history.find(query.command);
  if (!record && query.command !== undefined) {
    throw new TagentError("not_found", `There is no command ${query.command}`, "`history` lists the commands.");
  }
  if (!record) return { ok: true, output: "", total_lines: 0 };
  const lines = new CommandLines(session.log, record, pattern, signal);
  const range = query.tail === undefined ? query : await tailRange(lines, query, query.tail);

  let output = "";
  let room = query.max_bytes ?? LIMITS.outputPageBytes;
  let taken = 0;
  let next: Reply<"pty/output">["next"];
  await lines.select(range, ({ number, text, ended }) => {
    room -= Buffer.byteLength(text) + 1;
    if (room < 0 && taken > 0) {
      next = { command: record.id, from: number, to: range.to, head: range.head && range.head - taken };
      return false;
    }
    output += ended ? `${text}\n` : text;
    taken++;
    return true;
  });
  return { ok: true, output, total_lines: lines.total, dropped: lines.dropped || undefined, next };
}

/** Finds where the tail begins, keeping only numbers, since the lines themselves may not fit in memory. */
async function tailRange(lines: CommandLines, query: Query, count: number): Promise<Query> {
  let numbers: number[] = [];
  await lines.select(query, ({ number }) => {
    if (numbers.push(number) > 2 * count + 1024) numbers = numbers.slice(numbers.length - count);
    return true;
  });
  const tail = numbers.slice(Math.max(0, numbers.length - count));
  return tail.length === 0 ? { head: 0 } : { from: tail[0], to: tail.at(-1) };
}

class CommandLines {
  /** Known after a `select`. */
  total = 0;
  dropped = false;
  readonly #log: EventLog;
  readonly #record: CommandRecord;
  readonly #lastSeq: number;
  readonly #isOver: boolean;
  readonly #pattern: Pattern | undefined;
  readonly #signal: AbortSignal | undefined;

  constructor(log: EventLog, record: CommandRecord, pattern?: Pattern, signal?: AbortSignal) {
    this.#log = log;
    this.#record = record;
    this.#lastSeq = record.last_seq ?? log.lastSeq;
    this.#isOver = record.last_seq !== undefined;
    this.#pattern = pattern;
    this.#signal = signal;
    // A crash may have taken the end of a stopped session's log.
    this.dropped = this.#lastSeq > log.lastSeq;
  }

  /** Gives `take` the chosen lines until it returns false. */
  async select(range: Query, take: (line: OpenLine) => boolean): Promise<void> {
    const { from = 1, to = Number.POSITIVE_INFINITY } = range;
    let wanted = range.head ?? Number.POSITIVE_INFINITY;
    for await (const batch of this.#batches()) {
      this.total = batch.at(-1)?.number ?? this.total;
      const lines = wanted > 0 ? batch.filter(({ number }) => number >= from && number <= to) : [];
      const matches = await this.#pattern?.match(
        lines.map(({ text }) => text),
        this.#signal,
      );
      for (const line of matches?.flatMap(([index]) => lines[index] ?? []) ?? lines) {
        if (wanted-- <= 0 || !take(line)) {
          wanted = 0;
          break;
        }
      }
    }
  }

  async *#batches(): AsyncGenerator<OpenLine[]> {
    const reader = new OutputReader(this.#record.size);
    let lines: OpenLine[] = [];
    const sink = (text: string, number: number): void => void lines.push({ number, text, ended: true });
    for await (const entries of this.#log.read(this.#record.after_seq, this.#lastSeq, this.#signal)) {
      for (const entry of entries) {
        if (entry.type === "output") reader.write(entry.data, sink);
        if (entry.type === "resize") reader.resize(entry, sink);
        if (entry.type === "gap") this.dropped = true;
      }
      yield lines;
      lines = [];
    }
    if (this.#isOver) reader.end(sink);
    yield lines.concat(reader.list().lines.filter(({ text, ended }) => ended || text !== ""));
  }
}
