// What the replicas of one namespace know of each other, in Redis. Each thing that a request can name has a key, such as
// `terminal:<id>`, and the replica that has the thing is the key's home. Every change is one script, so two replicas can
// never both take the same thing.
//
//   members         Hash: each replica's address and token
//   lease:<id>      Expires unless the replica renews it
//   left            Set: the replicas that have shut down in good order
//   probation:<id>  The replica's own lease is new. Redis may have been away, so the replica gives the others time to
//                   return before it takes over from them
//   settling        Redis was empty a moment ago, so a key without a home may yet get one
//   home:<key>      The id of the key's home
//   INVENTORY<id>   Hash: the replica's records, from which another replica could go on with its sessions and places
//   INCOMING<id>    Set: the keys that a takeover has moved to the replica, and that the replica has yet to take up
//
// Two more are shared by all namespaces:
//
//   TAKEN_OVER<id>  Another replica has taken over from this replica
//   deadlines       Sorted set: when each lease, probation, settling and TAKEN_OVER key expires
//
// A full Redis may evict any key, and keys that expire go first. A takeover kills processes, so an evicted lease must not
// pass for a lease that has run out. An expiring key therefore counts until its entry in `deadlines` has passed too. If
// `deadlines` is evicted, every replica is on probation. If a home is evicted, the inventories are searched for the key.
// If an inventory is evicted, its replica sends it again.

import { createHash } from "node:crypto";
import type { Redis } from "ioredis";
import { LIMITS } from "../../protocol/limits.ts";
import type { Peer } from "../peers/relay.ts";

const ROOT = "tagent:replicas:1:";
const DEADLINES = `${ROOT}deadlines`;
/** Version 1 of the keys fixes these three spellings. */
const [INVENTORY, INCOMING, TAKEN_OVER] = ["estate:", "bequest:", `${ROOT}succeeded:`];
/** After Redis was empty, every replica needs this long to connect again and send its inventory. */
const SETTLE_MS = 3000;

export type Member = Required<Peer>;

/** `wait` means that the home is about to change, or to become known. */
export type Whereabouts = Member | "nowhere" | "wait";

export interface Beat {
  /** Redis did not know this replica, and so has none of its inventory. */
  isNew: boolean;
  /** The ids of all replicas. */
  members: string[];
  /** How many records of this replica's inventory Redis has. */
  records: number;
  /** The records that a takeover has moved to this replica. Each beat repeats them until the replica writes them back. */
  incoming: [key: string, record: string][];
}

/**
 * Begins every script. A full Redis refuses a script whose first write needs memory, and otherwise lets it run to its
 * end. So the first write is the removal of past deadlines, and leases are renewed even when there is no room for output.
 */
const NAMES = `local at, me = ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', '${DEADLINES}', '-inf', now)
local function isDue(key) return redis.call('ZSCORE', '${DEADLINES}', key) ~= false end
local function exists(key) return redis.call('EXISTS', key) == 1 or isDue(key) end
local function keep(key, value, ms)
  redis.call('SET', key, value, 'PX', ms)
  redis.call('ZADD', '${DEADLINES}', now + ms, key)
end
local function has(name) return exists(at .. name) end
local function isMember(id) return id and redis.call('HEXISTS', at .. 'members', id) == 1 end`;

const IS_TAKEN_OVER = `exists('${TAKEN_OVER}' .. me)`;

const BEAT = `${NAMES}
local address, lease = ARGV[3], ARGV[4]
if ${IS_TAKEN_OVER} then return false end
if not has('members') then keep(at .. 'settling', '', ${SETTLE_MS}) end
if not isDue(at .. 'lease:' .. me) then keep(at .. 'probation:' .. me, '', lease) end
local isNew = redis.call('HSET', at .. 'members', me, address)
keep(at .. 'lease:' .. me, '', lease)
redis.call('SREM', at .. 'left', me)
local records = redis.call('HLEN', at .. '${INVENTORY}' .. me)
for _, other in ipairs(redis.call('HKEYS', at .. 'members')) do
  -- A dead replica cannot send its inventory again, so keep that key from being the next that Redis evicts.
  redis.call('TOUCH', at .. '${INVENTORY}' .. other)
  if not has('lease:' .. other) and (redis.call('SREM', at .. 'left', other) == 1 or not has('probation:' .. me)) then
    local inventory = redis.call('HGETALL', at .. '${INVENTORY}' .. other)
    for index = 1, #inventory, 2 do
      local key = inventory[index]
      if (redis.call('GET', at .. 'home:' .. key) or other) == other then
        redis.call('SET', at .. 'home:' .. key, me)
        redis.call('HSET', at .. '${INVENTORY}' .. me, key, inventory[index + 1])
        redis.call('SADD', at .. '${INCOMING}' .. me, key)
      end
    end
    redis.call('DEL', at .. '${INVENTORY}' .. other, at .. '${INCOMING}' .. other)
    redis.call('HDEL', at .. 'members', other)
    keep('${TAKEN_OVER}' .. other, me, ${LIMITS.replicaMemoryMs})
  end
end
local incoming = {}
for index, key in ipairs(redis.call('SMEMBERS', at .. '${INCOMING}' .. me)) do
  incoming[index] = {key, redis.call('HGET', at .. '${INVENTORY}' .. me, key) or 'null'}
end
return {isNew, redis.call('HKEYS', at .. 'members'), incoming, records}`;

