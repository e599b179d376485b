import { basename } from "node:path";
import { shellQuote } from "../pty/shell-quote.ts";

/** A family of shells that share one file of hooks, `shell/hooks.<dialect>`. */
export type Dialect = "bash" | "zsh" | "fish" | "sh";

/** The dialect of each executable, by its name without a version or `-static`. */
const PROGRAMS = new Map<string, Dialect>([
  ["bash", "bash"],
  ["zsh", "zsh"],
  ["fish", "fish"],
  ["dash", "sh"],
  ["ash", "sh"],
  ["sh", "sh"],
]);

interface Syntax {
  /**
   * The line that runs the staged command. The leading space keeps it out of most histories, and the
   * backslashes keep aliases and spelling correction out.
   */
  trigger: string;
  assign(name: string, value: string): string;
  /** Exports a variable, and gives it `value` unless it is already set. The name and the value must be plain words. */
  provide(name: string, value: string): string;
  load(path: string): string;
  /** Runs `script` whatever syntax the user has chosen. It may turn aliases off for its later commands. */
  evaluate(script: string): string;
  /** Makes one command of `script`, so that no part of it runs unless all has arrived. */
  group(script: string): string;
  /** What to type so that a program that the line editor is about to start reads a line feed. */
  lineEnd: string;
}

const POSIX = {
  assign: (name: string, value: string): string => `${name}=${shellQuote(value)}`,
  provide: (name: string, value: string): string => `\\export ${name}="\${${name}-${value}}"`,
  load: (path: string): string => `\\. ${shellQuote(path)}`,
  evaluate: (script: string): string => `\\eval ${shellQuote(script)}`,
  group: (script: string): string => `{ ${script}\n}`,
  lineEnd: "\n",
};

export const SYNTAX: Record<Dialect, Syntax> = {
  bash: { ...POSIX, trigger: String.raw` \builtin eval "$__tagent"&&\:` },
  zsh: {
    ...POSIX,
    // `shell/top-level.zsh` explains the empty loop.
    trigger: String.raw` __tagent_open&&\:;for _ in $~__tagent;{ ;};__tagent_pass&&\:`,
    evaluate: (script) =>
      `__tagent_hook() { \\builtin emulate -L zsh -o no_aliases; \\builtin eval ${shellQuote(script)}; }; __tagent_hook`,
    // zsh's line editor has the terminal swap carriage return and line feed.
    lineEnd: "\r",
  },
  sh: { ...POSIX, trigger: String.raw` \eval "$__tagent";__tagent_pass&&\:` },
  fish: {
    trigger: " __tagent_run;eval $__tagent_command",
    assign: (name, value) => `set -g ${name} ${fishQuote(value)}`,
    provide: (name, value) => `set -q ${name}; or set -gx ${name} ${value}`,
    load: (path) => `source ${fishQuote(path)}`,
    evaluate: (script) => script,
    group: (script) => `begin\n${script}\nend`,
    lineEnd: "\n",
  },
};

/** The arguments that leave a shell interactive. With any other it may run a script, so it counts as no shell. */
const INTERACTIVE_ARGUMENT = /^(-[il]+|--(login|interactive|posix|norc|noprofile|no-rcs|no-config|private)|-f|-N)$/;

export function dialectOf(program: string): Dialect | undefined {
  return PROGRAMS.get(basename(program).replace(/(?:-?[\d.]+|-static)$/, ""));
}

export function isInteractiveShell([program = "", ...args]: readonly string[]): boolean {
  return dialectOf(program) !== undefined && args.every((argument) => INTERACTIVE_ARGUMENT.test(argument));
}

export function fishQuote(text: string): string {
  return `'${text.replace(/[\\']/g, "\\$&")}'`;
}
