// The next sidecar draws a session's screen again from its log. A full-screen program may have drawn most of it long ago, so
// after much output a snapshot is stored, and the next sidecar begins with that.
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { attempt } from "../../protocol/attempt.ts";
import { HANDOVER_VERSION } from "../../protocol/handover.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { readRecord, writeRecord } from "../../settings/record-file.ts";
import type { Session } from "../session.ts";

const SNAPSHOT = { file: "screen.json", afterBytes: 256 * KIB, delayMs: 1000 };
/** The most output that is drawn again, since a flood may leave no moment for a snapshot. */
const REPLAYED_BYTES = 4 * MIB;

interface Snapshot {
  /** The last event that the snapshot shows. */
  seq: number;
  size: Size;
  drawing: string;
}

/** Stores snapshots in `directory` until the log closes or `signal` aborts. */
export async function keepScreen(session: Session, directory: string, signal: AbortSignal): Promise<void> {
  const { terminal, log } = session;
  for (let keptBytes = 0; !log.isClosed; ) {
    const isDue = (): boolean => terminal.outputBytes - keptBytes >= SNAPSHOT.afterBytes || log.isClosed;
    await terminal.bell.until(isDue, Number.POSITIVE_INFINITY, signal);
    await delay(SNAPSHOT.delayMs, undefined, { signal, ref: false });
    if (await saveScreen(session, directory, signal)) keptBytes = terminal.outputBytes;
  }
}

/** Stores a snapshot. Returns false, and stores none, if more output comes while the screen catches up. */
export async function saveScreen(
  { terminal, log }: Session,
  directory: string,
  signal?: AbortSignal,
): Promise<boolean> {
  const { screen } = terminal;
  const seq = log.lastSeq;
  await screen.settled();
  if (seq !== log.lastSeq || signal?.aborted) return false;
  const snapshot: Snapshot = { seq, size: screen.size, drawing: screen.snapshot() };
  attempt(() => writeRecord(join(directory, SNAPSHOT.file), HANDOVER_VERSION, snapshot));
  return true;
}

/** Puts back the screen, and the output that `read` has not taken. */
export async function restoreScreen(session: Session, directory: string): Promise<void> {
  const { terminal, log, commands } = session;
  const { screen } = terminal;
  const { afterSeq, readSeq, size } = session.state.now.terminal;
  const stored = readRecord<Snapshot>(join(directory, SNAPSHOT.file), HANDOVER_VERSION);
  const snapshot = stored && stored.seq >= afterSeq ? stored : undefined;
  const drawnSeq = snapshot?.seq ?? afterSeq;
  screen.resize(snapshot?.size ?? session.record);
  if (snapshot) screen.write(Buffer.from(snapshot.drawing));
  const after = Math.max(Math.min(drawnSeq, readSeq), log.seqBeforeLast(REPLAYED_BYTES));
  for await (const entries of log.read(after, log.lastSeq)) {
    for (const entry of entries) {
      if (entry.type === "output" && entry.seq > readSeq) terminal.unread.push(entry.data);
      if (entry.seq <= drawnSeq) continue;
      if (entry.type === "output") screen.write(entry.data);
      if (entry.type === "done" || entry.type === "gap") screen.recover();
      const startsCommand = entry.seq === commands.last?.record?.after_seq;
      if (entry.type === "resize" || startsCommand) await screen.settled();
      if (entry.type === "resize") screen.resize(entry);
      if (startsCommand) screen.noteCommand();
    }
  }
  await screen.settled();
  screen.resize(size);
}
