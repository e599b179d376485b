import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { readRecord, writeRecord } from "../settings/record-file.ts";

const VERSION = 1;

interface OwnershipRecord {
  owner: string;
  engines: string[];
  /** For those that speak TLS, the directory of their certificates. A later server may have another environment. */
  certificates?: Record<string, string | undefined>;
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

  certificatesOf(host: string): string | undefined {
    return this.#record.certificates?.[host];
  }

  /** Comes before a container is made there, so that no crash can leave one that nobody looks for. */
  addEngine({ host, certificates }: { host: string; certificates?: string }): void {
    if (this.engines.includes(host) && this.certificatesOf(host) === certificates) return;
    this.#save([...new Set([...this.engines, host])], { [host]: certificates });
  }

  removeEngine(host: string): void {
    this.#save(
      this.engines.filter((other) => other !== host),
      { [host]: undefined },
    );
  }

  get #record(): OwnershipRecord {
    this.#loaded ??= readRecord(this.#path, VERSION) ?? { owner: randomBytes(8).toString("hex"), engines: [] };
    return this.#loaded;
  }

  #save(engines: string[], certificates: OwnershipRecord["certificates"]): void {
    const record = { owner: this.owner, engines, certificates: { ...this.#record.certificates, ...certificates } };
    writeRecord(this.#path, VERSION, record);
    this.#loaded = record;
  }
}
