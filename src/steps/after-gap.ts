import type { Foreground } from "../runtime/processes/probe.ts";
import type { HookedShell } from "../shell/hooked-shell.ts";
import type { StepSession } from "./step-session.ts";
import { asks } from "./verdict/cues.ts";

// A crash can lose the marks that told of the end of a command or of an entered shell. The next input would then go to
// a prompt that tagent takes for that command, perhaps on another machine. But a shell that wrote those marks has been
// at its prompt ever since. So one look, before any call is let in, tells whether that has happened.
//
// The doubt is part of the session's state until the shell writes another mark, so a further crash cannot lose it.

/** How long to wait for the output that has piled up since the crash, which may hold the marks after all. */
const CATCH_UP_MS = 300;
/** The built-in commands with which a shell itself waits for input, and those of them that leave line mode to do so. */
const READS = { any: /\b(read|select|vared)\b/, raw: /\bvared\b|\bread\b.*\s-\w*[deknNq]/ };

export async function findLostEnds(session: StepSession): Promise<void> {
  const { terminal, commands, watcher, state } = session;
  if (!commands.shells?.top.hasGap || (!commands.turn && !commands.stack.entered)) return;
  const { markCount } = terminal;
  const hasSpoken = (): boolean => markCount !== terminal.markCount;
  // A far shell's lookout may be about to report.
  if (!watcher.isFar && !(await shellInForeground(session))) return;
  await terminal.bell.until(hasSpoken, CATCH_UP_MS);
  const shell = await shellInForeground(session);
  if (!shell || hasSpoken()) return;
  if (shell.nonce !== commands.stack.top.nonce) return state.change({ type: "shell_returned", shell });
  if (!(await watcher.awaitReading(CATCH_UP_MS, hasSpoken))) return;
  if (!(await readsAtPrompt(session, shell)) || hasSpoken()) return;
  if (shell.pid === undefined) {
    // The lost mark was that of the first prompt, which tells the shell's pid.
    const { nonce, count } = shell;
    state.change({ type: "mark", mark: { kind: "prompt", payload: `${session.tty.leader};none;`, nonce, count } });
    session.shellImage.read();
  }
  state.change({ type: "prompt_seen" });
}

/** Whether a shell that is reading, with no mark to say why, is at its prompt and not asking a question with `read`. */
export async function readsAtPrompt(
  { watcher, commands, terminal }: StepSession,
  shell: HookedShell,
): Promise<boolean> {
  // A line editor turns line mode off, while most of a script's questions leave it on.
  const hasEditor = shell.pid === undefined ? shell.dialect !== "sh" : shell.trigger === "key";
  if (hasEditor && (await watcher.modes())?.canonical) return false;
  const { active } = commands;
  if (!active) return !asks(terminal.screen.frame().beforeCursor);
  return !(hasEditor && shell.dialect !== "fish" ? READS.raw : READS.any).test(active.text);
}

/** The hooked shell that has the keyboard itself, rather than one of its commands. */
async function shellInForeground({ tty, watcher, commands: { stack } }: StepSession): Promise<HookedShell | undefined> {
  const pidsOf = (seen: Foreground | undefined): number[] => (seen ? [seen.process.pid, ...pidsOf(seen.far)] : []);
  const near = pidsOf((await tty.look()).foreground);
  const found = stack.all.findLast(
    ({ pid, roundTripMs, entered }) => roundTripMs === undefined && near.includes(pid ?? (entered ? 0 : tty.leader)),
  );
  if (found || !watcher.isFar) return found;
  return (await watcher.look())?.process.pid === stack.top.pid ? stack.top : undefined;
}
