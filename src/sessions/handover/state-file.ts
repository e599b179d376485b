// Keeps a session's state for the next sidecar. The state is written several times in each step, and the process may be
// killed in the middle of a write. Renaming a new file each time would be too slow. So a new state goes where it does not
// touch the last one, and only then does the header point to it:
//
//   offset of the state (u32), its length (u32), whether output is being held (u8), then the states
import { closeSync, constants, fstatSync, openSync, readFileSync, readSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { serialize } from "node:v8";
import { attempt } from "../../protocol/attempt.ts";
import { KIB } from "../../protocol/limits.ts";
import { cannotWrite } from "../../settings/record-file.ts";
import type { StateSink } from "../../state/owner.ts";
import type { SessionState } from "../../state/state.ts";
import { seal, unseal } from "./sealing.ts";

const FILE = "state";
const HEADER_BYTES = 9;
/** A new file is filled with this, so that a usual state can still be saved when the disk is full. */
const RESERVE = Buffer.alloc(64 * KIB);

export interface SavedState {
  state: SessionState;
  /** The sidecar died while it held output that it had not logged. */
  wasHolding: boolean;
}

export function readStateFile(directory: string, key: Buffer): SavedState | undefined {
  return attempt(() => {
    const file = readFileSync(join(directory, FILE));
    const [offset, length] = [file.readUInt32LE(0), file.readUInt32LE(4)];
    const state = unseal<SessionState>(key, file.subarray(offset, offset + length));
    return state && { state, wasHolding: file[8] === 1 };
  });
}

/** One session's state file. A write never throws: on a full disk the session goes on, but a crash would lose it. */
export class StateFile implements StateSink {
  readonly #directory: string;
  readonly #key: Buffer;
  readonly #header = Buffer.alloc(HEADER_BYTES);
  #fd: number | undefined;
  /** The state that the header points to. Undefined after a failure. */
  #written: Buffer | undefined;
  #failure: unknown;

  constructor(directory: string, key: Buffer, isHolding: boolean) {
    this.#directory = directory;
    this.#key = key;
    try {
      this.#fd = openSync(join(directory, FILE), constants.O_RDWR | constants.O_CREAT, 0o600);
      // The last sidecar's state stays valid until the first new one is whole.
      if (readSync(this.#fd, this.#header, 0, HEADER_BYTES, 0) === 0) this.#writeAt(RESERVE, 0);
    } catch (error) {
      this.#failure = error;
    }
    this.#header[8] = Number(isHolding);
  }

  /** Whether the next sidecar would find the latest state. */
  get isWhole(): boolean {
    return this.#fd !== undefined && this.#written !== undefined && fstatSync(this.#fd).nlink > 0;
  }

  requireWhole(): void {
    if (!this.isWhole) throw cannotWrite(this.#directory, this.#failure);
  }

  write(state: SessionState): void {
    const serialized = serialize(state);
    if (this.#written?.equals(serialized)) return;
    const sealed = seal(this.#key, serialized);
    const [lastOffset, lastLength] = [this.#header.readUInt32LE(0), this.#header.readUInt32LE(4)];
    const fitsBefore = lastLength === 0 || HEADER_BYTES + sealed.length <= lastOffset;
    // With no room for two states, the last one is given up. An outdated state may lack a secret or a call, so none is safer.
    const isStored =
      this.#store(sealed, fitsBefore ? HEADER_BYTES : lastOffset + lastLength) ||
      (this.#pointTo(HEADER_BYTES, 0) && this.#store(sealed, HEADER_BYTES));
    this.#written = isStored ? serialized : undefined;
  }

  setHolding(isHolding: boolean): void {
    if (this.#header[8] === Number(isHolding)) return;
    this.#header[8] = Number(isHolding);
    this.#writeAt(this.#header, 0);
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  remove(): void {
    this.close();
    attempt(() => rmSync(join(this.#directory, FILE)));
  }

  #store(sealed: Buffer, offset: number): boolean {
    return this.#writeAt(sealed, offset) && this.#pointTo(offset, sealed.length);
  }

  #pointTo(offset: number, length: number): boolean {
    this.#header.writeUInt32LE(offset, 0);
    this.#header.writeUInt32LE(length, 4);
    return this.#writeAt(this.#header, 0);
  }

  #writeAt(bytes: Buffer, offset: number): boolean {
    if (this.#fd === undefined) return false;
    try {
      for (let done = 0; done < bytes.length; ) done += writeSync(this.#fd, bytes, done, undefined, offset + done);
      return true;
    } catch (error) {
      this.#failure = error;
      return false;
    }
  }
}
