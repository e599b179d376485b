import { PassThrough, type Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { FastifyReply } from "fastify";
import { succeeds } from "../../protocol/attempt.ts";
import { serverStopping } from "../../protocol/errors.ts";
import type { Tenant } from "../lifecycle.ts";

/** How long a server that is ending waits for its copies to clean up. A copy's machine may not be answering. */
const CLEAN_UP_MS = 10_000;

/** The copies under way. An upgrade waits for them. A restart cuts them short, and their callers start again. */
export class Copies implements Tenant {
  readonly #running = new Map<() => void, Promise<unknown>>();
  #hasEnded = false;

  isIdle(): boolean {
    return this.#running.size === 0;
  }

  /** Runs a copy, which counts as under way until its work and its reply are both over. */
  track<Result>(replied: Promise<unknown>, cut: () => void, work: () => Promise<Result>): Promise<Result> {
    if (this.#hasEnded) return Promise.reject(serverStopping());
    const working = work();
    const over = Promise.allSettled([working, replied]).then(() => this.#running.delete(cut));
    this.#running.set(cut, over);
    return working;
  }

  /** Runs a copy whose archive is the body of the request. */
  async receive<Result>(
    reply: FastifyReply,
    work: (archive: Readable, replied: Promise<unknown>) => Promise<Result>,
  ): Promise<Result> {
    const request = reply.request.raw;
    const replied = succeeds(finished(reply.raw));
    // The copy may end before the archive does, and must not take the request down with it.
    const archive = request.pipe(new PassThrough()).on("error", () => {});
    const arrived = finished(request).catch((error: Error) => void archive.destroy(error));
    const cut = (): void => void archive.destroy(serverStopping());
    try {
      return await this.track(replied, cut, () => work(archive, replied));
    } finally {
      request.unpipe(archive.destroy()).resume();
      // If the reply closes the connection, wait for the whole body: a client that is still sending would miss the
      // reply.
      if (!reply.raw.shouldKeepAlive) await arrived;
    }
  }

  async end(): Promise<void> {
    this.#hasEnded = true;
    for (const cut of this.#running.keys()) cut();
    await Promise.race([Promise.all(this.#running.values()), delay(CLEAN_UP_MS, undefined, { ref: false })]);
  }
}
