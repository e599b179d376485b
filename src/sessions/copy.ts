// A session's or a box's end of a copy. Archives are made and unpacked inside its runtime, so files belong to its user.
import { type CopyPath, copyPath } from "../files/copy/path.ts";
import { runScript } from "../files/script.ts";
import type { Places } from "../places/places.ts";
import { TagentError } from "../protocol/errors.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { Registry } from "./registry.ts";

interface Tables {
  registry: Registry;
  places: Places;
}

/** Where the path is, for a caller who needs its files until `over`. `id` names a session or a box. */
export async function reachPath(
  tables: Tables,
  { id, path }: { id: string; path: string },
  over: Promise<unknown>,
  signal: AbortSignal,
): Promise<{ runtime: Runtime; found: CopyPath }> {
  const { runtime, cwd } = await (namesBox(tables, id) ? reachBox : reachSession)(tables, id, over);
  const [, user, rest] = /^~([\w.-]*)(\/.*|)$/s.exec(path) ?? [];
  if (rest === undefined) return { runtime, found: copyPath(cwd, path) };
  // As in a shell, the name of an unknown user stays as it is.
  const home = await runScript({ runtime, signal }, 'eval "printf %s ~$1"', [user ?? ""]);
  return { runtime, found: copyPath(cwd, home + rest) };
}

function namesBox({ registry, places }: Tables, id: string): boolean {
  if (!places.boxes.find(id)) return false;
  const session = registry.find(id);
  if (!session || session.record.box === id) return !session;
  const hint = `For the session, write its id, ${session.id}. For the box, use a session from \`start --box ${id}\`.`;
  throw new TagentError("invalid_argument", `${id} names both a box and a session outside it`, hint);
}

/** A relative path starts at the box's work directory. */
async function reachBox(
  { places }: Tables,
  name: string,
  over: Promise<unknown>,
): Promise<{ runtime: Runtime; cwd: string }> {
  const { runtime, release } = await places.boxes.hold(name);
  over.then(() => release()).catch(() => {});
  return { runtime, cwd: runtime.cwd };
}

/** A relative path starts at the shell's directory. */
async function reachSession(
  { registry }: Tables,
  id: string,
  over: Promise<unknown>,
): Promise<{ runtime: Runtime; cwd: string }> {
  const { session, runtime } = await registry.reach(id, over);
  if (!session.watcher.isFar) return { runtime, cwd: session.commands.cwd };
  const hint = "Leave that shell first, or copy through a session that runs there: see `start --ssh`.";
  const message = `Files cannot be copied to or from the entered shell on ${session.entered?.host}`;
  throw new TagentError("invalid_argument", message, hint);
}
