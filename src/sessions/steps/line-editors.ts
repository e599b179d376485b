import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Session } from "../session.ts";

// What the kernel's line editor and those of programs would do to text, and how to get it past them unchanged.

export const PASTE = { start: "\x1b[200~", end: "\x1b[201~" };
/** These ask for pastes, and then take all the lines of one for a single command. */
const MISREADS_PASTES = /^gdb/;

export function checkLineLength(line: string): void {
  const bytes = Buffer.byteLength(line);
  if (bytes <= LIMITS.canonicalLineBytes) return;
  const message = `The terminal would cut this line of ${bytes} bytes at ${LIMITS.canonicalLineBytes}, so it was not typed`;
  throw new TagentError("line_too_long", message, "Send shorter lines, or pass the text in a file or with `run`.");
}

/** Typed, a line end would submit and a tab complete; and editors redraw a wrapped line for each character. */
export function isBetterPasted({ terminal: { screen }, watcher }: Session, text: string): boolean {
  if (!screen.modes.bracketedPaste || text.includes(PASTE.end)) return false;
  if (MISREADS_PASTES.test(watcher.foreground?.process.name ?? "")) return false;
  // In an editor, a single line may be a command such as `:s/a/b/`, which a paste would insert as text.
  const wraps = !screen.isAlternate && screen.cursor.x + Buffer.byteLength(text) >= screen.size.cols - 1;
  return wraps || /[\t\r\n]/.test(text);
}

/** To readline a tab means "complete", unless Ctrl-V comes first. */
export async function protectTabs(session: Session, line: string): Promise<string> {
  return line.includes("\t") && (await readerHasLoaded(session, "readline")) ? line.replaceAll("\t", "\x16\t") : line;
}

/** Python 3.13's REPL completes at a tab even in a paste, and has no key that quotes one. */
export async function refuseLostTabs(session: Session, text: string): Promise<void> {
  if (!/\S *\t/.test(text) || !(await readerHasLoaded(session, "python3\\.13"))) return;
  const message = "Python 3.13's REPL would drop a tab that is not indentation, so nothing was typed";
  throw new TagentError("invalid_argument", message, "Write \\t in strings, or start it with PYTHON_BASIC_REPL=1.");
}

async function readerHasLoaded({ watcher, tty }: Session, pattern: string): Promise<boolean> {
  return watcher.foreground !== undefined && tty.hasLoaded(watcher.foreground.process.pid, pattern);
}
