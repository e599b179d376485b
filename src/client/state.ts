import {
  accessSync,
  chmodSync,
  closeSync,
  constants,
  existsSync,
  linkSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { parseObject } from "../protocol/attempt.ts";
import { errnoOf, messageOf, SANDBOX_REMEDY, TagentError } from "../protocol/errors.ts";
import { pausePoint } from "../protocol/pause-points.ts";
import { identityOf, isAlive, type ProcessIdentity } from "../settings/process-identity.ts";
import { isSinceBoot, readIfPresent, readRecord, writeRecord } from "../settings/record-file.ts";
import { holdLock, isHidden, namespaceOf, outOfReach } from "./sandbox.ts";

const VERSION = 1;
/** Longer than anyone needs to start a sidecar. An older lock is stale, whoever has its pid now. */
const LOCK_LIFETIME_MS = 15_000;

/** How to reach a state directory's sidecar. `bin/tagent` reads this too, and counts on the order of its keys. */
export interface SidecarRecord extends ProcessIdentity {
  url: string;
  build: string;
  /** Set if the server can hand its sessions over, as the sidecar that starts by itself can. */
  handover?: {
    version: number;
    /** Orders builds, so that only a newer one replaces this sidecar. */
    rank: string;
    /** How the last sidecar ended, if this one has taken over from it. */
    after?: "restart" | "crash";
  };
  /** The PID namespace in which `pid` is valid. Where this is set, the sidecar keeps the file locked. */
  namespace?: string;
}

/** The process that starts the next sidecar. */
export interface StandbyRecord extends ProcessIdentity {
  crashes: number;
  /** The handover record, sealed and in base64. */
  handover: string;
}

/** The files through which the callers of one state directory find, or agree to start, its one sidecar. */
export class StateDirectory {
  readonly home: string;
  readonly logPath: string;
  readonly recordPath: string;
  readonly conversationsPath: string;
  readonly #tokenPath: string;
  readonly #lockPath: string;
  readonly #standbyPath: string;
  readonly #proofPath: string;
  /** The descriptor of the record that this process has published. */
  #recordLock: number | undefined;

  constructor(home: string) {
    this.home = home;
    this.logPath = join(home, "logs.jsonl");
    this.recordPath = join(home, "sidecar.json");
    this.conversationsPath = join(home, "conversations");
    this.#tokenPath = join(home, "token");
    this.#lockPath = join(home, "start.lock");
    this.#standbyPath = join(home, "standby.json");
    this.#proofPath = join(home, "restart.proof");
  }

  /** Makes the directory, for its owner only. */
  prepare(): void {
    try {
      // Where the file system is read-only, a recursive mkdir says ENOENT.
      const existing = nearestExisting(this.home);
      if (existing !== this.home) accessSync(existing, constants.W_OK);
      mkdirSync(this.home, { recursive: true, mode: 0o700 });
      if (statSync(this.home).uid !== process.getuid?.()) throw new Error("it belongs to another user");
      chmodSync(this.home, 0o700);
    } catch (error) {
      throw this.#unusable(error);
    }
  }

  /** The sidecar and its key, if that very process is alive and ours: whoever else has the port must not get the key. */
  find(): (SidecarRecord & { key: string }) | undefined {
    const record = readOwned<SidecarRecord>(this.recordPath);
    const key = record && readIfPresent(this.#tokenPath)?.trim();
    return record && key ? { ...record, key } : undefined;
  }

  /** Throws if a sidecar runs that `find` cannot see from here. */
  refuseIfHidden(): void {
    const record = parseObject<SidecarRecord>(readIfPresent(this.recordPath));
    if (record && isHidden(record, this.recordPath)) throw outOfReach(this.home, "this command cannot see it");
  }

  /** Records this process as the sidecar, unless another one is. */
  publish(address: Omit<SidecarRecord, keyof ProcessIdentity>, key: string): boolean {
    if (readOwned(this.recordPath)) return false;
    this.refuseIfHidden();
    // A sidecar that takes over has the same key, and may find the disk full.
    if (readIfPresent(this.#tokenPath) !== `${key}\n`) {
      writeFileSync(`${this.#tokenPath}.new`, `${key}\n`, { mode: 0o600 });
      renameSync(`${this.#tokenPath}.new`, this.#tokenPath);
    }
    const namespace = namespaceOf("self", "pid");
    if (!this.#claim(this.recordPath, { ...address, namespace }, Number.POSITIVE_INFINITY)) return false;
    if (this.#recordLock !== undefined) closeSync(this.#recordLock);
    this.#recordLock = namespace === undefined ? undefined : holdLock(this.recordPath);
    return true;
  }

  /** Removes the record if it is that of `pid`. */
  withdraw(pid: number): void {
    if (readOwned(this.recordPath)?.pid === pid) rmSync(this.recordPath, { force: true });
  }

  /** The standby's record, if it is alive. If the sidecar is not, the next sidecar is then on its way. */
  findStandby(): StandbyRecord | undefined {
    return readOwned(this.#standbyPath);
  }

  recordStandby(record: StandbyRecord): void {
    writeRecord(this.#standbyPath, VERSION, record);
  }

  withdrawStandby(): void {
    rmSync(this.#standbyPath, { force: true });
  }

  /** How often sidecars had crashed in a row when the last standby ended. The record is then forgotten. */
  takeCrashCount(): number {
    const crashes = readRecord<StandbyRecord>(this.#standbyPath, VERSION)?.crashes ?? 0;
    if (!this.findStandby()) this.withdrawStandby();
    return crashes;
  }

  /** Gives `work` a token by which it can show the sidecar that its caller may write to this directory. */
  async withProof<Result>(work: (proof: string) => Promise<Result>): Promise<Result> {
    const proof = crypto.randomUUID();
    writeFileSync(this.#proofPath, proof, { mode: 0o600 });
    return work(proof).finally(() => rmSync(this.#proofPath, { force: true }));
  }

  isProof(text: string): boolean {
    return text !== "" && text === readIfPresent(this.#proofPath);
  }

  /** Tries to take the lock that gives the right to start a sidecar. */
  tryLock(): boolean {
    return this.#claim(this.#lockPath, {}, LOCK_LIFETIME_MS);
  }

  unlock(): void {
    if (readOwned(this.#lockPath)?.pid === process.pid) rmSync(this.#lockPath, { force: true });
  }

  /** Creates `path`, whole or not at all, unless a live process holds it. */
  #claim(path: string, content: object, lifetimeMs: number): boolean {
    const draft = `${path}.${process.pid}`;
    try {
      // This comes first, since on a full disk it makes the room for the draft.
      removeIfStale(path, lifetimeMs);
      writeFileSync(draft, `${JSON.stringify({ version: VERSION, ...identityOf(process.pid), ...content })}\n`, {
        mode: 0o600,
      });
      return tryLink(draft, path);
    } catch (error) {
      throw this.#unusable(error);
    } finally {
      rmSync(draft, { force: true });
    }
  }

  #unusable(error: unknown): TagentError {
    const message = `Cannot use the state directory ${this.home}: ${messageOf(error)}`;
    const isBarred = errnoOf(error) === "EROFS" || errnoOf(error) === "EPERM";
    const hint = isBarred
      ? `An agent's sandbox is the usual cause. ${SANDBOX_REMEDY} Without a sandbox, set TAGENT_HOME to a writable directory.`
      : "Make room there, or set TAGENT_HOME to a directory of your own.";
    return new TagentError("storage_failed", message, hint);
  }
}

/**
 * Removes a file whose owner has ended, or that is too old. Many callers may find the same file stale, and a slow one
 * must not remove the fresh file that a quick one has made since. So each first links the file under a name made from
 * its inode: only one succeeds, and checks what it really linked.
 */
function removeIfStale(path: string, lifetimeMs: number): void {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found || (readOwned(path) && Date.now() - found.mtimeMs < lifetimeMs)) return;
  void pausePoint("after finding a stale file");
  const ticket = `${path}.stale-${found.ino}-${Math.floor(Date.now() / LOCK_LIFETIME_MS)}`;
  if (!tryLink(path, ticket)) return;
  const linked = statSync(ticket);
  if (linked.ino === found.ino && linked.mtimeMs === found.mtimeMs) rmSync(path, { force: true });
  rmSync(ticket, { force: true });
}

function nearestExisting(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));
}

function tryLink(existing: string, path: string): boolean {
  try {
    linkSync(existing, path);
    return true;
  } catch (error) {
    if (errnoOf(error) === "EEXIST" || errnoOf(error) === "ENOENT") return false;
    throw error;
  }
}

/** The content of a file whose owner is alive. */
function readOwned<Content extends ProcessIdentity>(path: string): Content | undefined {
  const content = parseObject<Content>(readIfPresent(path));
  return content && isAlive(content) && (content.started !== "" || isSinceBoot(path)) ? content : undefined;
}
