// A server in a pod loses its state directory whenever that pod is replaced. With neither Redis nor a volume, only the
// boxes last. So each bears the installation's name as a label, and its own records as an annotation: on its volume claim
// if it has one, and otherwise on its pod.
// The next server reads the annotations before it listens, and takes the pods over as one replica does from another.

import { setTimeout as delay } from "node:timers/promises";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { canChangeOwner, machineOf, providerOf } from "../../runtime/kinds.ts";
import type { NotedPlace, Provider } from "../../runtime/provider.ts";
import { parseRecord } from "../../settings/record-file.ts";
import { isInteractiveShell } from "../../shell/dialects.ts";
import type { Tenant } from "../lifecycle.ts";
import type { CoreServices } from "../services.ts";
import { KEYS } from "./homes.ts";
import { type Holding, Inventory } from "./inventory.ts";

const VERSION = 1;
const RETRY_MS = 2000;
const EXECUTE_POOL = "execute";

/** One pod's records, by their keys. */
type Holdings = Record<string, Holding>;

/** Call this before the server listens. It throws if the pods cannot be listed, since their users would get new pods. */
export async function joinInstallation(server: CoreServices): Promise<void> {
  const { settings, deployment, places, lifecycle } = server;
  if (!deployment || settings.kubernetes.installation === undefined) return;
  if (settings.redisUrl !== undefined || !canChangeOwner(settings.runtime)) {
    const message = "kubernetes_installation is for one server whose runtime is kubernetes, and that has no Redis";
    throw new TagentError("invalid_settings", message, "Leave it out. Replicas keep their records in Redis.");
  }
  const provider: Provider = await places.provider(places.defaultKind);
  const site = await places.sharedSite();
  const found = (await provider.readNotes?.(site)) ?? [];
  lifecycle.add(new Installation(server, found, async (pod, note) => provider.writeNote?.(site, pod, note)));
}

class Installation implements Tenant {
  readonly #server: CoreServices;
  readonly #found: NotedPlace[];
  readonly #write: (pod: string, note: string) => Promise<void>;
  readonly #inventory: Inventory;
  readonly #podOfKey = new Map<string, string>();
  readonly #holdingsOfPod = new Map<string, Holdings>();
  /** The pods whose annotation is out of date, and the writes that are under way. */
  readonly #outdated = new Set<string>();
  readonly #writes = new Map<string, Promise<void>>();
  readonly #ending = new AbortController();

  constructor(server: CoreServices, found: NotedPlace[], write: (pod: string, note: string) => Promise<void>) {
    this.#server = server;
    this.#found = found;
    this.#write = write;
    this.#inventory = new Inventory(server, (key) => this.#noteChange(key));
  }

  /** The records are taken up before the first `await`, so that no request can miss them. */
  async begin(): Promise<void> {
    const { places } = this.#server;
    this.#inventory.begin();
    const others = this.#found.splice(0).filter(({ owner }) => owner !== places.ledger.id);
    const holdings = new Map(others.flatMap((pod) => this.#recordsOf(pod)));
    const fresh = [...holdings].filter(([key]) => !this.#inventory.held.has(key));
    // The earlier log is gone, and nothing says how many events it had. Listeners count on numbers that only rise, so
    // the numbers go on from the session's age in milliseconds.
    if (fresh.length > 0) this.#inventory.takeUp(fresh, ({ started_at }) => Math.max(0, Date.now() - started_at));
    await this.#insist("pods were not taken over", () => places.finishTakeover());
  }

  async end(): Promise<void> {
    this.#ending.abort();
    await Promise.all(this.#writes.values());
  }

  #recordsOf({ name, owner, note }: NotedPlace): [key: string, holding: Holding][] {
    const holdings = parseRecord<{ holdings?: Holdings }>(note, VERSION)?.holdings;
    if (note !== undefined && !holdings) this.#server.places.keepStrays(`the records on the pod ${name}`);
    return [[KEYS.server(owner), { server: owner }], ...Object.entries(holdings ?? {})];
  }

  #noteChange(key: string): void {
    const holding = this.#holding(key);
    const [before, pod] = [this.#podOfKey.get(key), this.#podOf(holding)];
    if (before !== undefined) this.#change(before, key, undefined);
    if (pod !== undefined) this.#change(pod, key, holding);
    // A session of `/execute` has its record before it has a pod.
    if (holding.place?.pool === EXECUTE_POOL) this.#noteChange(KEYS.execute(holding.place.key));
  }

  /**
   * A key's holding, as it goes into an annotation. Whoever can list pods can read annotations, so two things that may
   * hold a password are left out: the command that opened an entered shell, and the arguments of a program that is not a
   * shell. Such a program is never run again.
   */
  #holding(key: string): Holding {
    const holding = JSON.parse(this.#inventory.held.get(key) ?? "{}") as Holding;
    const { terminal } = holding;
    if (terminal && !isInteractiveShell([terminal.shell, ...terminal.args])) terminal.args = [];
    if (terminal?.entered !== undefined) terminal.entered = "…";
    return holding;
  }

  #podOf({ terminal, box, place, execute }: Holding): string | undefined {
    if (execute) return this.#podOfKey.get(KEYS.place(EXECUTE_POOL, execute.id));
    const runtime = terminal && !terminal.transient ? terminal.runtime : (box ?? place)?.runtime;
    return runtime && canChangeOwner(providerOf(runtime)) ? machineOf(runtime) : undefined;
  }

  #change(pod: string, key: string, holding: Holding | undefined): void {
    const { [key]: _earlier, ...holdings } = this.#holdingsOfPod.get(pod) ?? {};
    if (holding) holdings[key] = holding;
    if (holding) this.#podOfKey.set(key, pod);
    else this.#podOfKey.delete(key);
    if (Object.keys(holdings).length > 0) this.#holdingsOfPod.set(pod, holdings);
    else this.#holdingsOfPod.delete(pod);
    this.#outdated.add(pod);
    if (!this.#writes.has(pod)) this.#writes.set(pod, this.#keepWriting(pod));
  }

  /** One write at a time for each pod, so that an older annotation cannot overwrite a newer one. */
  async #keepWriting(pod: string): Promise<void> {
    // Wait a moment, so that changes that are made together go into one write.
    await Promise.resolve();
    const note = (): string => JSON.stringify({ version: VERSION, holdings: this.#holdingsOfPod.get(pod) ?? {} });
    while (this.#outdated.delete(pod)) {
      await this.#insist(`the records of the pod ${pod} were not saved`, () => this.#write(pod, note()));
    }
    this.#writes.delete(pod);
  }

  /** Tries `work` until it succeeds or the server ends. */
  async #insist(failure: string, work: () => Promise<void>): Promise<void> {
    const { signal } = this.#ending;
    for (let told: string | undefined; ; ) {
      const reason = await work().then(() => undefined, messageOf);
      if (reason !== undefined && reason !== told) this.#server.log.warn({ reason }, failure);
      if (reason === undefined || signal.aborted) return;
      told = reason;
      await delay(RETRY_MS, undefined, { signal, ref: false }).catch(() => {});
    }
  }
}
