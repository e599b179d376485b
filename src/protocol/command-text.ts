import { TagentError } from "./errors.ts";
import { LIMITS, MIB } from "./limits.ts";

/** Throws for text that no shell can be given. */
export function checkCommandText(command: string): void {
  if (command.includes("\0")) {
    throw new TagentError("invalid_argument", "A command cannot hold a NUL character", "Produce it with printf '\\0'.");
  }
  if (Buffer.byteLength(command) > LIMITS.textBytes) {
    throw new TagentError("too_large", `A command may have at most ${LIMITS.textBytes / MIB} MiB`, "Put it in a file.");
  }
}
