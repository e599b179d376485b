import { Pattern } from "../patterns/pattern.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Input, Reply } from "../protocol/operations.ts";
import type { OpenLine } from "../pty/reader/output-reader.ts";
import { CommandLines } from "./command-lines.ts";
import type { StoredSession } from "./store.ts";

type Query = Omit<Input<"pty/output">, "id">;
/** Gives `take` the chosen lines until it returns false. */
type Select = (range: Query, take: (line: OpenLine) => boolean) => Promise<void>;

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
  const lines = new CommandLines(session, record, signal);
  const select: Select = (range, take) => selectLines(lines, range, take, { pattern, signal });
  let range = query;
  if (query.tail !== undefined) {
    range = pattern ? await tailOfMatches(select, query, query.tail) : tailOf(await lines.count(), query, query.tail);
  }

  let output = "";
  let room = query.max_bytes ?? LIMITS.outputPageBytes;
  let taken = 0;
  let next: Reply<"pty/output">["next"];
  await select(range, ({ number, text, ended }) => {
    room -= Buffer.byteLength(text) + 1;
    if (room < 0 && taken > 0) {
      next = { command: record.id, from: number, to: range.to, head: range.head && range.head - taken };
      return false;
    }
    output += ended ? `${text}\n` : text;
    taken++;
    return true;
  });
  return { ok: true, output, total_lines: await lines.count(), dropped: lines.dropped || undefined, next };
}

function tailOf(total: number, { from = 1, to = total, head = total }: Query, count: number): Query {
  const last = Math.min(total, to, from + head - 1);
  return { from: Math.max(from, last - count + 1), to: last };
}

/** Finds where the tail begins, keeping only numbers, since the lines themselves may not fit in memory. */
async function tailOfMatches(select: Select, query: Query, count: number): Promise<Query> {
  let numbers: number[] = [];
  await select(query, ({ number }) => {
    if (numbers.push(number) > 2 * count + 1024) numbers = numbers.slice(numbers.length - count);
    return true;
  });
  const tail = numbers.slice(Math.max(0, numbers.length - count));
  return tail.length === 0 ? { head: 0 } : { from: tail[0], to: tail.at(-1) };
}

async function selectLines(
  lines: CommandLines,
  { from = 1, to = Number.POSITIVE_INFINITY, head = Number.POSITIVE_INFINITY }: Query,
  take: (line: OpenLine) => boolean,
  { pattern, signal }: { pattern?: Pattern; signal?: AbortSignal },
): Promise<void> {
  let wanted = head;
  if (wanted === 0 || from > to) return;
  for await (const batch of lines.from(from)) {
    const inRange = batch.filter(({ number }) => number <= to);
    const texts = pattern ? inRange.map(({ text }) => text) : [];
    const matches = await pattern?.match(texts, signal);
    for (const line of matches?.flatMap(([index]) => inRange[index] ?? []) ?? inRange) {
      if (!take(line) || --wanted === 0) return;
    }
    if (inRange.length < batch.length) return;
  }
}
