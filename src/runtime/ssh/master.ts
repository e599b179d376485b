// Logs in with the system's `ssh`, so that the user's configuration, agent and jump hosts all count. It runs as a
// ControlMaster with no session of its own, and with no terminal on which it could ask anything.

import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { connect, Socket } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { succeeds } from "../../protocol/attempt.ts";
import { KIB, LIMITS } from "../../protocol/limits.ts";
import { descriptorOf } from "../../pty/descriptors.ts";
import { openTerminals } from "../../pty/launch.ts";
import type { PipedProcess, Runtime } from "../runtime.ts";
import { JUMP_HOST_ASKS, loginError } from "./login-errors.ts";

const SOCKET_POLL_MS = 5;
/** How long `ssh` gets to end when it is told to, and to finish its last words. */
const END_MS = 1000;
const KEPT_COMPLAINT_LENGTH = 8 * KIB;
/** With the default of three tries, a link that has hung for a minute counts as dropped. */
const ALIVE_INTERVAL_S = 15;

/** These hold whatever the user's configuration says. Nothing here concerns host keys: that stays the user's choice. */
const FIXED_OPTIONS = [
  "BatchMode=yes",
  "ControlMaster=yes",
  "ControlPersist=no",
  "ClearAllForwardings=yes",
  "PermitLocalCommand=no",
  "LogLevel=ERROR",
];

/** Becomes `ssh`. When the standard input closes, as it does if the sidecar dies without an heir, that ends and `$0` goes. */
const LIFELINE = `exec 3<&0
(read -r _ <&3; rm -rf "$0"; kill 0) >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-`;

/**
 * A jump host's own ssh does not inherit BatchMode. With nobody to ask, it would send three empty passwords, which can
 * lock the account. So it is ended at a question from the server. It takes no answer to any other question as a no.
 */
const ASKPASS = `#!/bin/sh
case $1 in *[Pp]assword:\\ | \\(*) printf '${JUMP_HOST_ASKS} %s\\n' "$1" >&2; kill $PPID ;; esac
exit 1
`;

/** How to reach one host. */
export interface SshTarget {
  destination: string;
  /** The client and its flags. */
  command: readonly string[];
  /** This host, with the caller's environment and directory. */
  host: Runtime;
}

export interface MasterFacts {
  /** Of the control socket. */
  path: string;
  /** What the user's configuration says for this host. */
  forwardsAgent: boolean;
  variables: string[];
  /** The descriptor of the master's standard input. */
  lifeline: number;
}

export interface Master extends MasterFacts {
  /** False once the lifeline has been closed. */
  isHeld(): boolean;
  end(): Promise<void>;
}

/** The master that an earlier sidecar started. */
export function inheritMaster(facts: MasterFacts): Master {
  let isHeld = true;
  const end = async (): Promise<void> => {
    if (!isHeld) return;
    isHeld = false;
    openTerminals.delete(facts.lifeline);
    // A standby may hold it too, so only a shutdown is noticed.
    const lifeline = new Socket({ fd: facts.lifeline }).on("error", () => {});
    await new Promise((resolve) => lifeline.end(() => resolve(lifeline.destroy())));
  };
  return { ...facts, isHeld: () => isHeld, end };
}

export async function startMaster(route: SshTarget, signal?: AbortSignal): Promise<Master> {
  const { destination, host } = route;
  const configured = await readConfiguration(route);
  const defaults = [
    configured("connecttimeout")[0] === "none" && `ConnectTimeout=${LIMITS.sshConnectMs / 1000}`,
    configured("serveraliveinterval")[0] === "0" && `ServerAliveInterval=${ALIVE_INTERVAL_S}`,
  ].filter((option) => option !== false);
  // A socket's path has room for about 100 bytes, and ssh would expand a `%` in it.
  const directory = await mkdtemp(join(/^[\w/.-]{1,55}$/.test(tmpdir()) ? tmpdir() : "/tmp", "tagent-ssh-"));
  const path = join(directory, "s");
  const argv = [...withOptions(route.command, [...FIXED_OPTIONS, ...defaults]), "-N", "-S", path, "--", destination];
  const askpass = join(directory, "askpass");
  await writeFile(askpass, ASKPASS, { mode: 0o700 });
  // With no terminal, ssh uses that program if there seems to be a display.
  const env = { SSH_ASKPASS: askpass, SSH_ASKPASS_REQUIRE: "", DISPLAY: host.env.DISPLAY || "none" };
  const child = await host.spawn({ argv: ["/bin/sh", "-c", LIFELINE, directory, ...argv], env });
  child.stdout.resume();
  const end = async (): Promise<void> => {
    child.stdin.end();
    if ((await Promise.race([child.exited, delay(END_MS, "late", { ref: false })])) === "late") await child.kill();
  };
  try {
    await awaitLogin(child, path, destination, signal);
    const forwardsAgent = configured("forwardagent").some((value) => value !== "no");
    const facts = { path, forwardsAgent, variables: configured("setenv"), lifeline: descriptorOf(child.stdin) ?? -1 };
    return { ...facts, isHeld: () => descriptorOf(child.stdin) !== undefined, end };
  } catch (error) {
    await end();
    throw error;
  }
}

/** The master makes its socket once it has logged in. */
async function awaitLogin(child: PipedProcess, path: string, destination: string, signal?: AbortSignal): Promise<void> {
  let complaint = "";
  let hasEnded = false;
  child.stderr.setEncoding("utf8").on("data", (more: string) => {
    complaint = (complaint + more).slice(-KEPT_COMPLAINT_LENGTH);
  });
  void child.exited.then(() => {
    hasEnded = true;
  });
  for (
    const deadline = performance.now() + LIMITS.sshLoginMs;
    !hasEnded;
    await delay(SOCKET_POLL_MS, undefined, { signal })
  ) {
    const socket = connect(path);
    if (await succeeds(once(socket, "connect"))) return void socket.destroy();
    if (performance.now() > deadline)
      throw loginError(destination, `${complaint}\nthe login took more than ${LIMITS.sshLoginMs / 1000} s`);
  }
  await Promise.race([child.closed, delay(END_MS, undefined, { ref: false })]);
  throw loginError(destination, complaint);
}

/** `ssh -G` connects to nothing. If it fails, the login fails in the same way and says why. */
async function readConfiguration({ command, destination, host }: SshTarget): Promise<(option: string) => string[]> {
  const child = await host.spawn({ argv: [...command, "-G", "--", destination] });
  child.stdin.end();
  child.stderr.resume();
  const timer = setTimeout(() => void child.kill(), LIMITS.sshConnectMs);
  const lines = (await text(child.stdout).finally(() => clearTimeout(timer))).split("\n");
  return (option) => lines.filter((line) => line.startsWith(`${option} `)).map((line) => line.slice(option.length + 1));
}

/** Of two values for an option, ssh takes the first. So these go before the user's flags, but after a wrapper's. */
function withOptions(command: readonly string[], options: readonly string[]): string[] {
  const index = command.findIndex((word) => basename(word) === "ssh");
  return command.toSpliced(index < 0 ? command.length : index + 1, 0, ...options.flatMap((option) => ["-o", option]));
}
