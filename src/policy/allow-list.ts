import { type ProgramCall, textOf } from "./call.ts";
import { readScript } from "./read-script.ts";
import { type Objection, quote, refuse } from "./rules.ts";

export function checkAllowList(command: string, allowed: readonly string[]): Objection | undefined {
  if (allowed.length === 0) return undefined;
  // A guess at a variable's value may refuse a command, but must never admit one.
  const script = readScript(command, { guesses: false });
  if (script.syntaxError) {
    return refuse("allow-list", `The allow list needs valid bash, and this is not: ${quote(script.syntaxError)}.`);
  }
  const entries = allowed.map((entry) => entry.trim().toLowerCase().split(/\s+/));
  const stranger = script.calls.find((call) => call.words.length > 0 && !entries.some((entry) => begins(call, entry)));
  if (!stranger) return undefined;
  const fault = stranger.words[0]?.computed ? "has a name that is only known at run time" : "is not on the allow list";
  return refuse("allow-list", `${quote(textOf(stranger.words))} ${fault}. Allowed: ${quote(allowed.join(", "))}.`);
}

/** Whether a call begins with an entry's words. Names are compared as written, because `./ls` may be any program. */
function begins({ words }: ProgramCall, entry: readonly string[]): boolean {
  return entry.every((text, index) => words[index]?.computed === false && words[index].text.toLowerCase() === text);
}
