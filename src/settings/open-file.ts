// Opens files whose absence is an answer: a process has ended, or a record was never written. A process that is out of
// descriptors cannot open any file, and must not take that for the same answer. So one descriptor is kept in reserve and
// lent out for the moment. If that is not enough, the caller gets an error.
import { closeSync, type OpenMode, openSync } from "node:fs";
import { attempt } from "../protocol/attempt.ts";
import { errnoOf, TagentError } from "../protocol/errors.ts";

let reserve: number | undefined;

/** What `action` returns, or undefined if what it opens is missing or forbidden. It must close that again. */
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
