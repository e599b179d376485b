import { resolve } from "node:path";
import type { Input } from "../protocol/operations.ts";
import { PROCESS_SETTINGS, processSettingsOf } from "../pty/process-settings.ts";
import { borrowedKind, confinedKind, isConfined, kindFor, refuseBorrowed } from "../runtime/kinds.ts";
import { withoutOwnKeys } from "../settings/environment.ts";
import type { Settings } from "../settings/settings.ts";

export interface Caller {
  settings: Settings;
  env: NodeJS.ProcessEnv;
  cwd: string;
  /** The process whose umask and limits a session inherits. Default: this process. */
  pid?: number;
}

/**
 * Completes a start request with what only the caller knows: its settings, environment, umask, limits and directory. A
 * server at `url` may be another machine, so it gets only the settings.
 */
export function asCaller(request: Input<"pty/start">, caller: Caller): Input<"pty/start"> {
  const { settings, env, cwd, pid = process.pid } = caller;
  if (request.join !== undefined || request.box !== undefined) return request;
  if (isConfined(settings.runtime)) refuseBorrowed(request);
  const runtime = borrowedKind(request) ? request.runtime : kindFor(request, settings.runtime);
  const defaults = isConfined(runtime) ? settings : undefined;
  const image = request.image ?? defaults?.image;
  // If nobody chose a kind, an image means whichever confined one the server prefers.
  const chosen = (request.runtime ?? settings.runtime) ? runtime : undefined;
  const place = { runtime: chosen, image, oci_runtime: request.oci_runtime ?? defaults?.ociRuntime };
  if (settings.url !== undefined) return { ...request, ...place };
  const mounts = request.mounts?.map((mount) =>
    /^\.|\//.test(mount.source) ? { ...mount, source: resolve(cwd, mount.source) } : mount,
  );
  const caller_env = { ...withoutOwnKeys(env), [PROCESS_SETTINGS]: processSettingsOf(pid) };
  return { ...request, ...place, mounts, caller_env, caller_cwd: cwd };
}

/** Like `asCaller`, for a new box. If the caller prefers no kind of container, the server chooses. */
export function boxAsCaller({ name, temporary, ...request }: Input<"box/create">, caller: Caller): Input<"box/create"> {
  const { runtime: preferred } = caller.settings;
  const settings = { ...caller.settings, runtime: confinedKind(preferred) };
  const { runtime, ...completed } = asCaller(request, { ...caller, settings });
  return { ...completed, name, temporary, runtime: request.runtime ?? (preferred && runtime) };
}
