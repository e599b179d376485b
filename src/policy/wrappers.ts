import { type Argument, textOf } from "./call.ts";

/** What a program goes on to run: another program, or shell text with its positional parameters. */
export type Wrapped = { words: readonly Argument[] } | { script: string; parameters?: readonly Argument[] };

/** The text on a call's standard input, if it can be known from the script. */
export type StandardInput = () => string | undefined;

interface Grammar {
  /** The short options that take a value. */
  short?: string;
  /** The long options that take a value, separated by spaces. */
  long?: string;
  /** How many operands stand before the command, as the duration does for `timeout`. */
  operands?: number;
  /** Options whose value is shell text. */
  script?: readonly string[];
  /** Options with which nothing is run. */
  inert?: readonly string[];
  /** Whether the wrapper, given no command, can start a shell that reads standard input. */
  shell?: boolean;
}

const COMMAND_OPTIONS = ["c", "command", "session-command"];
const SWITCH_USER: Grammar = {
  short: "cgGsuw",
  long: "command session-command group supp-group shell user whitelist-environment",
  script: COMMAND_OPTIONS,
  shell: true,
};

const WRAPPERS = new Map<string, Grammar>(
  Object.entries({
    // What fish and zsh put before a command.
    ...Object.fromEntries(["and", "or", "not", "begin", "noglob", "nocorrect"].map((word) => [word, {}])),
    repeat: { operands: 1 },
    builtin: {},
    busybox: {},
    chroot: { long: "userspec groups", operands: 1, shell: true },
    chrt: { short: "TPD", operands: 1, inert: ["p"] },
    command: { inert: ["v", "V"] },
    doas: { short: "aCu", shell: true },
    env: { short: "aCPSu", long: "argv0 chdir split-string unset" },
    exec: { short: "a" },
    fakeroot: { short: "ilsb", shell: true },
    flock: { short: "cEw", long: "command conflict-exit-code timeout wait", operands: 1, script: COMMAND_OPTIONS },
    gosu: { operands: 1 },
    ionice: { short: "cn", long: "class classdata", inert: ["p", "P", "u"] },
    nice: { short: "n", long: "adjustment" },
    nohup: {},
    nsenter: { short: "tSG", long: "target setuid setgid", shell: true },
    pkexec: { long: "user", shell: true },
    runuser: SWITCH_USER,
    setsid: {},
    stdbuf: { short: "ioe", long: "input output error" },
    strace: { short: "abeEIoOpPsSuX", long: "output" },
    su: { ...SWITCH_USER, operands: 1 },
    sudo: {
      short: "CDgpRrTtUu",
      long: "chdir chroot close-from command-timeout group host other-user prompt role type user",
      inert: ["e", "edit", "l", "list"],
      shell: true,
    },
    taskset: { operands: 1, inert: ["p"] },
    time: { short: "fo", long: "format output" },
    timeout: { short: "ks", long: "kill-after signal", operands: 1 },
    toybox: {},
    unshare: { short: "RwSG", long: "root wd setuid setgid", shell: true },
    watch: { short: "nq", long: "interval equexit" },
    xargs: { short: "adEILnPs", long: "arg-file delimiter max-args max-chars max-procs process-slot-var" },
  }),
);

