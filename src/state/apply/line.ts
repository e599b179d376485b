// How keys, output and marks change the line at the shell's prompt.
import { KIB, LIMITS } from "../../protocol/limits.ts";
import type { PromptLine } from "../prompt-line.ts";
import { update } from "./update.ts";

/** Enough for the echo of any line that a person types. */
const MAX_ECHO_BYTES = 16 * KIB;
/** The hooks cut a line here, so that it fits into a mark. */
const MAX_MARKED_LENGTH = 8000;

/** Puts the keys of `text` on the line, up to its first Enter, and returns them. A line end inside a paste is no Enter. */
export function typeUntilEnter(line: PromptLine, text: string): string {
  let keys = text;
  for (const { 0: key, index } of text.matchAll(/\x1b\[20[01]~|[\r\n]/g)) {
    if (key.length > 1) update(line, { isInPaste: key.endsWith("0~") });
    else if (!line.isInPaste) {
      keys = text.slice(0, index);
      break;
    }
  }
  if (!line.hasTyped && !line.hasTypeAhead) takeEchoForPrompt(line);
  update(line, { hasTyped: true, keys: line.keys.length < MAX_ECHO_BYTES ? line.keys + keys : line.keys });
  return keys;
}

export function addEcho(line: PromptLine, data: Buffer): void {
  update(line, { echo: line.echo + data.toString("latin1", 0, MAX_ECHO_BYTES - line.echo.length) });
}

/** The output so far has drawn the prompt, and the line begins behind it. */
export function takeEchoForPrompt(line: PromptLine): void {
  update(line, { prompt: line.echo || line.prompt, keys: "", echo: "" });
}

/** The shell starts to run a typed line. `text` is empty if the shell does not know the line. */
export function addAccepted(line: PromptLine, text: string): void {
  if (line.accepted.join("").length > LIMITS.recordedCommandLength) return;
  update(line, { accepted: [...line.accepted, text.length >= MAX_MARKED_LENGTH ? `${text}…` : text] });
}
