// A session's end of a copy. Archives are made and unpacked inside its runtime, so files belong to the session's user.
import { type CopyPath, copyPath } from "../files/copy/path.ts";
import { runScript } from "../files/script.ts";
import { TagentError } from "../protocol/errors.ts";
import type { Session } from "./session.ts";

/** A relative path starts at the shell's directory, and `~` is the home of the session's user. */
export async function pathInSession(session: Session, path: string, signal: AbortSignal): Promise<CopyPath> {
  const { commands, watcher, entered, runtime } = session;
  if (watcher.isFar) {
    const hint = "Leave that shell first, or copy through a session that runs there: see `start --ssh`.";
    const message = `Files cannot be copied to or from the entered shell on ${entered?.host}`;
    throw new TagentError("invalid_argument", message, hint);
  }
  if (!path.startsWith("~")) return copyPath(commands.cwd, path);
  const [, user, rest] = /^~([\w.-]*)(\/.*|)$/s.exec(path) ?? [];
  if (rest === undefined) return copyPath(commands.cwd, path);
  // As in a shell, the name of an unknown user stays as it is.
  const home = await runScript({ runtime, signal }, 'eval "printf %s ~$1"', [user ?? ""]);
  return copyPath(commands.cwd, home + rest);
}