/** A key that is given up keeps its home for a while: a stopped session's log is still there. */
const WRITE = `${NAMES}
if not isMember(me) then return 0 end
for index = 3, #ARGV, 2 do
  local key, record = ARGV[index], ARGV[index + 1]
  redis.call('SREM', at .. '${INCOMING}' .. me, key)
  if record ~= '' then
    redis.call('SET', at .. 'home:' .. key, me)
    redis.call('HSET', at .. '${INVENTORY}' .. me, key, record)
  elseif redis.call('HDEL', at .. '${INVENTORY}' .. me, key) == 1 and redis.call('GET', at .. 'home:' .. key) == me then
    redis.call('PEXPIRE', at .. 'home:' .. key, ${LIMITS.replicaMemoryMs})
  end
end
return 1`;

const HOLDERS = `${NAMES}
local function holds(id, key) return redis.call('HEXISTS', at .. '${INVENTORY}' .. id, key) == 1 end
local function holderOf(key)
  for _, id in ipairs(redis.call('HKEYS', at .. 'members')) do
    if holds(id, key) then return id end
  end
end`;

/** A key that its home still holds counts before one that was given up, such as a box before a stopped session's name. */
const FIND = `${HOLDERS}
if not isMember(me) then return 'wait' end
for _, mustHold in ipairs({true, false}) do
  for index = 4, #ARGV do
    local key = ARGV[index]
    local home = redis.call('GET', at .. 'home:' .. key) or holderOf(key)
    if isMember(home) and (not mustHold or holds(home, key)) then
      if not has('lease:' .. home) or redis.call('SISMEMBER', at .. '${INCOMING}' .. home, key) == 1 then return 'wait' end
      return redis.call('HGET', at .. 'members', home)
    end
  end
end
if has('settling') then return 'wait' end
if ARGV[3] == 'claim' then redis.call('SET', at .. 'home:' .. ARGV[4], me, 'PX', ${LIMITS.replicaMemoryMs}) end
return 'nowhere'`;

const ALL = `${NAMES}
if not isMember(me) or has('settling') then return false end
for _, id in ipairs(redis.call('HKEYS', at .. 'members')) do
  if not has('lease:' .. id) or has('${INCOMING}' .. id) then return false end
end
return redis.call('HVALS', at .. 'members')`;

const LEAVE = `${NAMES}
if not isMember(me) then return end
redis.call('DEL', at .. 'lease:' .. me)
redis.call('ZREM', '${DEADLINES}', at .. 'lease:' .. me)
redis.call('SADD', at .. 'left', me)`;

/** Whether another replica has taken over from the replica with this id. */
export async function wasTakenOver(redis: Redis, id: string): Promise<boolean> {
  return (await redis.call("EVAL", [`${NAMES}\nreturn ${IS_TAKEN_OVER}`, 0, ROOT, id])) === 1;
}

/** The directory, as one replica sees it over one connection. */
export class Directory {
  readonly #redis: Redis;
  readonly #prefix: string;
  readonly #self: Member;

  constructor(redis: Redis, site: string, self: Member) {
    this.#redis = redis;
    this.#prefix = `${ROOT}${createHash("sha256").update(site).digest("hex").slice(0, 16)}:`;
    this.#self = self;
  }

  /** Renews the lease, and takes over from replicas that have none. Undefined if another has taken over from this one. */
  async beat(): Promise<Beat | undefined> {
    type Reply = [number, string[], Beat["incoming"], number] | null;
    const reply = (await this.#run(BEAT, [JSON.stringify(this.#self), LIMITS.replicaLeaseMs])) as Reply;
    return reply ? { isNew: reply[0] === 1, members: reply[1], incoming: reply[2], records: reply[3] } : undefined;
  }

  /** Stores records, and gives up each key that comes without one. False if Redis does not know this replica. */
  async write(entries: [key: string, record: string | undefined][]): Promise<boolean> {
    const fields = entries.flatMap(([key, record = ""]) => [key, record]);
    return (await this.#run(WRITE, fields)) === 1;
  }

  /** The home of the first key that has one. If no key has one, `claims` makes this replica the first key's home. */
  async find(keys: string[], claims: boolean): Promise<Whereabouts> {
    const reply = (await this.#run(FIND, [claims ? "claim" : "", ...keys])) as string;
    return reply === "wait" || reply === "nowhere" ? reply : (JSON.parse(reply) as Member);
  }

  /** The id of the replica whose inventory has this key. */
  async holderOf(key: string): Promise<string | undefined> {
    return ((await this.#run(`${HOLDERS}\nreturn holderOf(ARGV[3]) or false`, [key])) as string | null) ?? undefined;
  }

  /** All replicas. Undefined during a takeover, when some sessions belong to no replica. */
  async members(): Promise<Member[] | undefined> {
    return ((await this.#run(ALL, [])) as string[] | null)?.map((member) => JSON.parse(member) as Member);
  }

  async leave(): Promise<void> {
    await this.#run(LEAVE, []);
  }

  #run(script: string, args: (string | number)[]): Promise<unknown> {
    return this.#redis.call("EVAL", [script, 0, this.#prefix, this.#self.id, ...args]);
  }
}
