import { closedChannel, type Handover } from "../../pty/channel.ts";
import { Terminal } from "../../pty/terminal.ts";
import { withConfirmedExit } from "../../runtime/remote/relay-exit.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { unlessSilent } from "../../runtime/silence.ts";
import { ShellStack } from "../../shell/stack.ts";
import { findLostEnds } from "../../steps/after-gap.ts";
import { resumeAt } from "../../steps/text/reading.ts";
import { restoreScreen } from "../handover/screen-keeping.ts";
import type { Saved } from "../handover/state-file.ts";
import type { Session, SessionState } from "../session.ts";
import { Wiring } from "../starting/wiring.ts";
import type { StoredSession } from "../store.ts";

const INPUT_LOST = "\r\n[tagent: the server crashed, and input that the program had not read yet may be lost]\r\n";

export interface Adoption extends Saved<SessionState> {
  directory: string;
  /** Gives the session's terminal into the caller's care. Undefined if that had closed. */
  takeTerminal(): Handover | undefined;
  /** Comes when the session is whole again, and before any of its new output is read. */
  onRestored(session: Session): Promise<void>;
}

/** Makes a session of an earlier sidecar this one's, with its program still running. */
export async function adopt(stored: StoredSession, runtime: Runtime, adoption: Adoption): Promise<Session> {
  const { record, log, history } = stored;
  const { state, wasHolding, directory } = adoption;
  // On a full disk, the last events were only in memory.
  const { after_seq = 0, last_seq = after_seq } = state.commands.last?.record ?? {};
  log.skipTo(last_seq);
  const [last] = log.cursor(log.lastSeq - 1)();
  const ending = last?.type === "exit" || last?.type === "lost" ? last : undefined;
  if (ending) log.close();

  const wiring = new Wiring(stored, new ShellStack(runtime.system, state.nonce));
  const latest = wasHolding || ending ? await history.find() : undefined;
  for (const [command, bookmark] of state.bookmarks) await resumeAt(bookmark, command, log);
  const handover = ending ? undefined : adoption.takeTerminal();
  const inherited = handover && runtime.survival?.takeOverTerminal(handover);
  const { relayed, pid } = state.program;
  const channel = inherited && relayed ? withConfirmedExit(inherited, runtime.system, () => pid) : inherited;
  const terminal = new Terminal(channel ?? closedChannel(state.channelPid), record, state.nonce, wiring.listener);
  wiring.connect(terminal);
  wiring.commands.inherit(state.commands);
  if (wasHolding || ending) wiring.commands.inheritGap(latest);
  if (ending)
    terminal.noteEnded(
      ending.type === "exit" ? ending.exit_code : null,
      "reason" in ending ? ending.reason : undefined,
    );

  const session = wiring.complete({ runtime, ...state.program, inherited: state });
  await terminal.replay(async () => {
    await restoreScreen(session, directory, state);
    await adoption.onRestored(session);
  });
  if (!channel && !ending) terminal.channel.kill("SIGKILL");
  if (state.unsentInput) terminal.write(state.unsentInput);
  else if (state.hasPendingInput) terminal.show(INPUT_LOST);
  if (wasHolding && session.shells) {
    await unlessSilent(runtime.system, findLostEnds(session)).catch(() => {});
    session.checkpoint.save();
  }
  return session;
}
