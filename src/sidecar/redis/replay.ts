import type { Redis } from "ioredis";
import type { Gap } from "../../log/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Reporter } from "../../protocol/reporter.ts";
import { Bell } from "../../pty/bell.ts";
import type { StreamMessage } from "../streams/messages.ts";
import { changeChannel, SessionKeys } from "./keys.ts";
import { RedisLink } from "./link.ts";

const RETRY_MS = 500;

class Watch {
  readonly bell = new Bell();
  readers = 0;
  changes = 0;

  notify(): void {
    this.changes++;
    this.bell.ring();
  }
}

/**
 * Reads other servers' sessions out of Redis. The subscription only says when to look. Redis disconnects a slow
 * subscriber and drops its messages, so the messages themselves are read from the numbered stream.
 */
export class Replay {
  readonly #commands: RedisLink;
  readonly #subscriber: RedisLink;
  readonly #watches = new Map<string, Watch>();

  constructor(commands: RedisLink, url: string, log: Reporter) {
    this.#commands = commands;
    this.#subscriber = new RedisLink(url, log, (redis) => {
      redis.removeAllListeners("message").on("message", (channel: string) => this.#watches.get(channel)?.notify());
      for (const channel of this.#watches.keys()) this.#subscribe(redis, channel);
    });
  }

  /** The messages after number `after`, until the session ends. While Redis is away, it waits. */
  async *read(id: string, after: number, signal: AbortSignal): AsyncGenerator<(StreamMessage | Gap)[]> {
    const channel = changeChannel(id);
    const watch = this.#watches.get(channel) ?? new Watch();
    this.#watches.set(channel, watch);
    try {
      if (watch.readers++ === 0) this.#subscribe(await this.#subscriber.current(), channel);
      for (let position = after; ; ) {
        const { changes } = watch;
        const { redis } = await this.#commands.next(signal);
        const found = await new SessionKeys(redis, id).read(position).catch(() => undefined);
        const last = found?.items.at(-1);
        if (found && last) {
          position = last.seq;
          yield found.items;
        } else if (found?.ended) return;
        else await watch.bell.until(() => watch.changes > changes, found ? LIMITS.heartbeatMs : RETRY_MS, signal);
      }
    } finally {
      if (--watch.readers === 0) {
        this.#watches.delete(channel);
        const redis = await this.#subscriber.current();
        if (!this.#watches.has(channel)) redis?.unsubscribe(channel).catch(() => {});
      }
    }
  }

  close(): Promise<void> {
    return this.#subscriber.close();
  }

  /** A failure needs no handling: the next connection subscribes again. */
  #subscribe(redis: Redis | undefined, channel: string): void {
    redis?.subscribe(channel).then(
      () => this.#watches.get(channel)?.notify(),
      () => {},
    );
  }
}
