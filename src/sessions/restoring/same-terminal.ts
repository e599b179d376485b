import { closedChannel } from "../../pty/channel.ts";
import { Terminal } from "../../pty/terminal.ts";
import { withConfirmedExit } from "../../runtime/remote/relay-exit.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { unlessSilent } from "../../runtime/silence.ts";
import { findLostEnds } from "../../steps/after-gap.ts";
import type { HandedOver } from "../handover/handovers.ts";
import { restoreScreen } from "../handover/screen-keeping.ts";
import type { Session } from "../session.ts";
import { eventOf, Wiring } from "../starting/wiring.ts";
import type { StoredSession } from "../store.ts";

const INPUT_LOST = "\r\n[tagent: the server crashed, and input that the program had not read yet may be lost]\r\n";

/**
 * Goes on with the terminal of an earlier sidecar, whose program is still running. `enlist` is called when the session is
 * whole again, before any new output is read. Until then the saved state is not touched, so a further crash changes nothing.
 */
export async function withSameTerminal(
  stored: StoredSession,
  runtime: Runtime,
  { state: saved, wasHolding, directory, terminal: handover }: HandedOver,
  enlist: (session: Session) => Promise<void>,
): Promise<void> {
  const { log, history } = stored;
  const { nonce, size, program, hasPendingInput, unsentInput, end } = saved.terminal;
  // On a full disk, the last events were only in memory.
  log.skipTo(saved.terminal.lastSeq);
  if (end) {
    // The state is saved first, so the log may lack the end.
    const [last] = log.cursor(log.lastSeq - 1)();
    if (last?.type !== "exit" && last?.type !== "lost") log.append(eventOf(end));
    log.close();
  }
  const latest = wasHolding ? await history.find() : undefined;

  const wiring = new Wiring(stored, runtime, saved);
  const open = handover && !end ? runtime.survival?.takeOverTerminal(handover) : undefined;
  const channel = open && program?.relayed ? withConfirmedExit(open, runtime.system, () => program.pid) : open;
  const terminal = new Terminal(channel ?? closedChannel(program?.channelPid ?? 0), size, nonce, wiring.listener);
  wiring.connect(terminal);
  wiring.state.change({ type: "taken_over" });
  if (wasHolding) wiring.state.change({ type: "gap", latest });
  if (end) terminal.noteEnded(end.code, end.lostReason);

  const session = wiring.toSession();
  await terminal.replay(async () => {
    await session.transcripts.resume();
    await restoreScreen(session, directory);
    if (hasPendingInput) terminal.show(INPUT_LOST);
    await enlist(session);
  });
  if (!channel && !end) terminal.channel.kill("SIGKILL");
  if (unsentInput) terminal.write(unsentInput);
  session.shellImage.read();
  await unlessSilent(runtime.system, findLostEnds(session)).catch(() => {});
}
