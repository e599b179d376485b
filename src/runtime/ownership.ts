import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { readRecord, writeRecord } from "../settings/record-file.ts";

const VERSION = 1;

interface OwnershipRecord {
  owner: string;
  engines: string[];
}

/** What marks a state directory's containers, and where it may have some. It moves with the directory. */
export class Ownership {
  readonly #path: string;
  #loaded: OwnershipRecord | undefined;

  constructor(home: string) {
    this.#path = join(home, "owner.json");
  }

  get owner(): string {
    return this.#record.owner;
  }

  get engines(): readonly string[] {
    return this.#record.engines;
  }

  /** Comes before a container is made there, so that no crash can leave one that nobody looks for. */
  addEngine(host: string): void {
    if (!this.engines.includes(host)) this.#save([...this.engines, host]);
  }

  removeEngine(host: string): void {
    this.#save(this.engines.filter((other) => other !== host));
  }

  get #record(): OwnershipRecord {
    this.#loaded ??= readRecord(this.#path, VERSION) ?? { owner: randomBytes(8).toString("hex"), engines: [] };
    return this.#loaded;
  }

  #save(engines: string[]): void {
    const record = { owner: this.owner, engines };
    writeRecord(this.#path, VERSION, record);
    this.#loaded = record;
  }
}
