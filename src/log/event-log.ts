// Steps, streams, viewers and Redis all read a session's output, at different speeds. Pushing it to them would let the
// slowest one stall the terminal or fill memory. So each event gets a number and is written to disk, and each reader
// pulls from its own position. The log is a series of segment files, and the oldest is deleted when the size limit is
// reached. A reader that was still there gets a `gap` entry, which says how many events it has missed.
import { mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { KIB, MIB } from "../protocol/limits.ts";
import { Bell } from "../pty/bell.ts";
import { namesIn } from "../settings/record-file.ts";
import type { LogEntry, LoggedEvent, SessionEvent } from "./events.ts";
import { type ReadPosition, Segment } from "./segment.ts";

/** The cap is kept by dropping a whole segment, so a segment is a small part of it. */
const SEGMENT = { maxBytes: 8 * MIB, perLog: 16 };
/** The newest events stay in memory: readers that keep up never touch the disk, and go on when it is full. */
const RECENT = { bytes: 128 * KIB, events: 256 };
const RETRY_WRITING_MS = 1000;

/** Returns the next entries, or none once the reader has caught up. */
export type LogCursor = () => LogEntry[];

/** One session's numbered events. */
export class EventLog {
  readonly #directory: string;
  readonly #maxBytes: number;
  readonly #bell = new Bell();
  #segments: Segment[] = [];
  #writing: Segment | undefined;
  #recent: LoggedEvent[] = [];
  #recentBytes = 0;
  /** How many of the newest events are not on disk. */
  #unwritten = 0;
  #retryAt = 0;
  lastSeq: number;
  isClosed = false;

  /** Opens the log in `directory`. Numbering continues from the stored events, or from `after` if there are none. */
  constructor(directory: string, maxBytes: number, after = 0) {
    this.lastSeq = after;
    this.#directory = directory;
    this.#maxBytes = maxBytes;
    const names = namesIn(directory).filter((name) => /^\d+\.events$/.test(name));
    for (const name of names.sort()) {
      this.#segments.push(new Segment(directory, Number.parseInt(name, 10), statSync(join(directory, name)).size));
    }
    const last = this.#segments.at(-1);
    if (!last) return;
    const end = last.start;
    last.read(end, Number.POSITIVE_INFINITY);
    this.lastSeq = end.seq - 1;
    if (end.seq === last.firstSeq) this.#segments.pop();
  }

  /** The number of the oldest event on disk. */
  get firstSeq(): number {
    return this.#segments[0]?.firstSeq ?? this.lastSeq + 1;
  }

  /** Adds an event and returns its number. Never throws: a terminal goes on when its disk is full. */
  append(content: SessionEvent): number {
    if (this.isClosed) return this.lastSeq;
    const event = { ...content, seq: ++this.lastSeq, time: Date.now() };
    this.#recent.push(event);
    this.#unwritten++;
    if (event.time >= this.#retryAt) this.flush();
    this.#recentBytes += sizeOf(event);
    while (this.#recent.length > RECENT.events || (this.#recentBytes > RECENT.bytes && this.#recent.length > 1)) {
      this.#recentBytes -= sizeOf(this.#recent.shift());
    }
    this.#bell.ring();
    return event.seq;
  }

  /** Whether the newest events are only in memory, so that the next server would not even know that they are missing. */
  get isBehind(): boolean {
    return this.#unwritten > 0;
  }

  /** Writes the events that a full disk has kept off it, as far as they are still in memory. */
  flush(): void {
    this.#unwritten = Math.min(this.#unwritten, this.#recent.length);
    for (const event of this.#recent.slice(this.#recent.length - this.#unwritten)) {
      if (!this.#write(event)) return;
      this.#unwritten--;
    }
    if (this.isClosed) this.#writing?.close();
  }

  /** Frees the log's file descriptor and memory, for when no events are expected for a while. */
  rest(): void {
    this.#writing?.close();
    // Once a write has failed, memory may hold the only copy.
    if (this.#retryAt > 0) return;
    this.#recent = [];
    this.#recentBytes = 0;
  }

  /** Continues the numbering after `seq`. Events up to there that a crash has lost become a gap. */
  skipTo(seq: number): void {
    if (seq <= this.lastSeq) return;
    this.#writing?.close();
    this.#writing = undefined;
    this.#recent = [];
    this.#recentBytes = 0;
    this.lastSeq = seq;
  }

  /** Removes all events from the disk. An empty segment stays, and its name records the next event's number. */
  clear(): void {
    if (this.#segments.length === 0) return;
    this.#writing = undefined;
    new Segment(this.#directory, this.lastSeq + 1).create();
    for (const segment of this.#segments.splice(0)) segment.remove();
  }

  /** Call this if someone may have deleted the log's files. An empty segment then keeps the numbers from being used again. */
  noteDeletion(): void {
    if (this.#segments.at(-1)?.exists) return;
    this.#writing = undefined;
    for (const segment of this.#segments.splice(0)) segment.close();
    new Segment(this.#directory, this.lastSeq + 1).create();
  }

  /** No more events will come. Reading goes on working. */
  close(): void {
    this.isClosed = true;
    this.#writing?.close();
    this.#writing = undefined;
    this.#bell.ring();
  }

  /** Where to start reading to get the log's last `bytes` and not much more, or all of a shorter log. */
  seqBeforeLast(bytes: number): number {
    let total = 0;
    const first = this.#segments.findLast((segment) => {
      total += segment.bytes;
      return total >= bytes;
    });
    return (first?.firstSeq ?? 1) - 1;
  }

  /** Reads the events after number `after`. */
  cursor(after: number): LogCursor {
    let next = after + 1;
    let place: { segment: Segment; position: ReadPosition } | undefined;
    const read = (): LogEntry[] => {
      const firstRecent = this.#recent[0]?.seq ?? this.lastSeq + 1;
      if (next >= firstRecent) return this.#recent.slice(next - firstRecent);
      const segment = this.#segments.findLast(({ firstSeq }) => firstSeq <= next);
      if (segment && segment !== place?.segment) place = { segment, position: segment.start };
      const events = segment && place ? segment.read(place.position, next) : [];
      if (events.length > 0) return events;
      const resumes = Math.min(
        firstRecent,
        this.#segments.find(({ firstSeq }) => firstSeq > next)?.firstSeq ?? firstRecent,
      );
      return [{ type: "gap", seq: resumes - 1, missed: resumes - next }];
    };
    return () => {
      const entries = read();
      next = (entries.at(-1)?.seq ?? next - 1) + 1;
      return entries;
    };
  }

  /** The events after `after` up to `last`, in batches. With no `last`, it follows the log until it closes. */
  async *read(after: number, last = Number.POSITIVE_INFINITY, signal?: AbortSignal): AsyncGenerator<LogEntry[]> {
    const cursor = this.cursor(after);
    for (let seq = after; seq < last; await nextTurn(undefined, { signal })) {
      await this.#bell.until(() => this.lastSeq > seq || this.isClosed, Number.POSITIVE_INFINITY, signal);
      const entries = cursor();
      if (entries.length === 0) return;
      seq = entries.at(-1)?.seq ?? seq;
      yield entries.filter((entry) => (entry.type === "gap" ? entry.seq - entry.missed < last : entry.seq <= last));
    }
  }

  #write(event: LoggedEvent): boolean {
    try {
      const segmentBytes = Math.min(SEGMENT.maxBytes, this.#maxBytes / SEGMENT.perLog);
      if (!this.#writing || this.#writing.bytes >= segmentBytes) this.#startSegment(event.seq);
      this.#writing?.append(event);
      return true;
    } catch {
      this.#retryAt = Date.now() + RETRY_WRITING_MS;
      if (this.#writing?.bytes === 0) this.#segments.pop()?.remove();
      this.#writing?.close();
      this.#writing = undefined;
      return false;
    }
  }

  #startSegment(firstSeq: number): void {
    this.#writing?.close();
    this.#writing = undefined;
    let bytes = this.#segments.reduce((sum, segment) => sum + segment.bytes, 0);
    while (bytes > this.#maxBytes) {
      const oldest = this.#segments.shift();
      bytes -= oldest?.bytes ?? 0;
      oldest?.remove();
    }
    mkdirSync(this.#directory, { recursive: true, mode: 0o700 });
    this.#writing = new Segment(this.#directory, firstSeq);
    this.#segments.push(this.#writing);
  }
}

function sizeOf(event: LoggedEvent | undefined): number {
  if (event?.type === "answer") return event.text.length;
  if (event?.type === "job_output") return event.text.length + event.command.length;
  return event?.type === "output" ? event.data.length : event?.type === "command" ? event.command.length : 0;
}
