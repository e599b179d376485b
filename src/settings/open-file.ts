// Opens files whose absence means something: a process has ended, or a record was never written. A process that is out
// of descriptors cannot open any file, and must not mistake that for absence. So one descriptor is kept in reserve, and
// freed when needed. If that is not enough, the caller gets an error.
import { closeSync, type OpenMode, openSync } from "node:fs";
import { attempt } from "../protocol/attempt.ts";
import { errnoOf, TagentError } from "../protocol/errors.ts";

let reserve: number | undefined;

/** The result of `action`, or undefined if the file that it opens is missing or forbidden. It must close the file. */
export function attemptToOpen<Result>(action: () => Result): Result | undefined {
  try {
    return attemptWithReserve(action);
  } finally {
    refillReserve();
  }
}

/** What `use` makes of the open file, or undefined if the file is missing or forbidden. */
export function withFile<Result>(path: string, flags: OpenMode, use: (fd: number) => Result): Result | undefined {
  const fd = attemptWithReserve(() => openSync(path, flags));
  try {
    return fd === undefined ? undefined : use(fd);
  } finally {
    if (fd !== undefined) closeSync(fd);
    refillReserve();
  }
}

export function outOfDescriptors(): TagentError {
  const hint = "Stop some sessions, or start that process with a higher `ulimit -n`.";
  return new TagentError("limit_reached", `tagent (pid ${process.pid}) is running out of file descriptors`, hint);
}

function attemptWithReserve<Result>(open: () => Result): Result | undefined {
  try {
    return open();
  } catch (error) {
    if (errnoOf(error) !== "EMFILE" && errnoOf(error) !== "ENFILE") return undefined;
    if (reserve === undefined) throw outOfDescriptors();
    closeSync(reserve);
    reserve = undefined;
    return attemptWithReserve(open);
  }
}

function refillReserve(): void {
  reserve ??= attempt(() => openSync("/dev/null", "r"));
}
