import { KIB } from "../../protocol/limits.ts";
import type { Input } from "../../protocol/operations.ts";
import { call } from "../api.ts";

/** The size of a page: what a browser lays out without a pause. A single line that is longer still comes whole. */
const PAGE = { lines: 500, bytes: 256 * KIB };

export interface OutputSource {
  id: string;
  command: number;
}

/** A page either begins at a line, or ends at one. With no line, it ends where the output does. */
export type PageAnchor = { from: number } | { to?: number };

export interface OutputLine {
  number: number;
  text: string;
}

export interface OutputPage {
  lines: OutputLine[];
  total: number;
  hasEarlier: boolean;
  hasLater: boolean;
  /** Whether the log has lost some of the output. */
  dropped: boolean;
}

/** One page of a command's lines, or of those that match the regular expression `grep` in any letter case. */
export async function loadPage(
  source: OutputSource,
  position: PageAnchor,
  grep: string | undefined,
  signal: AbortSignal,
): Promise<OutputPage> {
  const read = async (range: Partial<Input<"pty/output">>, max_bytes = PAGE.bytes) => {
    const search = grep === undefined ? {} : { grep, ignore_case: true };
    const reply = await call(
      "pty/output",
      { ...source, ...search, ...range, max_bytes, line_numbers: true },
      { signal },
    );
    return { ...reply, lines: parseLines(reply.output) };
  };
  const isForward = "from" in position;
  let page = await read({ ...position, ...(isForward ? { head: PAGE.lines } : { tail: PAGE.lines }) });
  // The server cuts the end off a page that is too large. Here the end is wanted, so ask for fewer lines.
  while (!isForward && page.next) page = await read({ ...position, tail: Math.ceil(page.lines.length * 0.75) });

  const { lines, total_lines: total, dropped = false } = page;
  const [first = 1, last = total] = [lines[0]?.number, lines.at(-1)?.number];
  const hasAny = async (range: { from: number } | { to: number }): Promise<boolean> =>
    (grep === undefined && !dropped) || (await read({ ...range, head: 1 }, 1)).lines.length > 0;
  const hasEarlier = first > 1 && (await hasAny({ to: first - 1 }));
  const hasLater = last < total && (await hasAny({ from: last + 1 }));
  return { lines, total, hasEarlier, hasLater, dropped };
}

/** All of a command's output, as a file. */
export async function loadWhole(source: OutputSource): Promise<Blob> {
  const parts: Blob[] = [];
  for (let rest: Partial<Input<"pty/output">> | undefined = {}; rest; ) {
    const page: Awaited<ReturnType<typeof call<"pty/output">>> = await call("pty/output", { ...source, ...rest });
    parts.push(new Blob([page.output]));
    rest = page.next;
  }
  return new Blob(parts, { type: "text/plain" });
}

function parseLines(output: string): OutputLine[] {
  return [...output.matchAll(/(\d+):([^\n]*\n?)/gy)].map(([, number, text = ""]) => ({ number: Number(number), text }));
}
