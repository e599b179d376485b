import type { OpenLine } from "../../pty/reader/output-reader.ts";

/** A continuation prompt, such as `... `, is no longer than this. */
const MAX_CONTINUATION_PROMPT = 16;

/** Input that may come back as an echo. */
export interface Typed {
  /** What the echo would look like. Several lines only for a paste. */
  text: string;
  /** The kernel echoes it, so it comes for certain. Otherwise it is up to the program. */
  byKernel: boolean;
  /** The program was waiting, so what stood on the cursor's line was its prompt. */
  answersPrompt: boolean;
}

export interface Echo extends Typed {
  /** The cursor's line when it was typed, and what stood there. */
  line: number;
  prompt: string;
  /** The part of `prompt` that is really output and has not been told yet. */
  kept: string;
  /** It follows on from the line before, behind a prompt that is not known. */
  continued?: boolean;
}

/** Takes the echo of input out of output. In doubt it leaves text in: a stray echo is better than lost output. */
export class EchoFilter {
  #expected: Echo[] = [];

  get isEmpty(): boolean {
    return this.#expected.length === 0;
  }

  clone(): EchoFilter {
    const copy = new EchoFilter();
    copy.#expected = [...this.#expected];
    return copy;
  }

  add(echo: Echo): void {
    const earlier = this.#expected.at(-1)?.line === echo.line ? this.#expected.pop() : undefined;
    const joined = earlier && !echo.answersPrompt ? { ...earlier, text: earlier.text + echo.text } : echo;
    const [first = "", ...more] = joined.text.split("\n");
    this.#expected.push({ ...joined, text: first });
    for (const text of more) this.#expected.push({ ...joined, text, prompt: "", kept: "", continued: true });
  }

  /** What is left of a line on which input was typed; undefined for any other line. Lines must come in order. */
  filter(line: OpenLine): string | undefined {
    // An echo that has not come by the time of the next input never will.
    while (this.#expected[1] && !this.#expected[1].continued && this.#expected[1].line <= line.number)
      this.#expected.shift();
    const echo = this.#expected[0];
    if (!echo || echo.line > line.number) return undefined;
    const onItsLine = !echo.continued && echo.line === line.number && line.text.startsWith(echo.prompt);
    const rest = onItsLine ? line.text.slice(echo.prompt.length) : line.text;
    const kept = onItsLine ? echo.kept : "";
    const toCome = remainderAfter(rest, echo, line.ended);
    if (toCome !== undefined) {
      if (!line.ended) this.#expected[0] = { ...echo, kept: "" };
      else if (toCome === "") this.#expected.shift();
      else this.#expected[0] = { ...echo, text: toCome, continued: true };
      return kept;
    }
    const echoedFirst = onItsLine && echo.byKernel && rest.startsWith(echo.text);
    // Output can slip in between the typing and the kernel's echo.
    const mayStillCome = echo.byKernel && !echoedFirst && line.ended && line.number < echo.line + 2;
    if (!mayStillCome) this.#expected.shift();
    return onItsLine ? kept + rest.slice(echoedFirst ? echo.text.length : 0) + (line.ended ? "\n" : "") : undefined;
  }
}

/** If `shown` is nothing but the echo or its beginning: the part of the echo that is still to come. */
function remainderAfter(shown: string, echo: Echo, ended: boolean): string | undefined {
  const expected = squeeze(echo.text);
  const offsets = echo.continued ? MAX_CONTINUATION_PROMPT : 0;
  for (let offset = 0; offset <= Math.min(offsets, shown.length); offset++) {
    const text = squeeze(shown.slice(offset));
    if (text === expected) return "";
    if (text === "" && offset > 0) break;
    if (!ended && expected.startsWith(text)) return expected.slice(text.length);
    // Python's REPL wraps a long line itself, with a backslash.
    if (text.length > 1 && text.endsWith("\\") && expected.startsWith(text.slice(0, -1)))
      return expected.slice(text.length - 1);
  }
  return undefined;
}

/** Line editors turn tabs into spaces, indent and pad. */
function squeeze(text: string): string {
  return text.replace(/\s+/g, "");
}
