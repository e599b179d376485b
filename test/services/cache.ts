import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** A directory that outlives the run. Between runs, all of it can be deleted. */
export function cacheDirectory(name: string): string {
  const directory = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "tagent-test", "v1", name);
  mkdirSync(directory, { recursive: true });
  return directory;
}
