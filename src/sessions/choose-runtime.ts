import { TagentError } from "../protocol/errors.ts";
import { CONTAINER_SETTINGS, type Input } from "../protocol/operations.ts";
import type { RuntimeKind } from "../protocol/terminal.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Runtimes } from "../runtime/runtimes.ts";
import { withoutOwnKeys } from "../settings/environment.ts";

interface Circumstances {
  id: string;
  /** The runtime of the session that `request.join` names. */
  joined: Runtime | undefined;
  defaultKind: RuntimeKind | undefined;
  progress?: (text: string) => void;
}

/** Opens the runtime that a request to start a session describes. */
export async function chooseRuntime(
  runtimes: Runtimes,
  request: Input<"pty/start">,
  { id, joined, defaultKind, progress }: Circumstances,
): Promise<Runtime> {
  const setting = [...CONTAINER_SETTINGS, "image" as const].find((key) => request[key] !== undefined);
  if (joined) {
    if (!joined.record.container) refuse(`Session ${request.join} has no container to join`, "Start it with --docker.");
    if (setting) refuse(`A running container's ${setting} cannot be set`, "Leave that out, or leave out --join.");
    return joined;
  }
  const callerEnv = request.caller_env && withoutOwnKeys(request.caller_env);
  if ((request.runtime ?? (request.image ? "docker" : defaultKind)) === "docker") {
    return runtimes.container({ ...request, session: id, callerEnv, progress });
  }
  if (setting) refuse(`${setting} is a setting of containers`, "Add --docker.");
  return runtimes.local({ env: callerEnv, cwd: request.caller_cwd });
}

function refuse(message: string, hint: string): never {
  throw new TagentError("invalid_argument", message, hint);
}
