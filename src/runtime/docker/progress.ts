// Turns the events that an engine streams during a build or a pull into lines for the user.
import { createInterface } from "node:readline";

/** A layer's transfer is reported in this many steps. The engine itself reports ten times a second. */
const PARTS = 4;

export type Progress = (text: string) => void;

interface EngineEvent {
  stream?: string;
  status?: string;
  id?: string;
  progressDetail?: { current?: number; total?: number };
  errorDetail?: { message?: string };
  /** Only older engines send this. */
  error?: string;
}

/** A failed build or pull ends its stream normally: the error is one of the events. */
export async function followEvents(events: NodeJS.ReadableStream, progress: Progress): Promise<void> {
  const lastLines = new Map<string | undefined, string>();
  for await (const json of createInterface({ input: events })) {
    const event: EngineEvent = JSON.parse(json.trim() || "{}");
    if (event.errorDetail || event.error)
      throw new Error(event.errorDetail?.message || event.error || "the engine gave no reason");
    if (event.stream) progress(event.stream);
    const line = statusLine(event);
    if (line === undefined || line === lastLines.get(event.id)) continue;
    lastLines.set(event.id, line);
    progress(line);
  }
}

function statusLine({ id, status, progressDetail }: EngineEvent): string | undefined {
  if (!status) return undefined;
  const { current = 0, total = 0 } = progressDetail ?? {};
  const percent = (Math.floor(Math.min(current / total, 1) * PARTS) * 100) / PARTS;
  return `${id ? `${id}: ` : ""}${status}${total > 0 ? ` ${percent}% of ${(total / 1e6).toFixed(1)} MB` : ""}\n`;
}
