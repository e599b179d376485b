import { type Hold, share } from "../../places/place.ts";
import type { Places } from "../../places/places.ts";
import { TagentError } from "../../protocol/errors.ts";
import { type CallOptions, CONTAINER_SETTINGS, type Input } from "../../protocol/operations.ts";
import { DEFAULT_SIZE } from "../../protocol/terminal.ts";
import { CONFINED_FLAGS, isConfined, isLogin, kindFor, runsConfined } from "../../runtime/kinds.ts";
import { withoutOwnKeys } from "../../settings/environment.ts";

/** Holds the place that a start request describes. `joined` is the hold of the session that the request joins. */
export async function choosePlace(
  places: Places,
  request: Input<"pty/start">,
  { id, joined, progress, signal }: { id: string; joined: Hold | undefined } & CallOptions,
): Promise<Hold> {
  const setting = [...CONTAINER_SETTINGS, "image" as const].find((key) => request[key] !== undefined);
  const rival = setting ?? (["runtime", "join"] as const).find((key) => request[key] !== undefined);
  if (request.ssh !== undefined && rival) refuse(`ssh and ${rival} do not go together`, "Leave one of them out.");
  if (joined) {
    if (!runsConfined(joined.runtime.record) && !isLogin(joined.runtime.record)) {
      refuse(`Session ${request.join} has no container to join`, `Start it with ${CONFINED_FLAGS} or --ssh.`);
    }
    if (setting) refuse(`A running container's ${setting} cannot be set`, "Leave that out, or leave out --join.");
    await joined.place.wake();
    return share(joined);
  }
  const kind = request.ssh !== undefined ? "ssh" : kindFor(request, places.defaultKind);
  if (setting && !isConfined(kind)) refuse(`${setting} is a setting of containers`, `Add ${CONFINED_FLAGS}.`);
  const callerEnv = request.caller_env && withoutOwnKeys(request.caller_env);
  const firstTerminal = { rows: request.rows ?? DEFAULT_SIZE.rows, cols: request.cols ?? DEFAULT_SIZE.cols };
  return places.create(kind, {
    ...request,
    key: id,
    firstTerminal,
    callerEnv,
    callerCwd: request.caller_cwd,
    progress,
    signal,
  });
}

function refuse(message: string, hint: string): never {
  throw new TagentError("invalid_argument", message, hint);
}
