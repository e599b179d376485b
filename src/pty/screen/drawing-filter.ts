import { isOverlong } from "./emulator.ts";

/** A control sequence, a string such as a title, or a plain escape: each as far as it goes. */
const SEQUENCE = /\x1b(?:\[[ -?]*[@-~]?|[\]PX^_][^\x07\x18\x1a\x1b]*\x07?|[ -/]*[0-~]?)/g;
const UNFINISHED = /^\x1b(?:\[[ -?]*|([\]PX^_])[^\x07]*|[ -/]*)$/;
/** The sequences that are known to draw or to set a mode. Any other may be a query. */
const DRAWS = /^\x1b(?:\[[\d;:]*(?:[@A-MPSTXZ`abd-hlmrsu]| q|!p)|\[\?[\d;]*[hlJK]|[78=>DEHMcno]|[()*+#][0-~])$/;
/** With one of these modes on, a terminal reports its focus, its colour scheme or its size unasked. */
const REPORTING_MODES = /(?<=[?;])0*(?:1004|2031|2048)(?=[;h])/g;
const EIGHT_BIT_CONTROL = /[\x80-\x9f]/g;
const ENQUIRY = "\x05";
/** How much of an unfinished sequence is held for the next chunk. Real sequences are far shorter. */
const MAX_HELD_LENGTH = 256;

/**
 * Lets through only what draws, in whole sequences. A terminal that is given the result has no query to answer, and its
 * title and clipboard cannot be changed.
 */
export class DrawingFilter {
  #held = "";

  push(chunk: string): string {
    const text = this.#held + chunk.replace(EIGHT_BIT_CONTROL, toEscape).replaceAll(ENQUIRY, "");
    this.#held = "";
    return text.replace(SEQUENCE, (sequence: string, at: number) => {
      if (DRAWS.test(sequence)) return harmless(sequence);
      const unfinished = at + sequence.length === text.length && UNFINISHED.exec(sequence);
      if (unfinished) this.#held = sequence.slice(0, unfinished[1] ? 2 : MAX_HELD_LENGTH);
      return "";
    });
  }
}

function harmless(sequence: string): string {
  if (sequence[2] === "?") return sequence.replace(REPORTING_MODES, "0");
  return isOverlong(sequence.slice(-1), Number.parseInt(sequence.slice(2), 10)) ? "" : sequence;
}

function toEscape(control: string): string {
  return `\x1b${String.fromCharCode(control.charCodeAt(0) - 0x40)}`;
}
