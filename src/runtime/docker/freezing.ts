// A commit freezes its container. If a program is being started in there at that moment, the engine may deadlock: the
// thaw waits for the start, and the start is frozen. From then on it removes no image either, until it is restarted.
// Docker 20.10 with runc 1.1 does so. So a commit waits for the starts that are under way, and new ones wait for it.

import { setTimeout as delay } from "node:timers/promises";
import type Docker from "dockerode";
import { LIMITS } from "../../protocol/limits.ts";
import { Bell } from "../../pty/bell.ts";

const LOOK_MS = 10;
/** An exec that has been created may never be started, as when its maker has been killed. */
const UNSTARTED_MS = 1000;

/** Both go by the container's id, since a commit knows only its record. */
const frozen = new Set<string>();
const starts = new Set<{ container: string }>();
const bell = new Bell();

/** Waits until no commit of this process has the container. Call `noteStart` right after it. */
export async function awaitThaw(container: string): Promise<void> {
  while (frozen.has(container)) await bell.until(() => !frozen.has(container), LIMITS.engineMs);
}

/** Holds commits back until the result is called. That is due when the engine knows of the program, or it has failed. */
export function noteStart(container: string): () => void {
  const start = { container };
  starts.add(start);
  return () => void (starts.delete(start) && bell.ring());
}

/** Runs `commit` when no program is being started in the container. Only one may run at a time for a container. */
export async function withoutStarts<Result>(api: Docker, id: string, commit: () => Promise<Result>): Promise<Result> {
  frozen.add(id);
  try {
    await bell.until(() => ![...starts].some(({ container }) => container === id), LIMITS.engineMs);
    // The engine's own list also has the starts of a user, and those of a sidecar that has died.
    const { ExecIDs } = await api.getContainer(id).inspect();
    await Promise.all((ExecIDs ?? []).map((exec) => awaitPid(api.getExec(exec))));
    return await commit();
  } finally {
    frozen.delete(id);
    bell.ring();
  }
}

async function awaitPid(exec: Docker.Exec): Promise<void> {
  for (const began = performance.now(); ; await delay(LOOK_MS)) {
    const state = await exec.inspect().catch(() => undefined);
    if (!state || state.Pid > 0 || state.ExitCode !== null) return;
    if (performance.now() - began > (state.Running ? LIMITS.engineMs : UNSTARTED_MS)) return;
  }
}
