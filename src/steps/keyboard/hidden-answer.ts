// Callers forget to say that an answer is a secret. So whatever is typed where it does not show counts as one, whichever
// verb types it, and is blanked out of later output.
import { TagentError } from "../../protocol/errors.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { MIN_REDACTED_BYTES } from "../../pty/redactor.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import type { StateOwner } from "../../state/owner.ts";
import type { PromptInput } from "../../state/state.ts";
import type { Surroundings } from "./surroundings.ts";

/** The most hidden input that is tracked, which is more than a private key. Of a longer line, the end is kept. */
const MAX_LENGTH = 16 * KIB;
/** A named key, a mouse report, a paste's bracket, a run of text, or one control character. */
const KEY = /\x1b(?:\[[0-?]*[ -/]*[@-~]|O?.)?|[^\x00-\x08\x0a-\x1f\x7f]+|./gsu;

/** Call this before a caller's keys are typed. `isHidden` says whether the prompt hides them. */
export function noteCallerKeys({ terminal, state }: Surroundings, keys: string, isHidden: boolean): void {
  const open = state.now.typing.hiddenAnswer;
  let hiddenAnswer: PromptInput | undefined;
  if (isHidden) {
    const frame = terminal.screen.frame();
    const earlier = open && isSamePrompt(open.frame, frame) ? open : undefined;
    const lines = edit(earlier?.text ?? "", keys).split("\n");
    requireRoom(state, lines);
    // A question that takes no Enter may be followed by one that looks the same, so these keys may be a whole answer too.
    state.change({ type: "secrets", add: edit("", keys).split("\n").filter(isBlankable) });
    for (const [index, text] of lines.entries())
      hiddenAnswer = blank(state, { frame, ...(index === 0 && earlier), text });
  }
  if (open || hiddenAnswer) state.change({ type: "typing", facts: { hiddenAnswer } });
}

/** Whether the cursor is still at the same prompt. A mask may have been added to its line, or a placeholder taken away. */
export function isSamePrompt(earlier: Frame, now: Frame): boolean {
  const letters = ({ lines, cursorLine }: Frame): string => (lines[cursorLine] ?? "").replace(/\P{L}/gu, "");
  return earlier.top + earlier.cursorLine === now.top + now.cursorLine && letters(earlier).startsWith(letters(now));
}

/** Throws if these lines would be too many secrets. A session never forgets one, so their number has a limit. */
export function requireRoom(state: StateOwner, lines: readonly string[]): void {
  if (new Set([...state.now.secrets, ...lines.filter(isBlankable)]).size <= LIMITS.secrets) return;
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

/**
 * Makes the text so far a secret, in place of the shorter text from before. An answer may come key by key, and the program
 * may not wait for an Enter. A secret that was there already is never taken away.
 */
export function blank(state: StateOwner, input: PromptInput): PromptInput {
  const text = input.text.replace(/\n+$/, "");
  const isKnown = text !== input.blanked && state.now.secrets.includes(text);
  const blanked = isBlankable(text) && !isKnown ? text : undefined;
  state.change({ type: "secrets", remove: input.blanked, add: blanked === undefined ? [] : [blanked] });
  return { ...input, blanked };
}
