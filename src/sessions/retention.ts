// The logs of sessions that are over are kept for a time, and up to a total size. A sweep has to visit every stored
// session, so many requests in a row share one. A later request never postpones a sweep, or a busy server would have
// none.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { errnoOf } from "../protocol/errors.ts";

const SOON_MS = 1000;
const EVERY_MS = 3_600_000;
/** The pause after a sweep is at least this many times as long as the sweep took. */
const REST = 10;

export interface StoredDirectory {
  name: string;
  bytes: number;
  changedAt: number;
}

/** Runs one sweep at a time: soon after a request, and otherwise now and then. */
export class Sweeper {
  readonly #sweep: () => Promise<void>;
  #timer: NodeJS.Timeout | undefined;
  #isRequested = false;
  #isSweeping = false;
  #pauseMs = SOON_MS;

  /** `sweep` must not reject. */
  constructor(sweep: () => Promise<void>) {
    this.#sweep = sweep;
  }

  request(): void {
    if (this.#isRequested) return;
    this.#isRequested = true;
    if (!this.#isSweeping) this.#schedule();
  }

  #schedule(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#run(), this.#isRequested ? this.#pauseMs : EVERY_MS).unref();
  }

  async #run(): Promise<void> {
    const startedAt = performance.now();
    this.#isRequested = false;
    this.#isSweeping = true;
    await this.#sweep();
    this.#isSweeping = false;
    this.#pauseMs = Math.max(SOON_MS, REST * (performance.now() - startedAt));
    this.#schedule();
  }
}

/**
 * The size and age of each directory in `root`, except those that `skip` picks. One that cannot be read is left out,
 * since its age is not known.
 */
export async function measure(root: string, skip: (name: string) => boolean): Promise<StoredDirectory[]> {
  const found: StoredDirectory[] = [];
  for (const name of await readdir(root).catch(() => [])) {
    if (skip(name)) continue;
    try {
      const names = await readdir(join(root, name));
      const files = await Promise.all(names.map((file) => stat(join(root, name, file))));
      const bytes = files.reduce((sum, file) => sum + file.size, 0);
      found.push({ name, bytes, changedAt: Math.max(...files.map((file) => file.mtimeMs)) });
    } catch (error) {
      if (errnoOf(error) === "ENOTDIR") found.push({ name, bytes: 0, changedAt: 0 });
    }
  }
  return found;
}
