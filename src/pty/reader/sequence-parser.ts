const ESC = 0x1b;
/** Real parameters are far shorter. The rest of a longer list is passed over. */
const MAX_PARAMETER_LENGTH = 64;

export interface SequenceListener {
  /** Printable text, tabs included. */
  print(text: string): void;
  control(code: number): void;
  escape(final: string): void;
  /** The program chooses the character set of its text. */
  charset(name: string): void;
  /** A control sequence whose parameters are all numbers, with the first two of them. One that is missing is 0. */
  numeric(final: string, first: number, second: number): void;
  /** Any other control sequence. */
  csi(parameters: string, final: string): void;
}

type ParserState = "ground" | "escape" | "intermediate" | "csi" | "string";

/** Splits terminal output into text and control sequences, however it is cut into chunks. Styles are dropped. */
export class SequenceParser {
  #state: ParserState = "ground";
  #parameters = "";

  get isBetweenSequences(): boolean {
    return this.#state === "ground";
  }

  clone(): SequenceParser {
    const copy = new SequenceParser();
    copy.#state = this.#state;
    copy.#parameters = this.#parameters;
    return copy;
  }

  parse(text: string, listener: SequenceListener): void {
    for (let at = 0; at < text.length; at++) {
      if (this.#state === "ground") {
        const start = at;
        while (at < text.length && isPrintable(text.charCodeAt(at))) at++;
        if (at > start) listener.print(text.slice(start, at));
        if (at === text.length) return;
        const end = parseNumeric(text, at, listener);
        if (end !== undefined) {
          at = end;
          continue;
        }
      }
      if (!this.#step(text.charCodeAt(at), listener)) at--;
    }
  }

  /** Takes one character of a sequence. Returns false if `code` ended the sequence without being part of it. */
  #step(code: number, listener: SequenceListener): boolean {
    if (code === ESC) this.#state = "escape";
    else if (code === 0x18 || code === 0x1a) this.#state = "ground";
    else if (this.#state === "string") return this.#stepString(code);
    else if (code < 0x20 || (code >= 0x7f && code < 0xa0)) listener.control(code);
    else if (code >= 0xa0) {
      this.#state = "ground";
      return false;
    } else if (this.#state === "csi") this.#stepCsi(code, listener);
    else this.#stepEscape(code, listener);
    return true;
  }

  /** A line end also closes a title or link, so that an unterminated one cannot swallow all that follows. */
  #stepString(code: number): boolean {
    if (code === 0x07 || code === 0x9c || code === 0x0a) this.#state = "ground";
    return code !== 0x0a;
  }

  #stepCsi(code: number, listener: SequenceListener): void {
    const character = String.fromCharCode(code);
    if (code < 0x40) {
      if (this.#parameters.length < MAX_PARAMETER_LENGTH) this.#parameters += character;
      return;
    }
    this.#state = "ground";
    if (character === "m") return;
    if (/^[\d;]*$/.test(this.#parameters)) {
      const [first = 0, second = 0] = this.#parameters.split(";").map(Number);
      listener.numeric(character, first, second);
    } else listener.csi(this.#parameters, character);
  }

  #stepEscape(code: number, listener: SequenceListener): void {
    const character = String.fromCharCode(code);
    const direct = this.#state === "escape";
    const intermediate = this.#parameters;
    this.#parameters = code < 0x30 ? character : "";
    if (code < 0x30) this.#state = "intermediate";
    else if (direct && character === "[") this.#state = "csi";
    else if (direct && "]PX^_k".includes(character)) this.#state = "string";
    else {
      this.#state = "ground";
      if (direct) listener.escape(character);
      else if (intermediate === "(") listener.charset(character);
    }
  }
}

/** The fast path, for the usual sequence that has only numbers and arrives whole. Returns where the sequence ends. */
function parseNumeric(text: string, start: number, listener: SequenceListener): number | undefined {
  if (text.charCodeAt(start) !== ESC || text.charCodeAt(start + 1) !== 0x5b) return undefined;
  let first = 0;
  let second = 0;
  let separators = 0;
  const limit = Math.min(text.length, start + MAX_PARAMETER_LENGTH);
  for (let at = start + 2; at < limit; at++) {
    const code = text.charCodeAt(at);
    if (code >= 0x30 && code <= 0x39) {
      if (separators === 0) first = 10 * first + code - 0x30;
      else if (separators === 1) second = 10 * second + code - 0x30;
    } else if (code === 0x3b) separators++;
    else if (code < 0x40 || code > 0x7e) return undefined;
    else {
      if (code !== 0x6d) listener.numeric(text[at] as string, first, second);
      return at;
    }
  }
  return undefined;
}

function isPrintable(code: number): boolean {
  return code >= 0x20 ? code < 0x7f || code >= 0xa0 : code === 0x09;
}
