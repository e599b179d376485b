// gVisor keeps what a container writes in an overlay of its own, unless its operator turns that off. The engine sees none
// of those files: a stop or a restart would lose them, and a commit would lack them. So such a container is never stopped.

import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import type Docker from "dockerode";
import { statusOf } from "./engine.ts";
import { startExec } from "./exec.ts";

/** These leave a container's files to the engine. Podman calls its runtime "oci". */
const PLAIN_RUNTIME = /^(|runc|crun|oci|io\.containerd\.runc\.v\d)$/;

/** Makes the file `$1` wherever a user's work is likely to be, and prints its paths. */
const MARK = `for place in / /var/tmp "$HOME" "$PWD"; do true 2>/dev/null >"$place/$1" && echo "$place/$1"; done`;

/** Kills all but the init process, its oldest child and this shell. A second round gets what was forked meanwhile. */
const KILL_OTHERS = `for round in 1 2; do
  main=$$
  for file in /proc/[0-9]*/stat; do
    read -r pid _ _ parent _ <"$file" && [ "$parent" = 1 ] && [ "$pid" -lt $main ] && main=$pid
  done
  for path in /proc/[0-9]*; do case \${path#/proc/} in 1 | $main | $$) ;; *) kill -KILL \${path#/proc/} ;; esac; done
done`;

/** Whether the container is running, and the engine does not see what is written in it. */
export async function hidesFiles(container: Docker.Container, info: Docker.ContainerInspectInfo): Promise<boolean> {
  if (!info.State.Running || PLAIN_RUNTIME.test(info.HostConfig.Runtime ?? "")) return false;
  const paths = (await run(container, MARK, `.tagent-${randomUUID()}`)).split("\n").filter(Boolean);
  const isMissing = (error: unknown): Promise<never> | true => statusOf(error) === 404 || Promise.reject(error);
  try {
    const missing = await Promise.all(
      paths.map((path) => container.infoArchive({ path }).then(() => false, isMissing)),
    );
    return missing.includes(true);
  } finally {
    await run(container, 'rm -f "$@"', ...paths);
  }
}

/** Ends the processes of a container that must keep running. */
export async function killProcesses(container: Docker.Container): Promise<void> {
  await run(container, KILL_OTHERS);
}

async function run(container: Docker.Container, script: string, ...args: string[]): Promise<string> {
  const { stdin, stdout, stderr } = await startExec(container, { Cmd: ["/bin/sh", "-c", script, "sh", ...args] });
  stdin.end();
  stderr.resume();
  return text(stdout);
}
