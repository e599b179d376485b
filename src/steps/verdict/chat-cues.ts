import type { Frame } from "../../pty/screen/frame.ts";

// A chat interface, such as a coding agent's, keeps its message field open while it works, so that the user can type
// ahead. So neither the field nor the kernel tells work from waiting. The sign of work is the offer of a key that stops
// it.

/** The offer stands on its own in a status line, as in `Working (3s • esc to interrupt)`, and not inside a sentence. */
const STOP_OFFER =
  /(?:^|[(,·•|│]|\s\s)\s*(?:press )?(?:esc(?:ape)?|ctrl[+-]c)(?: again| twice)?(?: to)? (interrupt|cancel|stop|abort)(?=\s*(?:$|[),·•|│])|\s\s)/i;
const ELAPSED = /[\s(]\d+(?:\.\d)?s\b/;
/** A line that names work, as in `Waiting for startup · esc cancel`. A dialog would also name a confirming key. */
const NAMES_WORK = /^\W*\p{L}{2,}ing\b(?!.*\b(?:enter|return)\b)/iu;
/** How many of the last lines are searched for the status. It stands next to the field, above some lines of help. */
const STATUS_LINES = 10;

/** What a field begins with: a prompt sign, perhaps inside a box, or a bar down its side. */
const FIELD_SIGN = /^\s*(?:(?:│\s*)?[>›❯]|┃)(?=\s|$)/;
const LEAST_LINES_BELOW_FIELD = 2;

/**
 * - `timed`: beside a count of seconds, which keeps ticking for as long as the work goes on.
 * - `plain`: the key interrupts, or the line names the work. A bare offer to cancel is a dialog's, and does not count.
 */
export type StopOffer = "timed" | "plain";

/**
 * Finds the offer of a key that stops work. Any program may print such words, and an editor may show them. So they
 * count only beside a message field, or if the latest input went to one, since some interfaces hide the field while
 * they work.
 */
export function findStopOffer(frame: Frame, { isInChat = false } = {}): StopOffer | undefined {
  if (!isInChat && !findMessageField(frame)) return undefined;
  const status = frame.lines.filter((line) => /\p{L}/u.test(line)).slice(-STATUS_LINES);
  const offers = status.flatMap((line): StopOffer[] => {
    const verb = STOP_OFFER.exec(line)?.[1]?.toLowerCase();
    if (verb === undefined) return [];
    if (ELAPSED.test(line)) return ["timed"];
    return verb === "interrupt" || NAMES_WORK.test(line) ? ["plain"] : [];
  });
  return offers.at(-1);
}

export interface MessageField {
  /** The field's index in the frame's lines. */
  line: number;
  /** How the field's line begins. The messages above the field begin in the same way. */
  sign: string;
}

/** Finds a text field with a few lines of interface below it. A REPL's prompt has none below, and an editor many. */
export function findMessageField({ takesPastes, lines, cursorLine }: Frame): MessageField | undefined {
  // A program that draws a cursor of its own leaves the real one below the field.
  const line = lines.findLastIndex((text, index) => index <= cursorLine && FIELD_SIGN.test(text));
  const sign = FIELD_SIGN.exec(lines[line] ?? "")?.[0];
  const below = lines.slice(line + 1);
  const isInInterface = below.length >= LEAST_LINES_BELOW_FIELD && below.filter(Boolean).length <= STATUS_LINES;
  return takesPastes && sign !== undefined && isInInterface ? { line, sign } : undefined;
}

/**
 * Whether the field or a queue still shows what was `typed`. Text such as /x is ignored: an unknown command stays
 * there.
 */
export function holdsMessage({ beforeCursor, lines }: Frame, typed: string): boolean {
  const queue = lines.findLastIndex((line) => /^\W*queued\b/i.test(line));
  const texts = [beforeCursor.replace(FIELD_SIGN, ""), queue < 0 ? "" : (lines[queue + 1] ?? "")];
  return texts.some((text) => /^[^/]/.test(text.trim()) && typed.includes(text.trim()));
}
