// The command lines of the system's `ssh`. One `ssh`, the master, logs in with the user's configuration. Every other is a
// client of the master's control socket, and runs one program on that connection.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import { text } from "node:stream/consumers";
import { LIMITS } from "../../protocol/limits.ts";
import type { Launch } from "../../pty/launch.ts";
import type { Runtime } from "../runtime.ts";

/** With the default of three tries, a link that has hung for a minute counts as dropped. */
const ALIVE_INTERVAL_S = 15;

/** These hold whatever the user's configuration says. Nothing here concerns host keys: that stays the user's choice. */
const MASTER_OPTIONS = [
  "BatchMode=yes",
  "ControlMaster=yes",
  "ControlPersist=no",
  "ClearAllForwardings=yes",
  "PermitLocalCommand=no",
  // At this level the master says why the server has refused a forwarded connection.
  "LogLevel=INFO",
];
/** These hold too. An older `ssh` does not know them, so each is given only if `ssh -G` lists it. */
const NEWER_OPTIONS = ["RemoteCommand=none", "SessionType=default", "StdinNull=no", "ForkAfterAuthentication=no"];

/**
 * A client logs in by itself when the master is gone or refuses it. The proxy command makes that fail. The next two
 * options do so if a wrapper script has already named another proxy.
 */
const CLIENT_OPTIONS = ["ProxyCommand=false", "PreferredAuthentications=none", "BatchMode=yes", "LogLevel=QUIET"];

/** Forces a terminal and turns the escape character off. `-T` first undoes any `-t` of the user's, which would count too. */
export const ON_TERMINAL = ["-T", "-tt", "-e", "none"];

/** The exit status of `ssh` for a lost link or a refusal. A program's own 255, or its death by a signal, looks the same. */
export const SSH_FAILED = 255;

/** How to reach one host. */
export interface SshTarget {
  destination: string;
  /** The `ssh` program and its flags. */
  command: readonly string[];
  /** This host, with the caller's environment and directory. */
  host: Runtime;
}

/** The values of an option, named in lower case, in the user's configuration for one destination. */
export type Configuration = (option: string) => string[];

/** `ssh -G` connects to nothing. If it fails, the login fails in the same way and says why. */
export async function readConfiguration({ command, destination, host }: SshTarget): Promise<Configuration> {
  const child = await host.spawn({ argv: [...command, "-G", "--", destination] });
  child.stdin.end();
  child.stderr.resume();
  const timer = setTimeout(() => void child.kill(), LIMITS.sshConnectMs);
  const lines = (await text(child.stdout).finally(() => clearTimeout(timer))).split("\n");
  return (option) => lines.filter((line) => line.startsWith(`${option} `)).map((line) => line.slice(option.length + 1));
}

/** Logs in, listens on the control socket `socket`, and runs the command that follows on a terminal. */
export function masterCommand(
  { command, destination }: SshTarget,
  configured: Configuration,
  socket: string,
): string[] {
  const options = [
    ...MASTER_OPTIONS,
    ...NEWER_OPTIONS.filter((option) => configured(option.replace(/=.*/, "").toLowerCase()).length > 0),
    ...(configured("connecttimeout")[0] === "none" ? [`ConnectTimeout=${LIMITS.sshConnectMs / 1000}`] : []),
    ...(configured("serveraliveinterval")[0] === "0" ? [`ServerAliveInterval=${ALIVE_INTERVAL_S}`] : []),
  ];
  // Of two values for an option, ssh takes the first. So these options go before the user's flags.
  const [program, flags] = splitCommand(command);
  // `-q` would still override the log level.
  const kept = flags.filter((flag) => flag !== "-q");
  return [...program, ...asFlags(options), ...kept, ...ON_TERMINAL, "-x", "-S", socket, "--", destination];
}

/**
 * Starts a client of the master at `socket`. The client gets none of the user's flags and configuration. It offers the
 * agent and all the caller's variables that match `sendEnv`. The master decides on those, and adds the `SetEnv` ones.
 */
export function clientLaunch(
  { command, destination, host }: SshTarget,
  { socket, sendEnv }: { socket: string; sendEnv: readonly string[] },
  flags: readonly string[],
): Launch {
  const [program] = splitCommand(command);
  const options = asFlags([...CLIENT_OPTIONS, ...sendEnv.map((pattern) => `SendEnv=${pattern}`)]);
  return {
    argv: [...program, "-F", "/dev/null", ...options, "-A", ...flags, "-S", socket, "--", destination],
    cwd: existsSync(host.cwd) ? host.cwd : "/",
    // ssh runs the proxy command with $SHELL, and the user's own shell may print things.
    env: { ...host.env, SHELL: "/bin/sh", TERM: "xterm-256color" },
  };
}

/** The words up to `ssh`, which may follow a wrapper such as `env`, and the flags after it. */
function splitCommand(command: readonly string[]): [program: string[], flags: string[]] {
  const end = command.findIndex((word) => basename(word) === "ssh") + 1 || command.length;
  return [command.slice(0, end), command.slice(end)];
}

function asFlags(options: readonly string[]): string[] {
  return options.flatMap((option) => ["-o", option]);
}
