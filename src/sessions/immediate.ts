import { constants } from "node:os";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Input, Reply } from "../protocol/operations.ts";
import { joinRows } from "../pty/screen/screen.ts";
import { findSpans } from "../pty/screen/styles.ts";
import { checkLineLength } from "../steps/keyboard/line-editors.ts";
import type { Session } from "./session.ts";

// The operations that act or look at once, without waiting for the program as a step does.

/** How long a program that has only just been started gets to leave line mode before a long line is refused. */
const MODE_CHANGE_MS = 1000;
const ok = true;

export async function exec(session: Session, command: string): Promise<Reply<"pty/exec">> {
  if (command === "") throw new TagentError("invalid_argument", "command is required", "");
  session.requireAlive();
  await refuseCutLines(session, command);
  await session.keyboard.typeRaw(`${command}\r`, command);
  session.takeUnread();
  return { ok, submitted: true };
}

export async function write(session: Session, input: string): Promise<Reply<"pty/write">> {
  session.requireAlive();
  await refuseCutLines(session, input);
  await session.keyboard.typeRaw(input === "" ? "\n" : input);
  return { ok };
}

export async function read(session: Session, waitMs: number, signal?: AbortSignal): Promise<Reply<"pty/read">> {
  const { terminal } = session;
  await terminal.bell.until(() => !terminal.unread.isEmpty || terminal.exitCode !== undefined, waitMs, signal);
  await session.refreshActivity();
  const { text, dropped } = session.takeUnread();
  const state = { ...session.activity, exit_code: terminal.exitCode ?? null };
  return { ok, output: text, bytes: text.length, ...state, dropped_bytes: dropped || undefined };
}

export async function screen(session: Session, options: Input<"pty/screen">): Promise<Reply<"pty/screen">> {
  const { screen } = session.terminal;
  await session.refreshActivity();
  await screen.settled();
  const rows = screen.rows({ scrollback: options.scrollback, marked: options.marks });
  const visible = rows.slice(-screen.size.rows);
  const before = session.briefing.swap("screenRows", visible) ?? [];
  // A row does not change by being asked for with marks one time and without the next.
  const comparable = (text = ""): string => (options.marks ? text : text.replace(/[«»]/g, ""));
  const differs = (text: string, row: number): boolean => comparable(text) !== comparable(before[row]);
  const changed = options.diff
    ? visible.flatMap((text, row) => (differs(text, row) ? [{ row, text }] : []))
    : undefined;
  return {
    ok,
    screen: changed ? changed.map(({ row, text }) => `${row}: ${text}`).join("\n") : joinRows(rows),
    ...screen.size,
    cursor: screen.cursor,
    ...session.activity,
    highlights: options.marks ? screen.highlights() : undefined,
    changed,
    styles: options.styles ? findSpans(screen.grid()) : undefined,
  };
}

export async function signal(session: Session, name: string): Promise<Reply<"pty/signal">> {
  const upper = name.toUpperCase();
  const known = Object.entries(constants.signals) as [NodeJS.Signals, number][];
  const [found] = known.find(([known, number]) => [known, known.slice(3), String(number)].includes(upper)) ?? [];
  if (!found)
    throw new TagentError("unsupported_signal", `Unsupported signal: ${upper}`, "`kill -l` lists the signals.");
  session.requireAlive();
  // As with Ctrl-C, input that is still queued was meant for the job that is being stopped.
  if (/INT|TERM|KILL|QUIT|HUP/.test(found)) session.terminal.channel.discardPendingInput();
  await session.signal(found);
  return { ok };
}

async function refuseCutLines(session: Session, text: string): Promise<void> {
  const long = text.split(/[\r\n]/).find((line) => Buffer.byteLength(line) > LIMITS.canonicalLineBytes);
  if (long === undefined) return;
  await session.watcher.awaitReading(MODE_CHANGE_MS, () => false);
  if ((await (session.entered ? session.watcher : session.tty).modes())?.canonical) checkLineLength(long);
}
