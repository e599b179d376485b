// A session's checkpoint is all that an heir needs beside the log. It is written several times in each step, and the
// process may be killed in the middle of a write. Renaming a new file each time would be too slow. So a new state goes
// where it does not touch the last one, and only then does the header point to it:
//
//   offset of the state (u32), its length (u32), whether output is being held (u8), then the states
import { closeSync, openSync, readFileSync, rmSync, writeSync } from "node:fs";
import { serialize } from "node:v8";
import { attempt } from "../../protocol/attempt.ts";
import { seal, unseal } from "./sealing.ts";

const HEADER_BYTES = 9;

export interface Saved<State> {
  state: State;
  /** The server died while it held output that it had not logged. */
  wasHolding: boolean;
}

export function readCheckpoint<State>(path: string, key: Buffer): Saved<State> | undefined {
  return attempt(() => {
    const file = readFileSync(path);
    const [offset, length] = [file.readUInt32LE(0), file.readUInt32LE(4)];
    const state = unseal<State>(key, file.subarray(offset, offset + length));
    return state && { state, wasHolding: file[8] === 1 };
  });
}

interface Target {
  path: string;
  fd: number;
  key: Buffer;
  state(): object;
}

/** It does nothing until `begin`. */
export class Checkpoint {
  readonly #header = Buffer.alloc(HEADER_BYTES);
  #target: Target | undefined;
  #saved: Buffer | undefined;
  #isStale = false;

  begin(path: string, key: Buffer, state: () => object): void {
    // An inherited checkpoint stays valid until the first new one is whole.
    attempt(() => readFileSync(path).copy(this.#header, 0, 0, HEADER_BYTES - 1));
    const fd = attempt(() => openSync(path, "r+")) ?? attempt(() => openSync(path, "w", 0o600));
    if (fd !== undefined) this.#target = { path, fd, key, state };
    this.save();
  }

  /** The session is over. */
  end(): void {
    const target = this.#target;
    this.#target = undefined;
    if (!target) return;
    closeSync(target.fd);
    attempt(() => rmSync(target.path));
  }

  /** Output has changed the state. It is saved once the rest of that output has been dealt with. */
  noteChange(): void {
    this.#isStale = true;
  }

  noteHolding(isHolding: boolean): void {
    if (this.#isStale) this.save();
    if (this.#header[8] === Number(isHolding)) return;
    this.#header[8] = Number(isHolding);
    this.#write(this.#header, 0);
  }

  save(): void {
    this.#isStale = false;
    if (!this.#target) return;
    const serialized = serialize(this.#target.state());
    if (this.#saved?.equals(serialized)) return;
    this.#saved = serialized;
    const sealed = seal(this.#target.key, serialized);
    const [lastOffset, lastLength] = [this.#header.readUInt32LE(0), this.#header.readUInt32LE(4)];
    const fitsBefore = lastLength === 0 || HEADER_BYTES + sealed.length <= lastOffset;
    const offset = fitsBefore ? HEADER_BYTES : lastOffset + lastLength;
    this.#write(sealed, offset);
    this.#header.writeUInt32LE(offset, 0);
    this.#header.writeUInt32LE(sealed.length, 4);
    this.#write(this.#header, 0);
  }

  /** On a full disk the header comes to point at a broken state. The session goes on, but an heir would find it lost. */
  #write(bytes: Buffer, offset: number): void {
    const fd = this.#target?.fd;
    if (fd === undefined || attempt(() => writeSync(fd, bytes, 0, bytes.length, offset)) === bytes.length) return;
    this.#saved = undefined;
  }
}
