import { setTimeout as delay } from "node:timers/promises";
import type { LogEntry } from "../../log/events.ts";
import { KIB } from "../../protocol/limits.ts";
import type { ToViewer } from "../../protocol/viewer.ts";
import { DrawingFilter } from "../../pty/screen/drawing-filter.ts";
import { RECOVERY } from "../../pty/screen/screen.ts";
import type { Session } from "../session.ts";

/** Nobody can read more than `maxBytes` in a frame. A viewer that is further behind skips to the present. */
const FRAME = { everyMs: 15, maxBytes: 128 * KIB };
/** A snapshot costs the sidecar some milliseconds, so a flood is shown as a few a second. */
const SNAPSHOT = { everyMs: 400, attempts: 5 };
/** How many events back the start of a sequence is sought, when a snapshot falls inside one. */
const LOOK_BACK_EVENTS = 16;

export type ViewerUpdate = Extract<ToViewer, { type: "screen" | "output" }>;

/** A session's screen, then what changes it, until the session ends. Nothing is read or kept until it is asked for. */
export async function* framesOf(session: Session, signal: AbortSignal): AsyncGenerator<ViewerUpdate> {
  for (;;) {
    const { frame, seq } = await snapshot(session);
    const nextSnapshotAt = performance.now() + SNAPSHOT.everyMs;
    yield frame;
    if (seq !== undefined && (yield* outputAfter(session, seq, signal)) === "ended") return;
    await delay(Math.max(0, nextSnapshotAt - performance.now()), undefined, { signal });
  }
}

/** The screen, and the number of the last event that it shows. That is undefined while output never pauses. */
async function snapshot({
  terminal: { screen },
  log,
}: Session): Promise<{ frame: ViewerUpdate; seq: number | undefined }> {
  let seq: number | undefined;
  for (let attempt = 0; attempt < SNAPSHOT.attempts && seq !== log.lastSeq; attempt++) {
    seq = log.lastSeq;
    await screen.settled();
  }
  const data = new DrawingFilter().push(screen.snapshot());
  return { frame: { type: "screen", ...screen.size, data }, seq: seq === log.lastSeq ? seq : undefined };
}

async function* outputAfter(
  { log }: Session,
  shown: number,
  signal: AbortSignal,
): AsyncGenerator<ViewerUpdate, "ended" | "outdated"> {
  const filter = new DrawingFilter();
  let data = "";
  let bytes = 0;
  for await (const entries of log.read(Math.max(0, shown - LOOK_BACK_EVENTS), undefined, signal)) {
    for (const entry of entries) {
      const isNew = entry.seq > shown;
      if (isNew && entry.type === "output") bytes += entry.data.length;
      if (isNew && (entry.type === "gap" || entry.type === "resize" || bytes > FRAME.maxBytes)) return "outdated";
      const drawing = filter.push(textOf(entry));
      if (isNew) data += drawing;
    }
    if (data === "" || entries.at(-1)?.seq !== log.lastSeq) continue;
    yield { type: "output", data };
    data = "";
    bytes = 0;
    await delay(FRAME.everyMs, undefined, { signal });
  }
  return "ended";
}

/** What the session's own screen was given for this event. */
function textOf(entry: LogEntry): string {
  return entry.type === "output" ? entry.data.toString() : entry.type === "done" ? RECOVERY.toString() : "";
}
