import { Pattern } from "../../patterns/pattern.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Input, Reply } from "../../protocol/operations.ts";
import type { StoredSession } from "../store.ts";
import { CommandLines } from "./command-lines.ts";
import { type Selection, selectLines } from "./select-lines.ts";

type Query = Omit<Input<"pty/output">, "id">;

/** Reads a command's output back from the log: the range first, then the pattern, then the head, then the tail. */
export async function readOutput(
  session: StoredSession,
  query: Query,
  signal?: AbortSignal,
): Promise<Reply<"pty/output">> {
  const { grep, context, ignore_case: ignoreCase } = query;
  if (grep === undefined && (context !== undefined || ignoreCase)) {
    const message = "Context and ignoring case apply to a pattern, and there is none";
    throw new TagentError("invalid_argument", message, "Add `grep`, or leave them out.");
  }
  const pattern = grep === undefined ? undefined : new Pattern(grep, { ignoreCase });
  const record = await session.history.find(query.command);
  if (!record && query.command !== undefined) {
    throw new TagentError("not_found", `There is no command ${query.command}`, "`history` lists the commands.");
  }
  if (!record) return { ok: true, output: "", total_lines: 0 };
  const lines = new CommandLines(session, record, signal);
  const asked = {
    from: query.from,
    to: query.to,
    head: query.head,
    lastMatch: query.last_match,
    pattern,
    context,
    signal,
  };
  const selection = query.tail === undefined ? asked : { ...asked, ...(await findTail(lines, asked, query.tail)) };

  let output = "";
  let room = query.max_bytes ?? LIMITS.outputPageBytes;
  let { head, lastMatch } = selection;
  /** The last line that has been shown, on this page or the one before. */
  let shown = lastMatch === undefined ? undefined : (selection.from ?? 1) - 1;
  let next: Reply<"pty/output">["next"];
  await selectLines(lines, selection, ({ number, text, ended }, isMatch) => {
    const separator = context !== undefined && shown !== undefined && number > shown + 1 ? "--\n" : "";
    const line = `${separator}${query.line_numbers ? `${number}${isMatch ? ":" : "-"}` : ""}${text}`;
    room -= Buffer.byteLength(line) + 1;
    if (room < 0 && output !== "") {
      const resume = context === undefined ? { from: number } : { from: (shown ?? 0) + 1, last_match: lastMatch };
      next = { command: record.id, ...resume, to: selection.to, head };
      return false;
    }
    // The parts of a very long line are joined again, unless they are shown as lines of their own.
    const isPart = !ended && text.length >= LIMITS.lineLength && (pattern !== undefined || query.line_numbers);
    output += ended || isPart ? `${line}\n` : line;
    shown = number;
    if (isMatch) [lastMatch, head] = [number, head && head - 1];
    return true;
  });
  return { ok: true, output, total_lines: await lines.count(), dropped: lines.dropped || undefined, next };
}

/** Narrows a selection to its last `count` matches. Only their numbers are kept, since the lines may not fit in memory. */
async function findTail(lines: CommandLines, selection: Selection, count: number): Promise<Selection> {
  const { from = 1, pattern, context = 0 } = selection;
  if (!pattern) {
    const total = await lines.count();
    const last = Math.min(total, selection.to ?? total, from + (selection.head ?? total) - 1);
    return { from: Math.max(from, last - count + 1), to: last, head: undefined };
  }
  let numbers: number[] = [];
  await selectLines(lines, { ...selection, context: 0 }, ({ number }) => {
    if (numbers.push(number) > 2 * count + 1024) numbers = numbers.slice(-count - 1);
    return true;
  });
  const head = Math.min(count, numbers.length);
  const [first = from, before = 0] = [numbers[numbers.length - head], numbers[numbers.length - head - 1]];
  return { from: Math.max(from, first - context, before + 1), head };
}
