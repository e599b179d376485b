import { type Hold, share } from "../../places/place.ts";
import type { Places } from "../../places/places.ts";
import { TagentError } from "../../protocol/errors.ts";
import { type CallOptions, CONTAINER_SETTINGS, type Input } from "../../protocol/operations.ts";
import { DEFAULT_SIZE } from "../../protocol/terminal.ts";
import { borrowedKind, CONFINED_FLAGS, isConfined, isThisHost, kindFor } from "../../runtime/kinds.ts";
import type { PlaceRequest } from "../../runtime/provider.ts";
import { withoutOwnKeys } from "../../settings/environment.ts";

/** Holds the place that a start request describes. `joined` is the hold of the session that the request joins. */
export async function choosePlace(
  places: Places,
  request: Input<"pty/start">,
  { id, joined, progress, signal }: { id: string; joined: Hold | undefined } & CallOptions,
): Promise<Hold> {
  const [way, rival] = (["ssh", "container", "box", "join"] as const).filter((key) => request[key] !== undefined);
  const settings = [...CONTAINER_SETTINGS, "image" as const].filter((key) => request[key] !== undefined);
  // In someone else's container, `user` is a setting of the session's programs.
  const setting = settings.find((key) => way !== "container" || key !== "user");
  const other = rival ?? (way === "join" ? undefined : (setting ?? (request.runtime && "runtime")));
  if (way && other) refuse(`${way} and ${other} do not go together`, "Leave one of them out.");
  if (request.box !== undefined) return places.boxes.hold(request.box);
  if (joined) {
    if (isThisHost(joined.runtime.record)) {
      refuse(`Session ${request.join} has no container to join`, `Start it with ${CONFINED_FLAGS} or --ssh.`);
    }
    if (setting) refuse(`A running container's ${setting} cannot be set`, "Leave that out, or leave out --join.");
    return share({ ...joined, runtime: await joined.place.wake(joined.runtime) });
  }
  const kind = borrowedKind(request) ?? kindFor(request, places.defaultKind);
  if (setting && !isConfined(kind)) refuse(`${setting} is a setting of containers`, `Add ${CONFINED_FLAGS}.`);
  const firstTerminal = { rows: request.rows ?? DEFAULT_SIZE.rows, cols: request.cols ?? DEFAULT_SIZE.cols };
  return places.create(kind, { ...placeRequest(request, { progress, signal }), key: id, firstTerminal });
}

/** What a provider is asked for, when a caller's request describes a new place. */
export function placeRequest(
  request: Pick<Input<"pty/start">, "caller_env" | "caller_cwd">,
  { progress, signal }: CallOptions,
): Omit<PlaceRequest, "key"> {
  const callerEnv = request.caller_env && withoutOwnKeys(request.caller_env);
  return { ...request, callerEnv, callerCwd: request.caller_cwd, progress, signal };
}

function refuse(message: string, hint: string): never {
  throw new TagentError("invalid_argument", message, hint);
}
