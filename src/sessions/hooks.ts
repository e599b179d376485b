import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { shellQuote } from "../pty/shell-quote.ts";
import type { Environment } from "../runtime/runtime.ts";
import type { System } from "../runtime/system.ts";
import { packagePath } from "../settings/package.ts";

export type Dialect = "bash" | "zsh" | "fish" | "sh";
type Startup = "rc" | "login" | "none";

/**
 * The line that runs the command that has been handed over. The leading space keeps it out of most histories, and the
 * backslashes keep aliases and spelling correction out.
 */
const TRIGGERS: Record<Dialect, string> = {
  bash: ' \\builtin eval "$__tagent"&&\\:',
  zsh: ' \\builtin \\eval "$__tagent";__tagent_pass&&\\:',
  fish: " __tagent_run;eval $__tagent_command",
  sh: ' \\eval "$__tagent";__tagent_pass&&\\:',
};
/** The keys that the hooks bind in a shell's line editor: Ctrl+^ and a digit, which nothing else uses. */
export const KEYS = { run: "\x1e1", clear: "\x1e2" };
/**
 * Marks count only if their numbers rise. A startup file may start another shell, which is then hooked first, and
 * counts from zero. The first shell starts this high so that its marks still count when that one has ended.
 */
const FIRST_SHELL_COUNT = 1_000_000_000;
/** With any other argument, a shell may be running a script, and is treated as an ordinary program. */
const INTERACTIVE_ARGUMENT = /^(-[il]+|--(login|interactive|norc|noprofile|no-rcs|no-config|private)|-f|-N)$/;

export interface Invocation {
  argv: readonly string[];
  env: Environment;
}

export function dialectOf(program: string): Dialect | undefined {
  const name = /^(bash|zsh|fish|dash|ash|sh)(?:-?[\d.]+|-static)?$/.exec(basename(program))?.[1];
  return name === "bash" || name === "zsh" || name === "fish" ? name : name ? "sh" : undefined;
}

export function isInteractiveShell([program = "", ...args]: readonly string[]): boolean {
  return dialectOf(program) !== undefined && args.every((argument) => INTERACTIVE_ARGUMENT.test(argument));
}

/** Gets the hooks of `shell/` into one session's shell, and hands it commands. No file of the user's is touched. */
export class Hooks {
  readonly #system: System;
  readonly #directory: string;
  readonly #nonce: string;
  /** Of the shell that was started, or that has since been hooked in its place. */
  dialect: Dialect;

  private constructor(dialect: Dialect, system: System, directory: string, nonce: string) {
    this.dialect = dialect;
    this.#system = system;
    this.#directory = directory;
    this.#nonce = nonce;
  }

  /** Undefined unless `argv` starts an interactive shell that can be hooked. */
  static for(argv: readonly string[], system: System, directory: string, nonce: string): Hooks | undefined {
    const dialect = dialectOf(argv[0] ?? "");
    return dialect && isInteractiveShell(argv) ? new Hooks(dialect, system, directory, nonce) : undefined;
  }

  get trigger(): string {
    return TRIGGERS[this.dialect];
  }

  /** Writes the hooks, and says how to start the shell so that it loads them. `inherited` is what it would get. */
  async inject({ argv: [program = "", ...args], env }: Invocation, inherited: Environment): Promise<Invocation> {
    const has = (pattern: RegExp): boolean => args.some((argument) => pattern.test(argument));
    const { ZDOTDIR, ENV } = { ...inherited, ...env };
    switch (this.dialect) {
      case "bash": {
        const login = has(/^-i*l|--login/);
        const startup = has(login ? /--noprofile/ : /--norc/) ? "none" : login ? "login" : "rc";
        return { argv: [program, "--rcfile", await this.#write("hooks", startup)], env };
      }
      case "zsh":
        await this.#write(".zshenv", has(/^-f|--no-rcs/) ? "none" : "rc", { zdotdir: ZDOTDIR });
        return {
          argv: [program, ...args.filter((argument) => !/^-f|--no-rcs/.test(argument))],
          env: { ...env, ZDOTDIR: this.#directory },
        };
      case "fish":
        return { argv: [program, ...args, "--init-command", this.#load(await this.#write("hooks", "rc"))], env };
      case "sh":
        return { argv: [program, ...args], env: { ...env, ENV: await this.#write("hooks", "rc", { env: ENV }) } };
    }
  }

  /** Whether the process is still the one that `inject` described. An `exec` replaces its arguments and variables. */
  async startedWithHooks(pid: number): Promise<boolean> {
    const texts = await Promise.all(
      ["cmdline", "environ"].map((file) => this.#system.readText(`/proc/${pid}/${file}`)),
    );
    const [cmdline = "", environ = ""] = texts;
    return (
      cmdline.includes(this.#directory) || [`ZDOTDIR=`, `ENV=`].some((name) => environ.includes(name + this.#directory))
    );
  }

  /** For a shell that has taken the hooked one's place: the line that hooks it in turn. */
  async reinject(dialect: Dialect, markCount: number): Promise<string> {
    this.dialect = dialect;
    // Well past any mark that the old shell had prepared but not sent.
    return ` ${this.#load(await this.#write("hooks", "none", { count: String(markCount + 10) }))}`;
  }

  /**
   * Typed text would be mangled: a tab completes, `!` expands, an open quote waits for ever. A file is exact.
   * An empty command withdraws the last one.
   */
  handOver(command: string): Promise<void> {
    return this.#system.writeFile(`${this.#directory}/command`, this.#assign("command", command));
  }

  /** When the active command ends, whatever it has not read is thrown away instead of going to the shell. */
  discardUnreadInput(): Promise<void> {
    return this.#system.writeFile(`${this.#directory}/discard`, readFileSync(packagePath("shell/discard.sh"), "utf8"));
  }

  async #write(name: string, startup: Startup, more: Record<string, string | undefined> = {}): Promise<string> {
    const path = `${this.#directory}/${name}`;
    const own = { nonce: this.#nonce, count: String(FIRST_SHELL_COUNT), directory: this.#directory, file: path };
    const values = { ...own, trigger: this.trigger, startup, ...more };
    const prelude = Object.entries(values).map(([key, value]) => (value === undefined ? "" : this.#assign(key, value)));
    await this.#system.writeFile(
      path,
      prelude.join("") + readFileSync(packagePath(`shell/hooks.${this.dialect}`), "utf8"),
    );
    return path;
  }

  #load(path: string): string {
    return `${this.dialect === "fish" ? "source" : "\\."} ${this.#quote(path)}`;
  }

  #assign(key: string, value: string): string {
    return this.dialect === "fish"
      ? `set -g __tagent_${key} ${this.#quote(value)}\n`
      : `__tagent_${key}=${this.#quote(value)}\n`;
  }

  #quote(text: string): string {
    return this.dialect === "fish" ? `'${text.replace(/[\\']/g, "\\$&")}'` : shellQuote(text);
  }
}
