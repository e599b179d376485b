import { type ErrorCode, TagentError } from "../protocol/errors.ts";

const KINDS = {
  not_found: ["not_found", "Check the path, or list its directory."],
  not_a_file: ["file_failed", "Name a regular file, not a directory, pipe, socket or device."],
  not_a_directory: ["file_failed", "Name a directory."],
  parent_not_found: ["file_failed", "Create the directory first."],
  exists: ["already_exists", "Delete it first, or choose another name."],
  permission_denied: ["forbidden", "Check its owner and mode, and those of the directories above it."],
  hidden: ["forbidden", "Use a path of your own."],
  binary: ["unsupported_file", "Download it, or inspect it with a command."],
  unsupported_encoding: ["unsupported_file", "Convert the file to UTF-8, for example with iconv."],
  target_not_found: ["invalid_argument", "Read the file again and copy the target exactly. Nothing was changed."],
  ambiguous_target: ["invalid_argument", "Lengthen the target, give a range of lines, or allow multiple."],
  too_large: ["too_large", "Ask for less at a time, or use a command."],
  too_slow: ["too_large", "Try smaller files, or use a command."],
  invalid: ["invalid_argument", "Correct it and try again."],
  changed: ["file_failed", "Try again when nothing is rewriting it."],
  no_space: ["storage_failed", "Free some space and try again."],
  system: ["file_failed", "Remove the cause that the message names and try again."],
} as const satisfies Record<string, readonly [ErrorCode, hint: string]>;

export type FileErrorKind = keyof typeof KINDS;

/** A failed file operation. `kind` is finer than `code`, for APIs that have statuses and texts of their own. */
export class FileError extends TagentError {
  readonly kind: FileErrorKind;

  constructor(kind: FileErrorKind, message: string) {
    super(KINDS[kind][0], message, KINDS[kind][1]);
    this.kind = kind;
  }
}

/** `strerror` in the C locale, as glibc, musl and macOS word it. */
const REASONS: readonly [RegExp, FileErrorKind][] = [
  [/(Permission denied|Operation not permitted)$/, "permission_denied"],
  [/No such file or directory$/, "not_found"],
  [/(No space left on device|uota exceeded)$/, "no_space"],
];

/** Turns a program's error message into a `FileError`. */
export function systemError(complaint: string): FileError {
  const message = complaint.trim();
  return new FileError(REASONS.find(([reason]) => reason.test(message))?.[1] ?? "system", message);
}

export function checkLimit(what: string, amount: number, limit: number): void {
  if (amount > limit) throw new FileError("too_large", `${what} is over the limit of ${limit}`);
}
