// sshd gives each command to the account's shell, which first runs a startup file such as ~/.bashrc. If that file starts
// another program on the terminal, the command is lost or never reached. Nothing says so, and a slow startup file looks
// the same from here. So the far kernel is asked what has the terminal. If a shell has taken the first one's place and
// shows its prompt, the command is typed there. Nothing is typed into any other program: a tmux may show someone's work.

import { setTimeout as delay } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { shellQuote } from "../../pty/shell-quote.ts";
import { type Foreground, Probe } from "../processes/probe.ts";
import { listProcesses, readArguments } from "../processes/table.ts";
import type { ShellSystem } from "../remote/shell-system.ts";
import { startupError } from "./errors.ts";
import { temporary } from "./far-scripts.ts";

const LOOK_MS = 200;
/** A startup file may wait this long for the terminal, as for the answer to a query, before it counts as stuck. */
const STUCK_MS = 800;
/** The command line of a shell that runs no script. It need not be one that tagent can hook. */
const SHELL = /^(-|\S*\/)?(a|ba|da|fi|z|t?c|m?k)?sh[\d.-]*( -\S+)*$/;
/** Line editors turn bracketed paste on while they read a line. */
const EDITOR_READS = /\x1b\[\?2004h(?!.*\x1b\[\?2004l)/s;
const SHELL_PROMPT = /[$#%>] $/;

/** A command that sshd has been asked to run on a terminal, and that has not yet begun. */
export interface PendingCommand {
  destination: string;
  command: string;
  output(): string;
  type(text: string): void;
}

/** The program that waits for input on the terminal of a pending command. */
interface Holder {
  name: string;
  /** It is an interactive shell, and has the place of the one that sshd started. */
  isShell: boolean;
}

/** Waits for `begun`, and meanwhile gets the command past the startup files. Throws if it cannot get past them. */
export async function pastStartupFiles<T>(system: ShellSystem, pending: PendingCommand, begun: Promise<T>): Promise<T> {
  const watching = new AbortController();
  try {
    return await Promise.race([begun, watch(system, pending, watching.signal)]);
  } finally {
    watching.abort();
  }
}

async function watch(system: ShellSystem, pending: PendingCommand, signal: AbortSignal): Promise<never> {
  let heldSince: number | undefined;
  let hasTyped = false;
  for (;;) {
    await delay(LOOK_MS, undefined, { signal });
    const holder = await findHolder(system);
    heldSince = holder && (heldSince ?? performance.now());
    if (!holder || heldSince === undefined) continue;
    const output = pending.output();
    const showsPrompt = EDITOR_READS.test(output) || SHELL_PROMPT.test(stripVTControlCharacters(output));
    if (holder.isShell && showsPrompt && !hasTyped && !signal.aborted) {
      const line = await lineFor(system, pending.command);
      signal.throwIfAborted();
      pending.type(line);
      [hasTyped, heldSince] = [true, undefined];
    } else if (performance.now() - heldSince > STUCK_MS) {
      throw startupError(pending.destination, holder.name, output);
    }
  }
}

/**
 * Looks at the connection's terminals whose commands have not begun. If there are several, it is not known which is
 * whose, so this gives nothing until a program waits on each.
 */
async function findHolder(system: ShellSystem): Promise<Holder | undefined> {
  const own = Number((await system.run("echo $$")).output);
  const all = await listProcesses(system);
  const session = all.find(({ pid }) => pid === own)?.session;
  const sshd = all.find(({ pid }) => pid === session)?.parent;
  const holders: Holder[] = [];
  for (const { pid, terminal } of all.filter(({ parent }) => parent === sshd)) {
    const [program = "", ...args] = (terminal && (await readArguments(system, pid))) || [];
    if (!terminal || (program === "/bin/sh" && args[0] === "-c")) continue;
    const foreground = await new Probe(system, pid, terminal).look();
    if (!foreground || !(await waitsForInput(system, foreground))) return undefined;
    const isShell = foreground.process.pid === pid && SHELL.test([program, ...args].join(" "));
    // Where no process reads the terminal itself, the newest one there is the client of a server that does.
    const client = foreground.job.wait === "delegated" && all.findLast((other) => other.terminal === terminal);
    holders.push({ name: (client || foreground.process).name, isShell });
  }
  return holders.find(({ isShell }) => !isShell) ?? holders[0];
}

/** A program that waits for a server, as tmux does, counts only if it has taken the terminal out of line mode. */
async function waitsForInput(system: ShellSystem, { job, device }: Foreground): Promise<boolean> {
  if (job.wait === "read" || job.wait === "poll") return !job.timed;
  return job.wait !== "none" && /-icanon/.test((await system.capture(["stty", "-a"], device)) ?? "");
}

/**
 * Puts the command in a file, and gives a short line that runs it in any shell. The leading space and the `unset` keep
 * the line out of most histories.
 */
async function lineFor(system: ShellSystem, command: string): Promise<string> {
  const script = shellQuote(`rm -f "$0"; ${command}`);
  const { output } = await system.run(`(f=$(${temporary()}) && printf '%s\\n' ${script} >"$f" && echo "$f")`);
  return ` unset HISTFILE; exec /bin/sh ${output.trim() || "-c exit"}\n`;
}
