import { resolve } from "node:path/posix";
import { FileError } from "../../../files/file-error.ts";
import { Files } from "../../../files/files.ts";
import type { Runtime } from "../../../runtime/runtime.ts";

const SYSTEM_DIRECTORIES = ["/etc", "/bin", "/sbin", "/usr/bin", "/usr/sbin", "/root", "/private/etc"];

/** A directory that breaks the path rules, or cannot be made. */
export class DirectoryRefused extends Error {}

/** Makes the directory if it is missing, and throws unless programs can start in it. */
export async function ensureDirectory(runtime: Runtime, path: string, signal: AbortSignal): Promise<void> {
  const enter = (): Promise<unknown> => runtime.resolve("/bin/sh", { cwd: path });
  await enter().catch(async () => {
    await new Files(runtime).mkdir(path, signal);
    await enter();
  });
}

/**
 * The absolute form of a caller's path. Throws unless the rules allow both the path and where its links lead. `home` is
 * the operator's own choice, so what lies in it is allowed even if `home` is in a system directory.
 */
export async function allowedDirectory(
  runtime: Runtime,
  path: string,
  { current, home, signal }: { current: string; home: string; signal: AbortSignal },
): Promise<string> {
  if (path.includes("..") || path.includes("~")) throw new DirectoryRefused('A path may not contain ".." or "~".');
  const refuseSystem = (candidate: string): void => {
    const system = SYSTEM_DIRECTORIES.find((directory) => isWithin(candidate, directory));
    if (!system || (isWithin(home, system) && isWithin(candidate, home))) return;
    throw new DirectoryRefused(`${candidate} is in the system directory ${system}.`);
  };
  const absolute = resolve(current, path);
  refuseSystem(absolute);
  const real = await new Files(runtime).realPath(absolute, signal).catch((error: unknown) => {
    throw error instanceof FileError ? new DirectoryRefused(error.message) : error;
  });
  refuseSystem(real);
  return absolute;
}

function isWithin(path: string, directory: string): boolean {
  return `${path}/`.startsWith(`${directory}/`);
}
