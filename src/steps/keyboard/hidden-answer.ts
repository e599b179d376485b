// Callers forget to say that an answer is a secret. So whatever is typed where it does not show counts as one, whichever
// verb types it, and is blanked out of later output.
import { TagentError } from "../../protocol/errors.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { MIN_REDACTED_BYTES } from "../../pty/redactor.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import type { Terminal } from "../../pty/terminal.ts";

/** More than a private key. Of a longer line, only the end is followed. */
const MAX_LENGTH = 16 * KIB;
/** A named key, a mouse report, a paste's bracket, a run of text, or one control character. */
const KEY = /\x1b(?:\[[0-?]*[ -/]*[@-~]|O?.)?|[^\x00-\x08\x0a-\x1f\x7f]+|./gsu;

/** An answer that may come key by key. The text so far is the secret, since a program may not wait for an Enter. */
export interface GrowingSecret {
  text: string;
  /** What is blanked out for it. */
  blanked?: string;
}

/** What callers have typed at the present hidden prompt. */
export class HiddenAnswer {
  /** `frame` is the screen before its first key. */
  #open: (GrowingSecret & { frame: Frame }) | undefined;

  /** Comes before the keys are typed. */
  note(terminal: Terminal, keys: string, isHidden: boolean): void {
    if (!isHidden) {
      this.#open = undefined;
      return;
    }
    const frame = terminal.screen.frame();
    const earlier = this.#open && isSamePrompt(this.#open.frame, frame) ? this.#open : undefined;
    const lines = edit(earlier?.text ?? "", keys).split("\n");
    requireRoom(terminal, lines);
    // A question that takes no Enter may be followed by one that looks the same, so these keys may be a whole answer too.
    for (const piece of edit("", keys).split("\n").filter(isBlankable)) terminal.redact(piece);
    for (const [index, text] of lines.entries()) {
      this.#open = { frame, ...(index === 0 && earlier), text };
      blank(terminal, this.#open);
    }
  }
}

/** A mask may have been added to the line, or a placeholder taken away. */
export function isSamePrompt(earlier: Frame, now: Frame): boolean {
  const letters = ({ lines, cursorLine }: Frame): string => (lines[cursorLine] ?? "").replace(/\P{L}/gu, "");
  return earlier.top + earlier.cursorLine === now.top + now.cursorLine && letters(earlier).startsWith(letters(now));
}

/** No secret is ever forgotten, so their number has a limit. */
export function requireRoom({ secrets }: Terminal, lines: readonly string[]): void {
  if (new Set([...secrets, ...lines.filter(isBlankable)]).size <= LIMITS.secrets) return;
  const message = `A session can blank out at most ${LIMITS.secrets} lines of hidden input, so this was not typed`;
  throw new TagentError("limit_reached", message, "Start another session, or pass long text in a file.");
}

/** The text after these keys, as the kernel's line editor would have it. */
export function edit(text: string, keys: string): string {
  let edited = text;
  for (const [key] of keys.slice(0, MAX_LENGTH).matchAll(KEY)) {
    if (key === "\r" || key === "\n" || key === "\x04") edited += "\n";
    else if (key === "\x7f" || key === "\b") edited = edited.replace(/.$/u, "");
    else if (key === "\x17") edited = edited.replace(/[^ \n]* *$/, "");
    else if (/^[\x03\x15\x1a\x1c]/.test(key)) edited = edited.slice(0, edited.lastIndexOf("\n") + 1);
    else if (key >= " " || key[0] === "\t") edited += key;
  }
  return edited.slice(-MAX_LENGTH);
}

export function isBlankable(text: string): boolean {
  return Buffer.byteLength(text.trimEnd()) >= MIN_REDACTED_BYTES;
}

/** Replaces what was blanked for the answer's earlier keys. An earlier secret with the same text stays. */
export function blank(terminal: Terminal, answer: GrowingSecret): void {
  const secret = answer.text.replace(/\n+$/, "");
  if (answer.blanked !== undefined) terminal.unredact(answer.blanked);
  answer.blanked = isBlankable(secret) && !terminal.secrets.includes(secret) ? secret : undefined;
  if (answer.blanked !== undefined) terminal.redact(secret);
}
