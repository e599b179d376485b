// A server's inventory is the records in its state directory: its sessions and its boxes, but no logs. To take over from
// another server is to write that server's records into this server's directory. The rest goes as after a restart.

import type { Logger } from "pino";
import type { ExecuteSessions } from "../../jobs/execute/sessions.ts";
import type { BoxRecord, KeyRecord } from "../../places/ledger.ts";
import type { Places } from "../../places/places.ts";
import type { Registry } from "../../sessions/registry.ts";
import type { ExecuteRecord, SessionRecord } from "../../sessions/store.ts";
import { KEYS, POOLS_OF_ONE } from "./homes.ts";

/** The record under one key of an inventory. An empty holding only says that the key's home is this server. */
export interface Holding {
  server?: string;
  terminal?: SessionRecord;
  execute?: ExecuteRecord;
  box?: BoxRecord;
  /** A pool's box, under the key by which requests name it. An earlier release wrote no `box` beside it. */
  place?: KeyRecord & { pool: string };
}

export interface Holders {
  places: Places;
  registry: Registry;
  executeSessions: ExecuteSessions;
  log: Logger;
}

export class Inventory {
  /** Each key's holding, as JSON. */
  readonly held = new Map<string, string>();
  readonly #holders: Holders;
  readonly #onChange: (key: string) => void;

  constructor(holders: Holders, onChange: (key: string) => void) {
    this.#holders = holders;
    this.#onChange = onChange;
  }

  /** Reads the state directory, and follows its changes from then on. */
  begin(): void {
    const { store } = this.#holders.registry;
    const { ledger } = this.#holders.places;
    ledger.keep();
    for (const server of [ledger.id, ...ledger.formerOwners]) this.#set(KEYS.server(server), { server });
    for (const record of store.unstopped()) this.#noteTerminal(record);
    for (const execute of store.records("execute")) this.#set(KEYS.execute(execute.id), { execute });
    for (const record of ledger.boxes()) this.#noteBox(record, true);
    store.on("terminal", (record) => this.#noteTerminal(record));
    store.on("execute", (execute) => this.#set(KEYS.execute(execute.id), { execute }));
    store.on("removed", (kind, id) => this.#set(KEYS[kind](id), undefined));
    ledger.on("boxSaved", (record) => this.#noteBox(record, true));
    ledger.on("boxRemoved", (record) => this.#noteBox(record, false));
    ledger.on("formerOwnerRemoved", (server) => this.#set(KEYS.server(server), undefined));
  }

  /**
   * Takes up the records of a server that has ended. Nothing is awaited, so no request and no sweep sees only some of
   * them. `lastSeq` gives the number from which a session's events go on.
   */
  takeUp(
    holdings: [key: string, holding: Holding][],
    lastSeq: (session: SessionRecord | ExecuteRecord) => number,
  ): void {
    const { places, registry, executeSessions, log } = this.#holders;
    for (const [, { server }] of holdings) if (server) places.ledger.addFormerOwner(server);
    for (const [, { box }] of holdings) if (box) places.boxes.takeUp(box);
    for (const [, { place }] of holdings) if (place) places.boxes.adoptKey(place.pool, place);
    const terminals: SessionRecord[] = [];
    for (const [key, holding] of holdings) {
      const { terminal, execute } = holding;
      if (execute) executeSessions.add({ ...execute, after_seq: lastSeq(execute) });
      if (terminal?.transient || terminal?.lost) this.#set(key, undefined);
      else if (terminal) terminals.push({ ...terminal, after_seq: lastSeq(terminal) });
      else if (!execute) this.#set(key, holding);
    }
    registry.takeUp(terminals);
    log.info({ from: places.ledger.formerOwners, records: holdings.length }, "took over from another replica");
  }

  #noteTerminal(terminal: SessionRecord): void {
    const isLive = terminal.stopped_at === undefined;
    this.#set(KEYS.terminal(terminal.id), isLive ? { terminal } : undefined);
    const { name } = terminal;
    // A later session may have the name by now.
    if (name !== undefined) this.#set(KEYS.name(name), isLive || this.#holders.registry.find(name) ? {} : undefined);
  }

  #noteBox(box: BoxRecord, exists: boolean): void {
    const { name, pool, key, runtime } = box;
    this.#set(KEYS.box(name), exists ? { box } : undefined);
    if (pool === undefined || key === undefined) return;
    this.#set(KEYS.place(pool, key), exists ? { place: { pool, key, runtime } } : undefined);
    if (POOLS_OF_ONE.has(pool)) this.#set(KEYS.pool(pool), {});
  }

  #set(key: string, holding: Holding | undefined): void {
    if (holding) this.held.set(key, JSON.stringify(holding));
    else this.held.delete(key);
    this.#onChange(key);
  }
}
