import type { Gap, LogEntry } from "../../log/events.ts";
import type { Size } from "../../protocol/terminal.ts";
import type { StoredSession } from "../store.ts";

/** An event of asciicast v2 without its time: output, resize or marker. */
type CastEvent = [code: "o" | "r" | "m", data: string];

/** The session so far as asciicast v2, in pieces of whole lines. */
export async function* recording(session: StoredSession, signal?: AbortSignal): AsyncGenerator<string> {
  const { record, log } = session;
  let size: Size = record;
  let start: number | undefined;
  let elapsed = 0;
  let opening: CastEvent[] = [];
  const line = (event: CastEvent): string => `${JSON.stringify([elapsed / 1000, ...event])}\n`;
  const resize = (to: Size): CastEvent[] => {
    const isChange = to.cols !== size.cols || to.rows !== size.rows;
    size = to;
    // Until the header is written, the size goes there.
    return isChange && start !== undefined ? [["r", `${to.cols}x${to.rows}`]] : [];
  };

  for await (const entries of log.read(0, log.lastSeq, signal)) {
    let text = "";
    for (const entry of entries) {
      if (entry.type === "gap") {
        const events = [...resize((await sizeAfter(session, entry)) ?? size), gapNote(entry)];
        if (start === undefined) opening = events;
        else text += events.map(line).join("");
        continue;
      }
      const events = entry.type === "resize" ? resize(entry) : eventsOf(entry);
      if (start === undefined) {
        start = entry.time;
        text += header(session, size, start) + opening.map(line).join("");
      }
      // The clock may have been set back, and a recording's times never are.
      elapsed = Math.max(elapsed, entry.time - start);
      text += events.map(line).join("");
    }
    if (text !== "") yield text;
  }
  if (start === undefined) yield header(session, size, record.started_at) + opening.map(line).join("");
}

function header({ record }: StoredSession, { cols, rows }: Size, start: number): string {
  const timestamp = Math.floor(start / 1000);
  const env = { SHELL: record.shell, TERM: "xterm-256color" };
  return `${JSON.stringify({ version: 2, width: cols, height: rows, timestamp, title: record.name ?? record.id, env })}\n`;
}

function eventsOf(entry: LogEntry): CastEvent[] {
  if (entry.type === "output") return [["o", entry.data.toString()]];
  return entry.type === "command" ? [["m", entry.command]] : [];
}

/** The notice for a gap. It begins with CAN, which ends any escape sequence that the gap cut short. */
function gapNote({ missed, crash }: Gap): CastEvent {
  const note = crash
    ? "the server crashed, and may have lost output"
    : `${missed} events are no longer in the session's log`;
  return ["o", `\x18\x1b[0m\r\n\x1b[7m[tagent: ${note}]\x1b[0m\r\n`];
}

/** The terminal's size after a gap. A resize may be lost in it, but each command's record has the size at its start. */
async function sizeAfter({ history }: StoredSession, { seq, missed }: Gap): Promise<Size | undefined> {
  const commands = await history.list();
  return commands.findLast(({ after_seq }) => after_seq > seq - missed && after_seq <= seq)?.size;
}
