import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { basename, join } from "node:path";
import { cacheDirectory } from "./cache.ts";
import { canRun, StartError, startServer } from "./programs.ts";

/** Enough for an image build on a slow link. */
const CLIENT_TIMEOUT_MS = 15 * 60_000;
const MAX_CLIENT_OUTPUT_BYTES = 64 * 1024 * 1024;
const MAX_CONCURRENT_RUNS = 16;
/** What flock exits with when another run holds the lock (EX_TEMPFAIL). */
const LOCK_IS_HELD = 75;

export interface Engine {
  /** A value for `DOCKER_HOST`. */
  host: string;
  stop(): Promise<void>;
}

/** Runs the `docker` client against one engine. Returns its stdout, or throws with all that it printed. */
export function runClient(host: string, args: string[], input?: string): string {
  try {
    return execFileSync("docker", ["--host", host, ...args], {
      input,
      encoding: "utf8",
      stdio: "pipe",
      timeout: CLIENT_TIMEOUT_MS,
      maxBuffer: MAX_CLIENT_OUTPUT_BYTES,
    });
  } catch (error) {
    // The classic builder explains a failed step on stdout.
    const { message, stdout } = error as Error & { stdout?: string };
    throw new Error(`${message}${stdout?.split("\n").slice(-20).join("\n") ?? ""}`);
  }
}

export function whyNoPrivateEngine(): string | undefined {
  const missing = ["docker", "dockerd", "flock", "unshare"].filter((program) => !canRun(program));
  if (missing.length > 0) return `a private Docker engine needs ${missing.join(", ")} on PATH`;
  return process.getuid?.() === 0 ? undefined : "only root can start a private Docker engine";
}

/** An empty engine with no network, for tests of faults. `stop` deletes all that it held. */
export function startEngine(config = {}): Promise<Engine> {
  return launch(["unshare", "--net"], undefined, config);
}

/** An engine that keeps its images for the next run. Runs that overlap each lock a data root of their own. */
export async function startCachedEngine(): Promise<Engine> {
  // Its builds need the host's network, where `--bridge=none` would delete that interface.
  if (existsSync("/sys/class/net/docker0")) throw new Error("another Docker engine owns the docker0 interface");
  for (let slot = 0; slot < MAX_CONCURRENT_RUNS; slot++) {
    const directory = cacheDirectory(`engine-${slot}`);
    const lock = ["--nonblock", "--no-fork", `--conflict-exit-code=${LOCK_IS_HELD}`, join(directory, "lock")];
    try {
      // dockerd remembers a network sandbox for each container that it has had, and would spend minutes removing them.
      const forgetNetworks = ["sh", "-c", 'rm -rf "$0/data/network"; exec "$@"', directory];
      return await launch(["flock", ...lock, ...forgetNetworks], join(directory, "data"));
    } catch (error) {
      if (!(error instanceof StartError && error.exitCode === LOCK_IS_HELD)) throw error;
    }
  }
  throw new Error(`${MAX_CONCURRENT_RUNS} other test runs hold all the cached Docker engines`);
}

async function launch(wrapper: [string, ...string[]], dataRoot?: string, config = {}): Promise<Engine> {
  // Not under TMPDIR, which may be deep: the sockets in here have paths of at most 104 bytes.
  const directory = mkdtempSync("/tmp/tagent-engine-");
  const remove = (): Promise<void> => rm(directory, { recursive: true, force: true });
  const host = `unix://${directory}/docker.sock`;
  writeFileSync(join(directory, "daemon.json"), JSON.stringify(config));
  try {
    const server = await startServer(
      [
        ...wrapper,
        "dockerd",
        `--host=${host}`,
        `--config-file=${directory}/daemon.json`,
        `--data-root=${dataRoot ?? join(directory, "data")}`,
        `--exec-root=${directory}/run`,
        `--pidfile=${directory}/dockerd.pid`,
        // dockerd shares the machine's containerd if one runs.
        `--containerd-namespace=${basename(directory)}`,
        `--containerd-plugins-namespace=${basename(directory)}-plugins`,
        ...["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false"],
      ],
      /API listen on/,
    );
    return {
      host,
      stop: () =>
        server
          .end("SIGTERM")
          .then(() => unmountAll(directory))
          .then(remove),
    };
  } catch (error) {
    await remove();
    throw error;
  }
}

/** dockerd leaves mounts behind, such as the network namespace of `--network host`. */
function unmountAll(directory: string): void {
  const mounts = readFileSync("/proc/self/mounts", "utf8")
    .split("\n")
    .map((line) => line.split(" ")[1] ?? "");
  for (const mount of mounts.reverse()) {
    if (mount.startsWith(`${directory}/`)) execFileSync("umount", ["--lazy", mount]);
  }
}
