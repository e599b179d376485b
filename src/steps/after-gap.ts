import type { Foreground } from "../runtime/processes/probe.ts";
import type { HookedShell } from "../shell/stack.ts";
import type { StepSession } from "./step-session.ts";
import { asks } from "./verdict/cues.ts";

// A crash can lose the very marks that told of a command's end, or of an entered shell's. The next input would then go to
// a prompt that tagent takes for that command, perhaps on another machine. But a shell that wrote those marks has been at
// its prompt ever since. So one look, before any call is let in, tells whether that has happened.

/** For the output that has piled up meanwhile, which may hold the marks after all. */
const CATCH_UP_MS = 300;
/** The built-in commands with which a shell itself waits for input, and those of them that leave line mode to do so. */
const READS = { any: /\b(read|select|vared)\b/, raw: /\bvared\b|\bread\b.*\s-\w*[deknNq]/ };

export async function findLostEnds(session: StepSession): Promise<void> {
  const { terminal, commands, watcher } = session;
  if (!commands.turn && !commands.stack.entered) return;
  const { markCount } = terminal;
  const hasSpoken = (): boolean => markCount !== terminal.markCount;
  // A far shell's lookout may be about to report.
  if (!watcher.isFar && !(await shellInForeground(session))) return;
  await terminal.bell.until(hasSpoken, CATCH_UP_MS);
  const shell = await shellInForeground(session);
  if (!shell || hasSpoken()) return;
  if (shell.nonce !== commands.stack.top.nonce) return commands.noteReturnTo(shell);
  if (!(await watcher.awaitReading(CATCH_UP_MS, hasSpoken))) return;
  // A line editor turns line mode off, while most of a script's questions leave it on.
  const hasEditor = shell.pid === undefined ? shell.dialect !== "sh" : shell.trigger === "key";
  const isInLineMode = hasEditor && (await watcher.modes())?.canonical;
  const { active } = commands;
  const mayAsk = active
    ? (hasEditor && shell.dialect !== "fish" ? READS.raw : READS.any).test(active.text)
    : asks(terminal.screen.frame().beforeCursor);
  if (isInLineMode || mayAsk || hasSpoken()) return;
  // It was the first prompt, which tells the shell's pid.
  if (shell.pid === undefined) commands.mark({ kind: "prompt", payload: `${session.tty.leader};none;` });
  commands.notePrompt();
}

/** The hooked shell that has the keyboard itself, rather than one of its commands. */
async function shellInForeground({ tty, watcher, commands: { stack } }: StepSession): Promise<HookedShell | undefined> {
  const pidsOf = (seen: Foreground | undefined): number[] => (seen ? [seen.process.pid, ...pidsOf(seen.far)] : []);
  const near = pidsOf(await tty.probe.look());
  const found = stack.all.findLast(
    ({ pid, roundTripMs, entered }) => roundTripMs === undefined && near.includes(pid ?? (entered ? 0 : tty.leader)),
  );
  if (found || !watcher.isFar) return found;
  return (await watcher.look())?.process.pid === stack.top.pid ? stack.top : undefined;
}
