import { closeSync, existsSync, openSync, readSync, rmSync, writeFileSync, writevSync } from "node:fs";
import { join } from "node:path";
import { attempt, parseObject } from "../protocol/attempt.ts";
import { TagentError } from "../protocol/errors.ts";
import { KIB } from "../protocol/limits.ts";
import { withFile } from "../settings/open-file.ts";
import type { LoggedEvent, SessionEvent } from "./events.ts";

/** Names the format and its version. Frames follow: payload length (u32), kind (u8), time (f64), payload. */
const SIGNATURE = Buffer.from("tagent-events 1\n");
const FRAME_HEADER_BYTES = 13;
const KIND = { output: 0, json: 1 };
const BLOCK_BYTES = 256 * KIB;

/** Where reading goes on: the next frame's offset, and its number. */
export interface ReadPosition {
  offset: number;
  seq: number;
}

/** One file of a log. It is named after its first event; the others are numbered by their order. */
export class Segment {
  readonly firstSeq: number;
  readonly #path: string;
  bytes: number;
  /** Open while the segment is written. Reading through it works even if someone deletes the file. */
  #fd: number | undefined;

  constructor(directory: string, firstSeq: number, bytes = 0) {
    this.firstSeq = firstSeq;
    this.#path = join(directory, `${String(firstSeq).padStart(12, "0")}.events`);
    this.bytes = bytes;
  }

  get start(): ReadPosition {
    return { offset: SIGNATURE.length, seq: this.firstSeq };
  }

  create(): void {
    attempt(() => writeFileSync(this.#path, "", { mode: 0o600 }));
  }

  /** Throws if the disk did not take the whole event. Readers stop at a torn frame, so append nothing after that. */
  append(event: LoggedEvent): void {
    const { seq: _seq, time, ...content } = event;
    const payload = event.type === "output" ? event.data : Buffer.from(JSON.stringify(content));
    const header = Buffer.allocUnsafe(FRAME_HEADER_BYTES);
    header.writeUInt32LE(payload.length, 0);
    header[4] = event.type === "output" ? KIND.output : KIND.json;
    header.writeDoubleLE(time, 5);
    const parts = this.bytes === 0 ? [SIGNATURE, header, payload] : [header, payload];
    const length = parts.reduce((sum, part) => sum + part.length, 0);
    this.#fd ??= openSync(this.#path, this.bytes === 0 ? "w+" : "r+", 0o600);
    if (writevSync(this.#fd, parts, this.bytes) < length) throw new Error("no space left on the device");
    this.bytes += length;
  }

  /** Reads about a block of events numbered `from` or later, and moves `position` past them. Empty at the end. */
  read(position: ReadPosition, from: number): LoggedEvent[] {
    const read = (fd: number): LoggedEvent[] =>
      position.seq === this.firstSeq && !this.#hasSignature(fd) ? [] : this.#readFrames(fd, position, from);
    return this.#fd === undefined ? (withFile(this.#path, "r", read) ?? []) : read(this.#fd);
  }

  get exists(): boolean {
    return existsSync(this.#path);
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  remove(): void {
    this.close();
    // If this fails, the retention sweep takes the file with its directory.
    attempt(() => rmSync(this.#path, { force: true }));
  }

  #readFrames(fd: number, position: ReadPosition, from: number): LoggedEvent[] {
    const events: LoggedEvent[] = [];
    for (let wanted = BLOCK_BYTES; events.length === 0; ) {
      const block = readAt(fd, position.offset, Math.min(wanted, Math.max(0, this.bytes - position.offset)));
      let at = 0;
      for (; at + frameLength(block, at) <= block.length; at += frameLength(block, at), position.seq++) {
        const frame = block.subarray(at, at + frameLength(block, at));
        const event = position.seq >= from && isSound(frame) ? decode(frame, position.seq) : undefined;
        if (event) events.push(event);
        else if (position.seq >= from || !isSound(frame)) {
          position.offset += at;
          return events;
        }
      }
      position.offset += at;
      if (at === 0 && block.length < wanted) break;
      wanted = Math.max(BLOCK_BYTES, frameLength(block, at));
    }
    return events;
  }

  /** Returns false for a damaged file. Throws for a file of another version, which this tagent must leave alone. */
  #hasSignature(fd: number): boolean {
    const found = readAt(fd, 0, SIGNATURE.length);
    if (!/^tagent-events \d+\s?$/.test(found.toString()) || found.length < SIGNATURE.length) return false;
    if (found.equals(SIGNATURE)) return true;
    throw new TagentError(
      "storage_failed",
      `${this.#path} is in a format that this tagent does not know`,
      "Upgrade tagent.",
    );
  }
}

function readAt(fd: number, offset: number, length: number): Buffer {
  const block = Buffer.allocUnsafe(length);
  return block.subarray(0, readSync(fd, block, 0, length, offset));
}

function frameLength(block: Buffer, at: number): number {
  return FRAME_HEADER_BYTES + (at + FRAME_HEADER_BYTES <= block.length ? block.readUInt32LE(at) : 0);
}

/** Whether a frame's header is plausible. A power cut can leave zeros, which would read as empty output frames. */
function isSound(frame: Buffer): boolean {
  return (frame[4] === KIND.output || frame[4] === KIND.json) && frame.readDoubleLE(5) > 0;
}

function decode(frame: Buffer, seq: number): LoggedEvent | undefined {
  const time = frame.readDoubleLE(5);
  const data = frame.subarray(FRAME_HEADER_BYTES);
  if (frame[4] === KIND.output) return { type: "output", data, seq, time };
  const content = parseObject<SessionEvent>(data.toString());
  return content && { ...content, seq, time };
}
