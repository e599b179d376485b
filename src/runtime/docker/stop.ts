import { dirname } from "node:path/posix";
import type Docker from "dockerode";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import { isIncidental } from "../confinement.ts";
import type { Owner, StoppedPlace } from "../provider.ts";
import { isCheckpoint } from "./checkpoint-images.ts";
import { type Engine, statusOf } from "./engine.ts";
import { hidesFiles, killProcesses } from "./hidden-files.ts";
import { inspectOwn } from "./ownership.ts";
import { imageVolumes } from "./volumes.ts";

/** One line of `docker diff`. */
export interface Change {
  Path: string;
  Kind: number;
}

const [CHANGED, ADDED] = [0, 1];
const ALREADY_STOPPED = 304;
/** No shell writes this much as it starts, so the slow comparison with the image is left out. */
const MOST_STARTUP_BYTES = 2 * MIB;

/** See `Provider.stop`. */
export async function stopContainer(engine: Engine, id: string, owner: Owner): Promise<StoppedPlace | undefined> {
  const container = engine.api.getContainer(id);
  try {
    const info = await inspectOwn(container, owner);
    if (!info) return undefined;
    if (await hidesFiles(container, info)) {
      await killProcesses(container);
      return { isRunning: true, isUntouched: false, bytes: 0 };
    }
    await container.stop({ t: 0 }).catch((error: unknown) => {
      if (statusOf(error) !== ALREADY_STOPPED) throw error;
    });
    return { isRunning: false, ...(await measure(container, info)) };
  } catch (error) {
    if (statusOf(error) === 404) return undefined;
    throw engine.failure(`stop the container ${id.slice(0, 12)}`, error);
  }
}

/** To list the changes, the engine walks through every file of the image. If that takes too long, the container counts as written to. */
async function measure(
  container: Docker.Container,
  info: Docker.ContainerInspectInfo,
): Promise<Omit<StoppedPlace, "isRunning">> {
  let bytes = 0;
  try {
    const sized = await container.inspect({ size: true } as Docker.ContainerInspectOptions);
    bytes = Math.max(0, (sized as { SizeRw?: number }).SizeRw ?? 0);
    // `docker diff` shows neither what is in a volume nor what has come from a checkpoint.
    const hasHiddenFiles = imageVolumes(info).length > 0 || isCheckpoint(info.Config.Image);
    if (bytes > MOST_STARTUP_BYTES || hasHiddenFiles) return { bytes, isUntouched: false };
    const abortSignal = AbortSignal.timeout(LIMITS.measureBoxMs);
    const changes = await (container.changes as (options: object) => Promise<Change[] | null>)({ abortSignal });
    const made = [info.Config.WorkingDir, ...info.Mounts.map(({ Destination }) => Destination)];
    // Podman, whose runtime is "oci", hides the files that it puts into /etc, but still lists that directory.
    const shown = (changes ?? []).filter(
      ({ Path, Kind }) => !(info.HostConfig.Runtime === "oci" && Path === "/etc" && Kind === CHANGED),
    );
    return { bytes, isUntouched: areIncidental(shown, made) };
  } catch {
    return { bytes, isUntouched: false };
  }
}

/** Whether none of these changes is a user's. `made` has the paths that the engine makes if the image lacks them. */
export function areIncidental(changes: readonly Change[], made: readonly string[]): boolean {
  const parents = new Set(changes.map(({ Path }) => dirname(Path)));
  // A directory is listed with each change below it, and that change is judged instead.
  return changes.every(({ Path, Kind }) => {
    if (parents.has(Path)) return Kind === CHANGED || Kind === ADDED;
    // A shell keeps a here-document in /tmp for a moment.
    if (Kind === CHANGED) return Path === "/tmp";
    return Kind === ADDED && (made.includes(Path) || isIncidental(Path));
  });
}
