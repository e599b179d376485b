// How a copy tells what became of it: what it left out, or why it failed.
import { TagentError } from "../../protocol/errors.ts";
import { FileError } from "../file-error.ts";

const SHOWN_LINES = 3;

export const LEFT_OUT_REASONS = ["socket", "device", "vanished", "changed", "outside"] as const;

export interface LeftOut {
  /** The entry's path, beginning with the source's own name. */
  path: string;
  /**
   * `vanished`: deleted during the copy. `changed`: it was copied, but without all that was written to it meanwhile.
   * `outside`: the archive holds it beside the one entry that was asked for.
   */
  reason: (typeof LEFT_OUT_REASONS)[number];
}

export interface CopyResult {
  ok: true;
  left_out: LeftOut[];
}

/** Adds to a `FileError` which copy failed. Control characters are replaced, since a container may supply the text. */
export function copyFailure(what: string, error: unknown): unknown {
  if (!(error instanceof FileError)) return error;
  const lines = error.message.split("\n");
  const more = lines.length > SHOWN_LINES ? [`and ${lines.length - SHOWN_LINES} more`] : [];
  const reason = [...lines.slice(0, SHOWN_LINES), ...more].join("; ").replace(/\p{Cc}/gu, "?");
  return new TagentError(error.code, `Cannot copy ${what}: ${reason}`, error.hint);
}
