import type { Redis } from "ioredis";
import type { Channel } from "../../jobs/capture.ts";
import type { Gap } from "../../log/events.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Peer } from "../peers/relay.ts";
import type { StreamMessage } from "../streams/messages.ts";

const VERSION = "1";
const MESSAGES_PER_READ = 16;

/** What the other servers are told of a session, and of the server that has it. */
export interface SessionListing extends Peer {
  kind: "terminal" | "execute";
  started_at: number;
  user?: string;
  container?: string;
}

export interface SharedSession extends SessionListing {
  /** The number of the last event that Redis has seen. */
  seq: number;
  ended: boolean;
}

const NAMES = "local state, stream, stdout, stderr, changed = unpack(KEYS)";
const EXPIRE = `for _, key in ipairs({state, stream, stdout, stderr}) do redis.call('PEXPIRE', key, ${LIMITS.redisKeyMs}) end`;

/** Starts the keys afresh if they belong to an earlier session with this id, or hold more events than the log does. */
const REGISTER = `${NAMES}
local listing, began, logged, ended = unpack(ARGV)
local seq = tonumber(redis.call('HGET', state, 'seq'))
if not seq or seq > tonumber(logged) or redis.call('HGET', state, 'began') ~= began then
  redis.call('DEL', state, stream, stdout, stderr)
  redis.call('HSET', state, 'began', began, 'seq', 0, 'bytes', 0, 'dropped', 0)
  seq = -1
end
redis.call('HSET', state, 'version', '${VERSION}', 'listing', listing, 'ended', ended)
${EXPIRE}
redis.call('PUBLISH', changed, '')
return seq`;

/** Refuses a batch that does not follow Redis's last event, so a batch that is sent twice is stored and published once. */
const APPEND = `${NAMES}
local after, last, published, dropped = unpack(ARGV, 1, 4)
if redis.call('HGET', state, 'seq') ~= after then return 0 end
local bytes = tonumber(redis.call('HGET', state, 'bytes'))
if bytes > 0 and redis.call('EXISTS', stream) == 0 then bytes, dropped = 0, math.max(tonumber(dropped), tonumber(after)) end
dropped = math.max(tonumber(dropped), tonumber(redis.call('HGET', state, 'dropped')))
for at = 5, #ARGV, 3 do
  local seq, channel, data = unpack(ARGV, at, at + 2)
  local key = channel == 'stdout' and stdout or stderr
  redis.call('XADD', stream, seq .. '-0', 'channel', channel, 'data', data)
  bytes = bytes + #data
  if tonumber(seq) > tonumber(published) then redis.call('PUBLISH', key, data) end
  if redis.call('APPEND', key, data) > ${LIMITS.redisKeyBytes} then
    local tail = redis.call('GETRANGE', key, ${-LIMITS.redisKeyBytes / 2}, -1)
    local start = string.find(tail, '{"command":', 1, true)
    redis.call('SET', key, start and string.sub(tail, start) or '')
  end
end
while bytes > ${LIMITS.redisKeyBytes} do
  local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
  if not oldest then bytes = 0 break end
  redis.call('XDEL', stream, oldest[1])
  bytes = bytes - #oldest[2][4]
  dropped = math.max(dropped, tonumber(string.match(oldest[1], '%d+')))
end
redis.call('HSET', state, 'seq', last, 'bytes', bytes, 'dropped', dropped)
${EXPIRE}
redis.call('PUBLISH', changed, '')
return 1`;

/** A full Redis may have evicted the stream. The stream's messages then count as dropped, both here and in `APPEND`. */
const READ = `${NAMES}
local dropped, ended, seq, bytes = unpack(redis.call('HMGET', state, 'dropped', 'ended', 'seq', 'bytes'))
if (tonumber(bytes) or 0) > 0 and redis.call('EXISTS', stream) == 0 then dropped = seq end
local from = math.max(tonumber(ARGV[1]), tonumber(dropped) or 0) + 1
return {dropped or '0', ended or '0', redis.call('XRANGE', stream, from, '+', 'COUNT', ${MESSAGES_PER_READ})}`;

/** Raises the number of the last event, so that `APPEND` refuses any batch that is still on its way. */
const PURGE = `${NAMES}
redis.call('DEL', stream, stdout, stderr)
if redis.call('EXISTS', state) == 0 then return end
local seq = redis.call('HINCRBY', state, 'seq', 1)
redis.call('HSET', state, 'dropped', seq, 'bytes', 0, 'ended', 1)
redis.call('PUBLISH', changed, '')`;

/** The channel that says that a session's keys have changed. */
export function changeChannel(id: string): string {
  return `terminal:${id}:changed`;
}

/** One session's keys. */
export class SessionKeys {
  readonly #redis: Redis;
  readonly #id: string;

  constructor(redis: Redis, id: string) {
    this.#redis = redis;
    this.#id = id;
  }

  /** Returns the last event that Redis has seen, or undefined if it did not know the session. */
  async register(listing: SessionListing, lastSeq: number, ended: boolean): Promise<number | undefined> {
    const seq = (await this.#run(REGISTER, [
      JSON.stringify(listing),
      listing.started_at,
      lastSeq,
      Number(ended),
    ])) as number;
    return seq < 0 ? undefined : seq;
  }

  /** Stores the events from `after` to `last`, and publishes those past `published`. False if out of sequence. */
  async append(
    items: (StreamMessage | Gap)[],
    range: { after: number; last: number; published: number },
  ): Promise<boolean> {
    const dropped = items.findLast(({ type }) => type === "gap")?.seq ?? 0;
    const fields = items.flatMap((item) => (item.type === "gap" ? [] : [item.seq, item.channel, item.data]));
    return (await this.#run(APPEND, [range.after, range.last, range.published, dropped, ...fields])) === 1;
  }

  /** Deletes the output. The session's state stays until it expires, so that listeners learn of the end. */
  async purge(): Promise<void> {
    await this.#run(PURGE, []);
  }

  async describe(): Promise<SharedSession | undefined> {
    const { version, listing, seq, ended } = await this.#redis.hgetall(`terminal:${this.#id}:state`);
    if (version !== VERSION || !listing) return undefined;
    return { ...(JSON.parse(listing) as SessionListing), seq: Number(seq), ended: ended === "1" };
  }

  /** The next few messages of both channels. */
  async read(after: number): Promise<{ items: (StreamMessage | Gap)[]; ended: boolean }> {
    type Entry = [id: string, fields: ["channel", Channel, "data", string]];
    const [dropped, ended, entries] = (await this.#run(READ, [after])) as [string, string, Entry[]];
    const items: (StreamMessage | Gap)[] = entries.map(([id, [, channel, , data]]) => {
      return { type: "message", seq: Number.parseInt(id, 10), channel, data };
    });
    if (Number(dropped) > after) items.unshift({ type: "gap", seq: Number(dropped), missed: Number(dropped) - after });
    return { items, ended: ended === "1" };
  }

  #run(script: string, args: (string | number)[]): Promise<unknown> {
    const keys = ["state", "stream", "stdout", "stderr"].map((name) => `terminal:${this.#id}:${name}`);
    return this.#redis.call("EVAL", [script, keys.length + 1, ...keys, changeChannel(this.#id), ...args]);
  }
}
