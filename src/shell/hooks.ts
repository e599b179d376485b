import type { Environment } from "../runtime/runtime.ts";
import type { System } from "../runtime/system.ts";
import { type Dialect, SYNTAX } from "./dialects.ts";
import type { HookedShell } from "./hooked-shell.ts";
import { NO_PAGERS } from "./pagers.ts";
import { script } from "./scripts.ts";
import { WITNESS_DESCRIPTOR } from "./witness.ts";

// Gets the hooks of the package's `shell/` folder into a shell, without touching any file of the user's. A copy of the
// hooks, with this shell's nonce in front, goes into a private directory, and each shell has some way of being told to
// load it. Where this displaces the user's startup file, the hooks load that file themselves.

/** Which of the user's startup files the hooks should load. */
type Startup = "rc" | "login" | "env" | "none";

export interface Invocation {
  argv: readonly string[];
  env: Environment;
}

/** Writes the hooks, and says how to start the shell so that it loads them. `inherited` is the place's environment. */
export async function hookAtStart(
  system: System,
  shell: HookedShell,
  { argv: [program = "", ...args], env }: Invocation,
  inherited: Environment,
): Promise<Invocation> {
  const has = (pattern: RegExp): boolean => args.some((argument) => pattern.test(argument));
  const { ZDOTDIR, ENV, POSIXLY_CORRECT } = { ...inherited, ...env };
  const throughEnv = async (): Promise<Invocation> => ({
    argv: [program, ...args],
    env: { ...env, ENV: await write(system, shell, "hooks", "env", { env: ENV }) },
  });
  switch (shell.dialect) {
    case "bash": {
      // In POSIX mode, bash reads no other startup file.
      if (has(/--posix/) || POSIXLY_CORRECT !== undefined) return throughEnv();
      const login = has(/^-i*l|--login/);
      const startup = has(login ? /--noprofile/ : /--norc/) ? "none" : login ? "login" : "rc";
      return { argv: [program, "--rcfile", await write(system, shell, "hooks", startup)], env };
    }
    case "zsh":
      await write(system, shell, ".zshenv", has(/^-f|--no-rcs/) ? "none" : "rc", { zdotdir: ZDOTDIR });
      return {
        argv: [program, ...args.filter((argument) => !/^-f|--no-rcs/.test(argument))],
        env: { ...env, ZDOTDIR: shell.directory },
      };
    case "fish": {
      const load = SYNTAX.fish.load(await write(system, shell, "hooks", "rc"));
      return { argv: [program, ...args, "--init-command", load], env };
    }
    case "sh":
      return throughEnv();
  }
}

/** Writes the hooks for a shell that is already at its prompt, and returns the line that loads them. */
export async function hookLate(system: System, shell: HookedShell): Promise<string> {
  return ` ${SYNTAX[shell.dialect].load(await write(system, shell, "late-hooks", "none"))}`;
}

/** The text that hooks an entered shell, with the scripts that it cannot read from a file. Its marks go to `tty`. */
export function hookEntered(shell: HookedShell, tty: string, keepsPagers: boolean): string {
  const { assign, provide } = SYNTAX[shell.dialect];
  const variables = prelude(shell, {
    file: "",
    startup: "none",
    address: shell.address,
    receiver: script("receive.sh"),
    discarder: script("discard.sh"),
    forgetter: script("forget.sh"),
    lookout: shell.roundTripMs === undefined ? "" : script("lookout.sh"),
  });
  const hooks = script(shell.dialect === "fish" ? "entered.fish" : "entered.sh") + script(`hooks.${shell.dialect}`);
  // ssh and sudo pass on hardly any of the environment.
  const pagers = Object.entries(keepsPagers ? {} : NO_PAGERS).map(([name, value]) => provide(name, value));
  return [variables + assign("TAGENT_TTY", tty), ...pagers, evaluation(shell.dialect, hooks)].join("\n");
}

/**
 * Whether a process is the shell that `hookAtStart` described, or a fork of it. The command line and the environment
 * show that, and an `exec` replaces both.
 */
export async function wasStartedWithHooks(system: System, { directory }: HookedShell, pid: number): Promise<boolean> {
  const [argv, env] = await Promise.all(["cmdline", "environ"].map((file) => system.readText(`/proc/${pid}/${file}`)));
  return argv?.includes(directory) || ["ZDOTDIR=", "ENV="].some((name) => env?.includes(name + directory));
}

async function write(
  system: System,
  shell: HookedShell,
  name: string,
  startup: Startup,
  more: Record<string, string | undefined> = {},
): Promise<string> {
  const file = `${shell.directory}/${name}`;
  const witness = system.machine ? undefined : WITNESS_DESCRIPTOR;
  const hooks = shell.dialect === "sh" ? hooksForAnySh() : script(`hooks.${shell.dialect}`);
  await system.writeFile(file, prelude(shell, { file, startup, witness, ...more }) + hooks);
  return file;
}

/**
 * The hooks for a program named `sh`, which may be bash or zsh. Only the running shell knows, so it picks the hooks of
 * its dialect, and tells tagent in a mark.
 */
function hooksForAnySh(): string {
  const branch = (dialect: Dialect): string => {
    const { assign, trigger, evaluate } = SYNTAX[dialect];
    const hooks = evaluate(script(`hooks.${dialect}`));
    return `${assign("__tagent_trigger", trigger)}\n${hooks}\n__tagent_mark dialect ${dialect}`;
  };
  return `case \${BASH_VERSION+bash}\${ZSH_VERSION+zsh} in
bash) ${branch("bash")} ;;
zsh) ${branch("zsh")}\n${script("env.sh")} ;;
*) ${evaluation("sh", script("hooks.sh"))} ;;
esac
`;
}

/**
 * The code that runs `hooks`. A POSIX shell keeps their text, to load them again if it has to restart: see
 * `shell/errexit.sh`.
 */
function evaluation(dialect: Dialect, hooks: string): string {
  const { assign, evaluate } = SYNTAX[dialect];
  return dialect === "sh" ? `${assign("__tagent_hooks", hooks)}\n\\eval "$__tagent_hooks"` : evaluate(hooks);
}

function prelude({ dialect, nonce, directory }: HookedShell, more: Record<string, string | undefined>): string {
  const { assign, trigger } = SYNTAX[dialect];
  return Object.entries({ nonce, count: "0", directory, trigger, ...more })
    .map(([key, value]) => (value === undefined ? "" : `${assign(`__tagent_${key}`, value)}\n`))
    .join("");
}
