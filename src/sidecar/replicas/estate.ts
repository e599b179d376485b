// A replica's estate is what its state directory has on record, less the logs. To inherit is to write another's records
// into one's own directory. From there on, all goes as after a restart.

import type { Logger } from "pino";
import type { ExecuteSessions } from "../../jobs/execute/sessions.ts";
import type { KeyRecord } from "../../places/ledger.ts";
import type { Places } from "../../places/places.ts";
import type { Registry } from "../../sessions/registry.ts";
import type { ExecuteRecord, SessionRecord } from "../../sessions/store.ts";
import { KEYS, POOLS_OF_ONE } from "./homes.ts";

/** One with no field only gives its key a home. */
export interface Holding {
  server?: string;
  terminal?: SessionRecord;
  execute?: ExecuteRecord;
  place?: KeyRecord & { pool: string };
}

export interface Holders {
  places: Places;
  registry: Registry;
  executeSessions: ExecuteSessions;
  log: Logger;
}

export class Estate {
  /** Each key's holding, as JSON. */
  readonly held = new Map<string, string>();
  readonly #holders: Holders;
  readonly #onChange: (key: string) => void;

  constructor(holders: Holders, onChange: (key: string) => void) {
    this.#holders = holders;
    this.#onChange = onChange;
  }

  /** Reads the state directory, and follows it from then on. */
  begin(): void {
    const { store } = this.#holders.registry;
    const { ledger } = this.#holders.places;
    ledger.keep();
    for (const server of [ledger.id, ...ledger.predecessors]) this.#set(KEYS.server(server), { server });
    for (const record of store.unstopped()) this.#noteTerminal(record);
    for (const execute of store.records("execute")) this.#set(KEYS.execute(execute.id), { execute });
    for (const pool of ledger.pools()) for (const record of ledger.keys(pool)) this.#notePlace(pool, record);
    store.on("terminal", (record) => this.#noteTerminal(record));
    store.on("execute", (execute) => this.#set(KEYS.execute(execute.id), { execute }));
    store.on("removed", (kind, id) => this.#set(KEYS[kind](id), undefined));
    ledger.on("saved", (pool, record) => this.#notePlace(pool, record));
    ledger.on("removed", (pool, key) => this.#set(KEYS.place(pool, key), undefined));
    ledger.on("succeeded", (server) => this.#set(KEYS.server(server), undefined));
  }

  /**
   * Takes up what a server that has ended left to this one. Nothing is awaited, so no request and no sweep sees half of
   * it. `lastSeq` gives the number from which a session's events go on.
   */
  takeUp(
    holdings: [key: string, holding: Holding][],
    lastSeq: (session: SessionRecord | ExecuteRecord) => number,
  ): void {
    const { places, registry, executeSessions, log } = this.#holders;
    for (const [, { server }] of holdings) if (server) places.ledger.addPredecessor(server);
    for (const [, { place }] of holdings) if (place) places.inherit(place.pool, place);
    const terminals: SessionRecord[] = [];
    for (const [key, holding] of holdings) {
      const { terminal, execute } = holding;
      if (execute) executeSessions.add({ ...execute, after_seq: lastSeq(execute) });
      if (terminal?.transient || terminal?.lost) this.#set(key, undefined);
      else if (terminal) terminals.push({ ...terminal, after_seq: lastSeq(terminal) });
      else if (!execute) this.#set(key, holding);
    }
    registry.inherit(terminals);
    log.info({ from: places.ledger.predecessors, records: holdings.length }, "took over from another replica");
  }

  #noteTerminal(terminal: SessionRecord): void {
    const isLive = terminal.stopped_at === undefined;
    this.#set(KEYS.terminal(terminal.id), isLive ? { terminal } : undefined);
    const { name } = terminal;
    // A later session may have the name by now.
    if (name !== undefined) this.#set(KEYS.name(name), isLive || this.#holders.registry.find(name) ? {} : undefined);
  }

  #notePlace(pool: string, { key, runtime }: KeyRecord): void {
    this.#set(KEYS.place(pool, key), { place: { pool, key, runtime } });
    if (POOLS_OF_ONE.has(pool)) this.#set(KEYS.pool(pool), {});
  }

  #set(key: string, holding: Holding | undefined): void {
    if (holding) this.held.set(key, JSON.stringify(holding));
    else this.held.delete(key);
    this.#onChange(key);
  }
}
