import type { Size } from "../protocol/terminal.ts";
import { plainText } from "../pty/reader/output-reader.ts";

/** The line at a shell's prompt: whether it has been drawn, what has been typed on it, and what the shell made of that. */
export interface PromptLine {
  readonly isDrawn: boolean;
  readonly hasTyped: boolean;
  readonly isInPaste: boolean;
  /** The shell has refused the last line, and its editor may still hold it. */
  readonly isRefused: boolean;
  /** Keys that came before the prompt may be on the line. */
  readonly hasTypeAhead: boolean;
  readonly keys: string;
  /** The output that drew the prompt, and the output since the first key. Each byte is one character. */
  readonly prompt: string;
  readonly echo: string;
  /** What the shell has said that it runs, or "" where it did not know. bash takes a paste one command at a time. */
  readonly accepted: readonly string[];
  /** How often the line editor has confirmed an empty line. */
  readonly clearCount: number;
  /** The terminal's count of inputs when the line was last known to be empty. Any later input may have landed on it. */
  readonly cleanAt: number | undefined;
}

/** What each new prompt starts with. */
export const EMPTY_LINE = {
  isDrawn: false,
  hasTyped: false,
  isInPaste: false,
  isRefused: false,
  hasTypeAhead: false,
  keys: "",
  prompt: "",
  echo: "",
  accepted: [],
} as const satisfies Partial<PromptLine>;

/** Whether nothing but text has been typed, so that the keys are the line. */
export function isPlain({ keys, hasTypeAhead }: PromptLine): boolean {
  return keys !== "" && !hasTypeAhead && !/[\x00-\x1f\x7f]/.test(keys);
}

/** The line as the shell has named it. Failing that, a guess: the plain keys, or what editing has left on the screen. */
export function textOf(line: PromptLine, size: Size): string {
  if (line.accepted.length > 0 && !line.accepted.includes("")) return line.accepted.join("\n").trim();
  return (isPlain(line) ? line.keys : shownText(line, size)).trim();
}

/**
 * The line as its echo shows it. The prompt is drawn too, since its length decides where the echo wraps. After a list
 * of completions, the shell draws both again.
 */
function shownText(line: PromptLine, size: Size): string {
  // A line editor may step from a full row to the next with a line feed of its own.
  const fullRows = new RegExp(`^((?:.{${size.cols}})+)\\n`, "gmu");
  const linesOf = (bytes: string): string[] =>
    plainText(Buffer.from(bytes, "latin1"), size).replace(fullRows, "$1").split("\n");
  const [prompt, lines] = [linesOf(line.prompt), linesOf(line.prompt + line.echo)];
  const head = prompt.at(-1)?.trimEnd() ?? "";
  const start = head === "" ? -1 : lines.findLastIndex((each) => each.startsWith(head));
  if (start < 0) return lines.slice(prompt.length - 1).join("\n");
  return lines.slice(start).join("\n").slice(head.length);
}
