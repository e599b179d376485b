import { TagentError } from "../protocol/errors.ts";
import { markFrame } from "../pty/marks.ts";
import { joinRows } from "../pty/screen/screen.ts";
import { Terminal, type TerminalListener } from "../pty/terminal.ts";
import { withConfirmedExit } from "./remote/relay-exit.ts";
import type { Runtime, TerminalRequest } from "./runtime.ts";

const RELAY_TIMEOUT_MS = 30_000;

export interface StartedTerminal {
  terminal: Terminal;
  /** The terminal's channel only relays to the real one. */
  relayed: boolean;
  /** The program's pid and terminal where it runs. Behind a relay, it announces them itself. */
  locate(): Promise<{ pid: number; device: string }>;
}

/** Puts a program on a terminal inside the runtime. Only marks that bear `nonce` count. */
export async function startTerminal(
  runtime: Runtime,
  { nonce, ...request }: Omit<TerminalRequest, "announcement"> & { nonce: string },
  listener: TerminalListener,
): Promise<StartedTerminal> {
  const { open, relayed } = await runtime.terminal({ ...request, announcement: markFrame(nonce, "launched") });
  const announced = (): string | undefined => terminal.ownMarks.launched;
  const leader = (): number => Number.parseInt(announced() ?? "0", 10);
  const channel = relayed ? withConfirmedExit(open, runtime.system, leader) : open;
  const terminal: Terminal = new Terminal(channel, request.size, nonce, listener);
  const locate: StartedTerminal["locate"] = async () => {
    const isSettled = (): boolean => announced() !== undefined || terminal.exitCode !== undefined;
    if (relayed) await terminal.bell.until(isSettled, RELAY_TIMEOUT_MS);
    const [pid, device] = relayed ? (announced()?.split(";") ?? []) : [terminal.channel.pid, terminal.channel.device];
    if (!(Number(pid) > 1) || !device) throw await relayFailure(terminal);
    return { pid: Number(pid), device: String(device) };
  };
  return { terminal, relayed, locate };
}

async function relayFailure(terminal: Terminal): Promise<TagentError> {
  await terminal.screen.settled();
  terminal.channel.kill("SIGKILL");
  const reason = terminal.lostReason ?? (joinRows(terminal.screen.rows()) || "no answer came");
  return new TagentError(
    "spawn_failed",
    `Failed to spawn PTY: ${reason}`,
    "`tagent doctor` checks the engine and the ssh client.",
  );
}
