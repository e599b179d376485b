import { shellQuote } from "../pty/shell-quote.ts";
import { type Dialect, dialectOf, fishQuote, SYNTAX } from "./dialects.ts";
import { script } from "./scripts.ts";

// An entered shell may be on another machine, so all that it gets has to travel through the terminal. Entering takes
// three exchanges:
//
// 1. The test, an `echo` that does nothing anywhere. Only a shell answers it, with its name.
// 2. The loader, which greets with the shell's pid, user and host, and then waits for a message.
// 3. A message that holds the hooks.
//
// Each command is a message too. It is typed right behind the trigger, so it costs one round trip.
//
// A message is a header and then lines of text, which `shell/receive.sh` reads:
//
//      #,<address>,<length of the text>,
//      #,echo\0040hi,
//
// If the link drops or someone interrupts, any part of it may reach some shell's prompt, and must do no harm there. So
// a whole line is a comment, every character that means something to a shell is escaped for `printf %b`, and the final
// comma keeps the rest of a line from being the name of a program.

/** Splits escaped text into short lines, since some terminals cut a line at 1,024 bytes. */
const LINE = /(?:\\\d{4}|.){1,180}/g;
/** An escape sequence; or the echo of a message's line, or of a part of one. */
const ECHO = /(\x1b[[(][\d;?<=>]*[ -/]*[@-~])|[ #]{0,2}[\w./\\,-]*(?:,\r?\n|$)/g;

export interface Greeting {
  pid: number;
  dialect: Dialect;
  /** A path by which the shell can write to its terminal. Empty if it has none. */
  tty: string;
  user: string;
  host: string;
}

/** The test, which a shell answers with its name. The quotes make the answer differ from the line's echo. */
export function testLine(address: string): string {
  return ` echo __tagent"_"${address} "[$0]";`;
}

/** The name of the shell that has answered the test. fish has no `$0`. */
export function findAnswer(output: string, address: string): string | undefined {
  const name = new RegExp(`__tagent_${address} \\[-?(.*)\\]\\r*\\n`).exec(output)?.[1];
  return name === "" ? "fish" : name?.split("/").at(-1);
}

/**
 * The loader for the shell of this name, or undefined if that shell cannot be hooked. `su` gives its own name to
 * whichever shell it starts.
 */
export function loaderLine(name: string, address: string): string | undefined {
  const dialect = name === "su" ? "sh" : dialectOf(name);
  const program = (script("greet.sh") + script("receive.sh")).trim().replaceAll("\n", ";");
  if (dialect === "fish") return ` /bin/sh -c ${fishQuote(program)} ${address} $fish_pid fish | source`;
  const findShell = String.raw`__tagent_sh=/bin/sh;\test -x /bin/sh||__tagent_sh=/proc/$$/exe`;
  const call = `$__tagent_sh -c ${shellQuote(program)} ${address} $$ \${BASH_VERSION+bash}\${ZSH_VERSION+zsh}`;
  return dialect && ` ${findShell};\\eval "$(${call})"`;
}

export function findGreeting(output: string, address: string): Greeting | undefined {
  const fields = new RegExp(`${address}<(\\d+),(\\w*),([\\w/]*),([^,\\p{C}]*),(\\P{C}*)>`, "u").exec(output);
  if (!fields) return undefined;
  const [, pid, dialect = "", tty = "", user = "", host = ""] = fields;
  return { pid: Number(pid), dialect: dialectOf(dialect) ?? "sh", tty, user, host };
}

/** What to type so that the shell whose receiver waits for `address` runs `text`. */
export function message(dialect: Dialect, address: string, text: string): string {
  const { group, lineEnd } = SYNTAX[dialect];
  const escaped = Buffer.from(group(text))
    .toString("latin1")
    .replace(/[^\w./-]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(4, "0")}`);
  return [`${address},${escaped.length}`, ...(escaped.match(LINE) ?? [])]
    .map((line) => ` #,${line},${lineEnd}`)
    .join("");
}

/** Removes messages from an echo. The terminal echoes whatever part of a message arrives while its echo is on. */
export function withoutMessages(echo: string): string {
  return echo.replace(ECHO, "$1");
}
