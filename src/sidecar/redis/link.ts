import { setMaxListeners } from "node:events";
import type { Redis } from "ioredis";
import type { Reporter } from "../../protocol/reporter.ts";
import { Bell } from "../../pty/bell.ts";

/** A Redis that is silent for this long counts as gone. */
const SILENCE_MS = 3000;
const RECONNECT_MS = 500;

/** One connection to Redis that reconnects by itself. It never queues: while Redis is away, commands fail at once. */
export class RedisLink {
  /** Rings when the connection comes or goes. */
  readonly #bell = new Bell();
  readonly #opened: Promise<Redis>;
  #up: { redis: Redis; lost: AbortController } | undefined;
  #hasTried = false;
  #isClosed = false;

  constructor(url: string, log: Reporter, onReady?: (redis: Redis) => void) {
    this.#opened = this.#open(url, log, onReady);
    this.#opened.catch((error: unknown) => {
      log.warn({ error: String(error) }, "Redis cannot be used");
      this.#wentDown();
    });
  }

  /** The client, unless Redis is away. Only the very first attempt to connect is waited for. */
  async current(): Promise<Redis | undefined> {
    await this.#bell.until(() => this.#hasTried, SILENCE_MS);
    return this.#up?.redis;
  }

  /** Waits for a connection. `lost` aborts when that connection breaks. */
  async next(signal: AbortSignal): Promise<{ redis: Redis; lost: AbortSignal }> {
    while (!this.#up) await this.#bell.next(Number.POSITIVE_INFINITY, signal);
    return { redis: this.#up.redis, lost: this.#up.lost.signal };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    (await this.#opened.catch(() => undefined))?.disconnect();
  }

  async #open(url: string, log: Reporter, onReady?: (redis: Redis) => void): Promise<Redis> {
    const { Redis } = await import("ioredis");
    const redis = new Redis(url, {
      enableOfflineQueue: false,
      maxRetriesPerRequest: 0,
      autoResendUnfulfilledCommands: false,
      autoResubscribe: false,
      connectTimeout: SILENCE_MS,
      socketTimeout: SILENCE_MS,
      retryStrategy: null,
      // After a failover, the old primary refuses every write for as long as the connection lasts.
      reconnectOnError: ({ message }) => message.includes("READONLY"),
    });
    // ioredis's own timer and socket would keep a program that embeds the services from ever ending.
    const reconnect = (): void => void (this.#isClosed || redis.connect().catch(() => {}));
    redis.on("end", () => setTimeout(reconnect, RECONNECT_MS).unref());
    let reason = "it closed the connection";
    redis.on("error", (error: Error) => {
      reason = error.message;
    });
    redis.on("ready", () => {
      log.info({}, "Redis connected");
      redis.stream.unref();
      this.#up = { redis, lost: new AbortController() };
      setMaxListeners(0, this.#up.lost.signal);
      this.#hasTried = true;
      onReady?.(redis);
      this.#bell.ring();
    });
    redis.on("close", () => {
      if (!this.#isClosed && (this.#up || !this.#hasTried)) log.warn({ reason }, "Redis is not connected");
      this.#wentDown();
    });
    return redis;
  }

  #wentDown(): void {
    this.#up?.lost.abort();
    this.#up = undefined;
    this.#hasTried = true;
    this.#bell.ring();
  }
}
