import { basename, dirname } from "node:path/posix";
import { buffer } from "node:stream/consumers";
import type Docker from "dockerode";
import { shellQuote } from "../../pty/shell-quote.ts";
import type { ShellSystem } from "../remote/shell-system.ts";

/**
 * Gives a directory to the container's user, since the engine makes it for root. Being writable is not enough: git
 * refuses a repository that is someone else's. A directory in one of the `mounts` is not the container's to give.
 */
export async function giveToUser(
  container: Docker.Container,
  system: ShellSystem,
  directory: string,
  mounts: readonly { target: string }[],
): Promise<void> {
  const path = shellQuote(directory);
  const { output } = await system.run(
    `[ -O ${path} ] && [ -w ${path} ] || (show /proc/$$/status; show /proc/$$/mountinfo; cd -P ${path} && echo "Path: $PWD")`,
  );
  const [uid, gid, real = directory] = ["Uid", "Gid", "Path"].map(
    (field) => new RegExp(`^${field}:\\s([^\\t\\n]+)`, "m").exec(output)?.[1],
  );
  if (uid === undefined || mounts.some(({ target }) => `${real}/`.startsWith(`${target}/`))) return;
  // Where the container's user is not root, even root may not `chown`. The engine does it as it unpacks an archive.
  const archive = (await import("tar-stream")).pack();
  // The user could not remove the image's files there. A file in the directory's place makes the engine do that, but it
  // would also empty a mount.
  const hasNoMount =
    / \/proc /.test(output) && /^[\w/]+$/.test(real) && real === directory && !output.includes(` ${real}/`);
  if (hasNoMount) archive.entry({ name: basename(real) }, "");
  archive.entry({ name: basename(real), type: "directory", mode: 0o755, uid: Number(uid), gid: Number(gid) });
  archive.finalize();
  await container.putArchive(await buffer(archive), { path: dirname(real) });
}