const SHELLS = new Set(["sh", "bash", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh"]);
const STANDARD_INPUT = /^(-$|\/dev\/stdin$|\/dev\/fd\/0$|<\()/;
const FIND_ACTIONS = new Set(["-exec", "-execdir", "-ok", "-okdir"]);
const POWER_VERBS = new Set(["reboot", "poweroff", "halt"]);

export function launchesOf(program: string, args: readonly Argument[], input: StandardInput): Wrapped[] {
  const syntax = WRAPPERS.get(program);
  if (syntax) return wrapperLaunches(program, syntax, args, input);
  if (SHELLS.has(program)) return shellLaunches(args, input);
  const operands = args[0]?.text === "--" ? args.slice(1) : args;
  switch (program) {
    case "eval":
      return scripts(textOf(operands));
    case "trap":
      return operands.length < 2 || operands[0]?.text.startsWith("-") ? [] : scripts(operands[0]?.text);
    case "alias":
      return operands.flatMap(({ text }) => scripts(/^[^=]+=(.*)/s.exec(text)?.[1]));
    case "source":
    case ".":
      return STANDARD_INPUT.test(operands[0]?.text ?? "") ? scripts(input()) : [];
    case "find":
      return findLaunches(args);
    case "systemctl": {
      const verb = args.find(({ text }) => !text.startsWith("-"));
      return verb && POWER_VERBS.has(verb.text) ? [{ words: [verb] }] : [];
    }
    default:
      return [];
  }
}

function scripts(script: string | undefined): Wrapped[] {
  return script ? [{ script }] : [];
}

function wrapperLaunches(program: string, syntax: Grammar, args: readonly Argument[], input: StandardInput): Wrapped[] {
  const { options, words } = splitOptions(args, syntax);
  if (syntax.inert?.some((name) => options.has(name))) return [];
  const script = syntax.script?.map((name) => options.get(name)).find(Boolean);
  if (script) return [{ script }];
  // `runuser name -c text` is `su` by another name.
  if (program === "runuser" && !options.has("u") && !options.has("user")) return launchesOf("su", args, input);
  const split = program === "env" && (options.get("S") ?? options.get("split-string"));
  if (split) return scripts(`env ${split} ${textOf(words)}`);
  if (words.length === 0) return syntax.shell ? scripts(input()) : [];
  if (program === "watch" && !options.has("x") && !options.has("exec")) return scripts(textOf(words));
  return program === "xargs" ? xargsLaunches(words, options.get("I"), input() ?? "") : [{ words }];
}

/** Reads a wrapper's own arguments as getopt does, up to the command that it runs. */
function splitOptions(args: readonly Argument[], syntax: Grammar): { options: Map<string, string>; words: Argument[] } {
  const options = new Map<string, string>();
  const long = syntax.long?.split(" ") ?? [];
  let operands = syntax.operands ?? 0;
  let index = 0;
  const next = (): string => args[++index]?.text ?? "";
  for (; index < args.length; index++) {
    const text = args[index]?.text ?? "";
    if (text === "--" || /^[^-=][^=/]*=/.test(text)) continue;
    if (text.startsWith("--")) {
      const [, written = "", value] = /^--([^=]*)(?:=(.*))?/s.exec(text) ?? [];
      const name = long.find((option) => option.startsWith(written));
      options.set(name ?? written, value ?? (name ? next() : ""));
    } else if (text.startsWith("-")) {
      for (let at = 1; at < text.length; at++) {
        const takesValue = syntax.short?.includes(text.charAt(at));
        options.set(text.charAt(at), takesValue ? text.slice(at + 1) || next() : "");
        if (takesValue) break;
      }
    } else if (operands-- === 0) break;
  }
  return { options, words: args.slice(index) };
}

function shellLaunches(args: readonly Argument[], input: StandardInput): Wrapped[] {
  let letters = "";
  let index = 0;
  for (; /^[-+]/.test(args[index]?.text ?? ""); index++) {
    const text = args[index]?.text ?? "";
    if (text === "--command") letters += "c";
    else if (text === "--rcfile" || text === "--init-file") index++;
    else if (!text.startsWith("--")) {
      letters += text;
      index += text.replace(/[^oO]/g, "").length;
    }
  }
  const [first, ...rest] = args.slice(index);
  if (letters.includes("c")) return first ? [{ script: first.text, parameters: rest }] : [];
  return !first || letters.includes("s") || STANDARD_INPUT.test(first.text) ? scripts(input()) : [];
}

function xargsLaunches(words: readonly Argument[], placeholder: string | undefined, input: string): Wrapped[] {
  const items = input.match(placeholder ? /\S.*/g : /\S+/g);
  if (!items) return [{ words }];
  if (!placeholder) return [{ words: [...words, ...items.map((text) => ({ text, computed: true }))] }];
  return items.map((item) => ({
    words: words.map((word) =>
      word.text.includes(placeholder) ? { text: word.text.split(placeholder).join(item), computed: true } : word,
    ),
  }));
}

function findLaunches(args: readonly Argument[]): Wrapped[] {
  const launches: { words: Argument[] }[] = [];
  let words: Argument[] | undefined;
  for (const word of args) {
    if (word.text === ";" || (word.text === "+" && words?.at(-1)?.text === "{}")) words = undefined;
    else if (words) words.push(word);
    else if (FIND_ACTIONS.has(word.text)) {
      words = [];
      launches.push({ words });
    }
  }
  return launches;
}
