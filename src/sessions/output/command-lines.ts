// A command's lines exist only as bytes in the log, and what a byte means depends on all that came before it. So to find
// line n, the log has to be read from the command's start. That is done once: on the way, a copy of the reader is put
// aside every few megabytes, and later calls go on from the nearest copy. The copies live in memory only.
import { LRUCache } from "lru-cache";
import type { EventLog } from "../../log/event-log.ts";
import type { CommandRecord } from "../../log/history.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import { type OpenLine, OutputReader } from "../../pty/reader/output-reader.ts";
import { CONTINUED } from "../../pty/reader/scrollback.ts";
import type { StoredSession } from "../store.ts";

/**
 * A waypoint is one such copy. Past `most`, every other one is dropped. None is made while the reader holds more than
 * `maxLength` of text.
 */
const WAYPOINTS = { everyBytes: 2 * MIB, most: 256, maxLength: 256 * KIB };

interface Waypoint {
  /** The last event that `reader` has had, the bytes of output up to there, and the lines that it has given out. */
  seq: number;
  bytes: number;
  lines: number;
  reader: OutputReader;
}

interface Index {
  waypoints: Waypoint[];
  everyBytes: number;
  hasGap: boolean;
  counted?: { lastSeq: number; isOver: boolean; lines: number };
}

const indexes = new LRUCache<string, Index>({ max: 4, ttl: 600_000, ttlAutopurge: true, updateAgeOnGet: true });

/** The lines of one command's output, as far as that has got. */
export class CommandLines {
  readonly #log: EventLog;
  readonly #lastSeq: number;
  readonly #isOver: boolean;
  readonly #signal: AbortSignal | undefined;
  readonly #key: string;
  readonly #index: Index;

  constructor({ record: { id }, log }: StoredSession, record: CommandRecord, signal?: AbortSignal) {
    this.#log = log;
    this.#lastSeq = record.last_seq ?? log.lastSeq;
    this.#isOver = record.last_seq !== undefined;
    this.#signal = signal;
    // Lines are numbered from the first that the log still has.
    this.#key = `${id} ${record.id} ${Math.max(record.after_seq, log.firstSeq - 1)}`;
    const start = { seq: record.after_seq, bytes: 0, lines: 0, reader: new OutputReader(record.size) };
    const fresh = { waypoints: [start], everyBytes: WAYPOINTS.everyBytes, hasGap: false };
    this.#index = indexes.get(this.#key) ?? fresh;
  }

  /** Whether some output is missing; valid after `count`. A crash may also have cut off a stopped session's log. */
  get dropped(): boolean {
    return this.#index.hasGap || this.#lastSeq > this.#log.lastSeq;
  }

  async count(): Promise<number> {
    const { counted } = this.#index;
    if (counted?.lastSeq === this.#lastSeq && counted.isOver === this.#isOver) return counted.lines;
    const batches = this.from(Number.POSITIVE_INFINITY);
    for (;;) {
      const { done, value } = await batches.next();
      if (done) return value;
    }
  }

  /** The lines from `number` on, in batches. It returns how many lines there are in all. */
  async *from(number: number): AsyncGenerator<OpenLine[], number> {
    const index = this.#index;
    const start = index.waypoints.findLast(
      ({ lines, seq }, at) => at === 0 || (lines < number && seq <= this.#lastSeq),
    );
    let { seq, bytes, lines, reader } = start as Waypoint;
    reader = reader.clone();
    let batch: OpenLine[] = [];
    const sink = (text: string, at: number): void => {
      lines = at;
      if (at < number) return;
      const ended = !text.endsWith(CONTINUED);
      batch.push({ number: at, text: ended ? text : text.slice(0, -1), ended });
    };
    for await (const entries of this.#log.read(seq, this.#lastSeq, this.#signal)) {
      for (const entry of entries) {
        if (entry.type === "output") reader.write(entry.data, sink);
        if (entry.type === "output") bytes += entry.data.length;
        if (entry.type === "answer") reader.insert(entry.text, sink);
        if (entry.type === "resize") reader.resize(entry, sink);
        if (entry.type === "gap") index.hasGap = true;
        seq = entry.seq;
      }
      this.#putAside({ seq, bytes, lines, reader });
      yield batch;
      batch = [];
    }
    if (this.#isOver) reader.end(sink);
    const open = reader.list().lines.filter(({ text, ended }) => ended || text !== "");
    lines = open.at(-1)?.number ?? lines;
    index.counted = { lastSeq: this.#lastSeq, isOver: this.#isOver, lines };
    yield batch.concat(open.filter((line) => line.number >= number));
    return lines;
  }

  #putAside({ reader, ...position }: Waypoint): void {
    const index = this.#index;
    if (position.bytes < (index.waypoints.at(-1)?.bytes ?? 0) + index.everyBytes || reader.isFullscreen) return;
    if (reader.list().lines.reduce((sum, { text }) => sum + text.length, 0) > WAYPOINTS.maxLength) return;
    if (index.waypoints.push({ ...position, reader: reader.clone() }) > WAYPOINTS.most) {
      index.waypoints = index.waypoints.filter((_, at) => at % 2 === 0);
      index.everyBytes *= 2;
    }
    indexes.set(this.#key, index);
  }
}
