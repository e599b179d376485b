// Copies each session's event log into Redis, for subscribers and for other servers. Redis may be slow, full or away,
// and a terminal must never wait for it. So the publisher is an ordinary reader of the log, and queues nothing itself.
// Redis stores the number of the last event that it has, and accepts only a batch that continues from there. After
// any failure the publisher asks for the number and reads on from it, so no event is stored twice or out of order.

import { setTimeout as delay } from "node:timers/promises";
import PQueue from "p-queue";
import { messageOf } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Reporter } from "../../protocol/reporter.ts";
import { Bell } from "../../pty/bell.ts";
import { type MessageSource, MessageWriter } from "../streams/messages.ts";
import { SessionKeys, type SessionListing } from "./keys.ts";
import type { RedisLink } from "./link.ts";

/** Limits the memory that unanswered batches hold while Redis is silent. */
const BATCHES_IN_FLIGHT = 4;
const RETRY_MS = 1000;
const FLUSH_MS = 2000;

export interface PublishedSession extends MessageSource {
  id: string;
  listing(): SessionListing;
  /** Called after the session's log has closed. False if the next server will continue the session. */
  hasEnded(): boolean;
}

interface Copy {
  source: PublishedSession;
  cancel: AbortController;
  /** Subscribers have had the events up to here. A Redis that comes back empty stores those again, without publishing them. */
  published: number;
  /** The last event that an earlier server logged. If Redis does not know the session, events up to it count as published. */
  earlierSeq: number | undefined;
}

/** Keeps one copy going for each session. */
export class RedisPublisher {
  readonly #link: RedisLink;
  readonly #log: Reporter;
  readonly #copies = new Map<string, Copy>();
  /** The sessions whose output Redis refuses, as it does when it is full. */
  readonly #refusals = new Set<string>();
  readonly #bell = new Bell();
  readonly #batches = new PQueue({ concurrency: BATCHES_IN_FLIGHT });

  constructor(link: RedisLink, log: Reporter) {
    this.#link = link;
    this.#log = log;
    const keepAlive = (): void => {
      for (const id of this.#copies.keys()) void this.announce(id);
    };
    setInterval(keepAlive, LIMITS.redisKeyMs / 4).unref();
  }

  get isRefused(): boolean {
    return this.#refusals.size > 0;
  }

  /** Starts to copy a session's log. If the log is being copied already, this only renews the session's listing. */
  add(source: PublishedSession): void {
    const known = this.#copies.get(source.id);
    if (known?.source.log === source.log) {
      void this.announce(source.id);
      return;
    }
    known?.cancel.abort();
    const ended = [...this.#copies.values()].filter((copy) => copy.source.log.isClosed);
    if (ended.length >= LIMITS.redisEndedSessions) ended[0]?.cancel.abort();
    const earlierSeq = source.listing().started_at > performance.timeOrigin ? undefined : source.log.lastSeq;
    const copy = { source, cancel: new AbortController(), published: 0, earlierSeq };
    this.#copies.set(source.id, copy);
    void this.#keepCopying(copy);
  }

  /** Resolves when the other servers can find the session, or Redis has failed to take it. */
  async announce(id: string): Promise<void> {
    const redis = await this.#link.current();
    const copy = this.#copies.get(id);
    if (redis && copy) await this.#register(copy, new SessionKeys(redis, id), false).catch(() => {});
  }

  /** Ends the copy of a session. */
  remove(id: string): void {
    this.#copies.get(id)?.cancel.abort();
    this.#copies.delete(id);
  }

  /** Waits a moment for the last output to reach Redis, and then ends every copy. */
  async close(): Promise<void> {
    if (await this.#link.current()) await this.#bell.until(() => this.#copies.size === 0, FLUSH_MS);
    for (const { cancel } of this.#copies.values()) cancel.abort();
  }

  async #keepCopying(copy: Copy): Promise<void> {
    const { id } = copy.source;
    const { signal } = copy.cancel;
    for (let done = false; !done && !signal.aborted; ) {
      try {
        const { redis, lost } = await this.#link.next(signal);
        done = await this.#copy(copy, new SessionKeys(redis, id), AbortSignal.any([signal, lost]));
      } catch (error) {
        if (error instanceof Error && error.name === "ReplyError") this.#noteRefusal(id, messageOf(error));
        await delay(RETRY_MS, undefined, { signal, ref: false }).catch(() => {});
      }
    }
    if (this.#copies.get(id) === copy) this.#copies.delete(id);
    this.#refusals.delete(id);
    this.#bell.ring();
  }

  /** Copies from Redis's last event until the log closes. False if Redis refused a batch as out of sequence. */
  async #copy(copy: Copy, keys: SessionKeys, signal: AbortSignal): Promise<boolean> {
    const { source } = copy;
    let after = await this.#register(copy, keys, false);
    if (after === source.log.lastSeq) this.#refusals.delete(source.id);
    const writer = await MessageWriter.at(source, after);
    for await (const entries of source.log.read(after, undefined, signal)) {
      const last = entries.at(-1)?.seq ?? after;
      const range = { after, last, published: copy.published };
      if (!(await this.#batches.add(() => keys.append(writer.write(entries), range), { signal }))) return false;
      this.#refusals.delete(source.id);
      copy.published = Math.max(copy.published, last);
      after = last;
    }
    signal.throwIfAborted();
    await this.#register(copy, keys, source.hasEnded());
    return true;
  }

  async #register(copy: Copy, keys: SessionKeys, ended: boolean): Promise<number> {
    const seq = await keys.register(copy.source.listing(), copy.source.log.lastSeq, ended);
    copy.published = Math.max(copy.published, seq ?? copy.earlierSeq ?? 0);
    copy.earlierSeq = undefined;
    return seq ?? 0;
  }

  #noteRefusal(id: string, reason: string): void {
    if (!this.isRefused) this.#log.warn({ reason }, "Redis refuses output");
    this.#refusals.add(id);
  }
}
