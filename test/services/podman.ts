import { execFileSync } from "node:child_process";
import { mkdtempSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dockerHost } from "./docker.ts";
import type { Engine } from "./engine.ts";
import { startServer } from "./programs.ts";

/** No network, no systemd, and limits that a sandbox grants. Unlike crun, runc works with any version of cgroups. */
const CONFIGURATION = `[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
`;

/** A private Podman behind its Docker API, with one image of the tests' engine. Guard with `available("dockerd", "podman")`. */
export async function startPodman(image: string): Promise<Engine> {
  const directory = mkdtempSync("/tmp/tagent-podman-");
  const host = `unix://${directory}/podman.sock`;
  writeFileSync(`${directory}/containers.conf`, CONFIGURATION);
  const server = await startServer(
    [
      "env",
      `CONTAINERS_CONF=${directory}/containers.conf`,
      ...["podman", "--log-level=info", "--storage-driver=vfs"],
      ...["root", "runroot", "tmpdir"].map((name) => `--${name}=${directory}/${name}`),
      ...["system", "service", "--time=0", host],
    ],
    /API service listening/,
  );
  execFileSync("sh", ["-c", 'docker --host "$1" save "$0" | docker --host "$2" load', image, dockerHost, host]);
  return { host, stop: () => server.end("SIGTERM").then(() => rm(directory, { recursive: true, force: true })) };
}
