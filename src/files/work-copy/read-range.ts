import { closeSync, constants, openSync, readSync } from "node:fs";
import { MIB } from "../../protocol/limits.ts";
import { FileError } from "../file-error.ts";
import { shown } from "./paths.ts";

/** Exactly `size` bytes of a file. */
export function* readRange(path: string | Buffer, offset: number, size: number): Generator<Buffer> {
  if (size === 0) return;
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    for (let done = 0; done < size; ) {
      const chunk = Buffer.allocUnsafe(Math.min(size - done, MIB));
      const length = readSync(file, chunk, 0, chunk.length, offset + done);
      if (length === 0) throw new FileError("changed", `${shown(path.toString())} shrank while it was read`);
      done += length;
      yield chunk.subarray(0, length);
    }
  } finally {
    closeSync(file);
  }
}
