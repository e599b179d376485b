// Makes pods. A manifest has to name the directories that go on a volume, and a user's number, but only the image knows
// those. So they are looked up first, in a short-lived pod.

import { resolve } from "node:path/posix";
import { setTimeout as delay } from "node:timers/promises";
import type { V1PersistentVolumeClaim, V1Pod } from "@kubernetes/client-node";
import { LRUCache } from "lru-cache";
import { serverStopping, TagentError } from "../../protocol/errors.ts";
import { DEFAULT_IMAGE } from "../../protocol/terminal.ts";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import type { PlaceRequest, ProviderContext } from "../provider.ts";
import type { Access } from "./access.ts";
import { awaitStart } from "./await-start.ts";
import { unlessForbidden } from "./collection.ts";
import type { Namespace } from "./namespace.ts";
import { readParts, removeParts } from "./parts.ts";
import { Pod, recordOf } from "./pod.ts";
import { containerOf, digestOf, type NumericUser, podSpec } from "./pod-spec.ts";
import { ClusterRefusal } from "./refusal.ts";
import { claimSpec, keptDirectories, type Layout, requireUnshared, withClaim, withWorkDirectory } from "./volume.ts";

/** The value of `kubernetes_storage_class` that turns claims off. */
const NO_STORAGE = "none";
const NOBODY: NumericUser = { uid: 65534, gid: 65534 };
const REMEMBERED_IMAGES = 100;
/** No volume can be mounted at `/`. A box whose image starts there, or has no home for the user, gets these instead. */
const FALLBACK = { workDirectory: "/app", home: "/home/tagent" };
const CANNOT_BE_KEPT = /^(?!\/)|^\/($|(dev|proc|sys|tmp\/home)(\/|$))/;
/** A quota goes on counting a pod for a moment after its removal. */
const QUOTA_LAG = { lookMs: 250, giveUpMs: 2000 };

export interface Order extends Access {
  template: V1Pod;
  request: PlaceRequest;
}

type Waiter = Pick<PlaceRequest, "progress" | "signal">;

export class PodMaker {
  readonly #context: ProviderContext;
  /** The digest that each image's name stood for when a pod of it last started. No API tells that beforehand. */
  readonly #digests = new LRUCache<string, string>({ max: REMEMBERED_IMAGES });
  readonly #layouts = new LRUCache<string, Layout & { digest?: string }>({ max: REMEMBERED_IMAGES });

  constructor(context: ProviderContext) {
    this.#context = context;
  }

  latestDigest(image: string): string | undefined {
    return this.#digests.get(image);
  }

  /** The manifest for a request, under a new name and with no volume. */
  manifest({ template, request }: Order, user?: NumericUser): V1Pod {
    const { settings, owner, followsCallers } = this.#context;
    return podSpec(template, {
      ...request,
      user,
      oci_runtime: request.oci_runtime ?? settings.ociRuntime,
      defaultImage: settings.image ?? DEFAULT_IMAGE,
      // A sidecar's pods get no installation label, or the installation's next server would take them for its own.
      installation: followsCallers ? undefined : settings.kubernetes.installation,
      owner,
    });
  }

  /**
   * The storage class that a new box would get, if any. Reading the cluster's default class needs rights beyond a
   * namespace, but a dry run of a claim shows it too.
   */
  async storageClass(order: Order): Promise<string | undefined> {
    const { storageClass } = order.settings;
    if (storageClass === NO_STORAGE) return undefined;
    const trial = withinQuota(() =>
      order.namespace.claims.create(claimSpec(this.manifest(order), order.settings), { dryRun: true }),
    );
    return (
      (await (storageClass === undefined ? trial.catch(unlessForbidden) : trial))?.spec?.storageClassName || undefined
    );
  }

  async create(order: Order): Promise<Pod> {
    const { user: name, workDirectory } = order.request;
    const hasStorage = (await this.storageClass(order)) !== undefined;
    const user = name ? await this.#resolveUser(order, name) : undefined;
    const manifest = this.manifest(order, user);
    if (workDirectory) requireUnshared(manifest, workDirectory);
    const kept = hasStorage ? await this.#createWithClaim(order, user) : undefined;
    return kept ?? this.#start(order, workDirectory ? withWorkDirectory(manifest, workDirectory) : manifest);
  }

  /** Creates a pod, unless the manifest is that of one that exists, and waits until it runs. */
  async launch(namespace: Namespace, manifest: V1Pod, waiter: Waiter = {}): Promise<V1Pod> {
    const { settings, stopping } = this.#context;
    const signal = AbortSignal.any([waiter.signal ?? [], stopping ?? []].flat());
    try {
      signal.throwIfAborted();
      // This call is never aborted, or a removal could reach the cluster before the pod is made.
      const created = manifest.metadata?.uid ? manifest : await withinQuota(() => namespace.pods.create(manifest));
      const timeoutMs = settings.kubernetes.startTimeoutMs || Number.POSITIVE_INFINITY;
      const running = await awaitStart(namespace, created, { timeoutMs, signal, progress: waiter.progress });
      this.#digests.set(containerOf(running).image ?? "", digestOf(running));
      return running;
    } catch (error) {
      throw stopping?.aborted ? serverStopping() : error;
    }
  }

