import { AnsiUp } from "ansi_up";

const TERMINATOR = String.raw`(?:\x07|\x1b\\)`;
const STYLE = String.raw`\[[\d;]{0,256}m`;
const LINK = String.raw`\]8;[ -:<-~]{0,256};[!-~]{1,512}${TERMINATOR}[ -~]{1,2048}\x1b\]8;;${TERMINATOR}`;
const OTHER = String.raw`[\]P_^][^\x07\x1b]{0,4096}${TERMINATOR}|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~]`;
/**
 * Any escape sequence; styles and links are captured, to be kept. The rest is removed, since ansi_up prints most of a
 * window title as text, and swallows all that follows some malformed sequences.
 */
const SEQUENCE = new RegExp(String.raw`(\x1b(?:${STYLE}|${LINK}))|\x1b(?:${OTHER})?`, "g");
const UNFINISHED = /\x1b(?:\[[ -?]{0,256}|[\]P_^][^\x07\x1b]{0,4096}\x1b?|[ -/]{0,4})$/;

/** Turns a stream of terminal output into escaped HTML. Each piece is whole, and styles carry over to the next. */
export class HtmlConverter {
  readonly #styles = new AnsiUp();
  #held = "";

  push(piece: string): string {
    const text = this.#held + piece;
    const end = UNFINISHED.exec(text)?.index ?? text.length;
    this.#held = text.slice(end);
    return this.#styles.ansi_to_html(text.slice(0, end).replace(SEQUENCE, "$1"));
  }
}
