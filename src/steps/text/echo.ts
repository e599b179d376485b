import type { OpenLine } from "../../pty/reader/output-reader.ts";
import type { Typed } from "../../state/command.ts";

/** What line editors put around the rows of a paste: a continuation prompt such as `...`, and a wrapping backslash. */
const ROW_DECORATION = /^\W{1,12}|\\$/g;

export interface Echo extends Typed {
  /** The cursor's line when the input was typed, and the text that stood there. */
  line: number;
  prompt: string;
  /** The part of `prompt` that is really output, and has not been returned to a caller yet. */
  kept: string;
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
    const text = echo.pasted ? squeeze(echo.text) : echo.text;
    this.#expected.push(earlier && !echo.answersPrompt ? { ...earlier, text: earlier.text + text } : { ...echo, text });
  }

  /** A line without its echo, or undefined if no input was typed on the line. Lines must come in order. */
  filter(line: OpenLine): string | undefined {
    // An echo that has not come by the time of the next input never will.
    while (this.#expected[1] && this.#expected[1].line <= line.number) this.#expected.shift();
    const echo = this.#expected[0];
    if (!echo || echo.line > line.number) return undefined;
    const onItsLine = echo.line === line.number && line.text.startsWith(echo.prompt);
    const rest = onItsLine ? line.text.slice(echo.prompt.length) : line.text;
    const kept = onItsLine ? echo.kept : "";
    if (isEcho(squeeze(rest), echo, line.ended)) {
      if (line.ended && !echo.pasted) this.#expected.shift();
      else this.#expected[0] = { ...echo, kept: "" };
      return kept;
    }
    const echoedFirst = onItsLine && echo.byKernel && rest.startsWith(echo.text);
    // Output can slip in between the typing and the kernel's echo.
    const mayStillCome = echo.byKernel && !echoedFirst && line.ended && line.number < echo.line + 2;
    if (!mayStillCome && !(echo.pasted && this.#expected[1])) this.#expected.shift();
    return onItsLine ? kept + rest.slice(echoedFirst ? echo.text.length : 0) + (line.ended ? "\n" : "") : undefined;
  }
}

function isEcho(shown: string, echo: Echo, ended: boolean): boolean {
  if (echo.pasted) return echo.text.includes(shown.replace(ROW_DECORATION, ""));
  return ended ? squeeze(echo.text) === shown : squeeze(echo.text).startsWith(shown);
}

/** Removes all whitespace, since line editors turn tabs into spaces, indent and pad. */
function squeeze(text: string): string {
  return text.replace(/\s+/g, "");
}