  async #createWithClaim(order: Order, user: NumericUser | undefined): Promise<Pod | undefined> {
    const plain = this.manifest(order, user);
    const key = JSON.stringify([order.namespace.host, containerOf(plain).image, user, order.template]);
    const remembered = this.#layouts.get(key);
    const layout = remembered ?? (await this.#lookUpLayout(order, user));
    this.#layouts.set(key, layout);
    const { workDirectory = layout.workDirectory, alsoKept = "." } = order.request;
    const others = [resolve(workDirectory, alsoKept)].filter((path) => !CANNOT_BE_KEPT.test(path));
    const manifest = withClaim(plain, { ...layout, workDirectory, others });
    const pod = manifest && (await this.#start(order, manifest));
    if (!pod || !remembered || pod.madeFrom?.digest === remembered.digest) return pod;
    this.#layouts.delete(key);
    await pod.destroy("its image has changed, and may have other directories");
    return this.#createWithClaim(order, user);
  }

  async #start({ namespace, template, settings, request }: Order, manifest: V1Pod): Promise<Pod> {
    const { owner, stopping } = this.#context;
    let claim: V1PersistentVolumeClaim | undefined;
    try {
      if (keptDirectories(manifest)) claim = await namespace.claims.create(claimSpec(manifest, settings));
      const running = await this.launch(namespace, manifest, request);
      const madeFrom = { namespace, template, settings, digest: digestOf(running) };
      return await Pod.open(namespace, owner, running, { madeFrom, variables: request.env ?? {} });
    } catch (error) {
      const reason = request.signal?.aborted || stopping?.aborted ? "its start was cancelled" : "it failed to start";
      // What cannot be removed now is left to the next sweep.
      const parts = await readParts(namespace, recordOf(namespace, manifest)).catch(() => ({ claim }));
      await removeParts(namespace, owner, parts, reason).catch(() => {});
      throw error;
    }
  }

  async #lookInside<Found>(
    order: Order,
    user: NumericUser | undefined,
    look: (pod: Pod) => Promise<Found>,
  ): Promise<Found> {
    const pod = await this.#start({ ...order, request: { ...order.request, env: {} } }, this.manifest(order, user));
    return look(pod).finally(() => pod.destroy("it only served to look into the image"));
  }

  #lookUpLayout(order: Order, user: NumericUser | undefined): Promise<Layout & { digest?: string }> {
    return this.#lookInside(order, user, async ({ system, cwd, env: { HOME = "" }, madeFrom, record }) => {
      const { output } = await system.run("show /proc/$$/status");
      const [uid, gid] = ["Uid", "Gid"].map((field) =>
        Number(new RegExp(`^${field}:\\s(\\d+)`, "m").exec(output)?.[1] ?? 0),
      );
      // A cluster such as OpenShift assigns the group itself, and refuses any other.
      const admitted = await order.namespace.pods.read(record.container ?? "");
      return {
        workDirectory: CANNOT_BE_KEPT.test(cwd) ? FALLBACK.workDirectory : cwd,
        home: CANNOT_BE_KEPT.test(HOME) ? FALLBACK.home : HOME.replace(/\/+$/, ""),
        group: uid === 0 || admitted?.spec?.securityContext?.fsGroup !== undefined ? undefined : gid,
        digest: madeFrom?.digest,
      };
    });
  }

  /** Kubernetes takes a user only as a number. */
  async #resolveUser(order: Order, text: string): Promise<NumericUser> {
    const [user = "", group = ""] = text.split(/:(.*)/s);
    if (/^\d+$/.test(user) && /^\d*$/.test(group)) return { uid: Number(user), gid: group ? Number(group) : undefined };
    return this.#lookInside(order, NOBODY, async ({ system }) => {
      const lookUp = async (name: string, file: string): Promise<number> => {
        if (/^\d+$/.test(name)) return Number(name);
        const script = `while IFS=: read -r name _ id _; do [ "$name" != ${quote(name)} ] || echo "$id"; done <${file}`;
        const id = Number.parseInt((await system.run(script)).output, 10);
        if (id >= 0) return id;
        throw new TagentError("invalid_argument", `The image's ${file} has no ${name}`, "Give --user as uid[:gid].");
      };
      return { uid: await lookUp(user, "/etc/passwd"), gid: group ? await lookUp(group, "/etc/group") : undefined };
    });
  }
}

async function withinQuota<Made>(create: () => Promise<Made>): Promise<Made> {
  for (const deadline = performance.now() + QUOTA_LAG.giveUpMs; ; await delay(QUOTA_LAG.lookMs)) {
    try {
      return await create();
    } catch (error) {
      if (!(error instanceof ClusterRefusal && error.code === "limit_reached") || performance.now() > deadline)
        throw error;
    }
  }
}
