import { isDeepStrictEqual } from "node:util";
import PQueue from "p-queue";
import { TagentError } from "../../protocol/errors.ts";
import { DEFAULT_IMAGE } from "../../protocol/terminal.ts";
import { OWNER_LABEL, RUN_LABEL } from "../confinement.ts";
import { machineOf, type RuntimeRecord } from "../kinds.ts";
import type {
  FoundPlace,
  NotedPlace,
  PlaceRequest,
  Provider,
  ProviderContext,
  Site,
  SpareFit,
  StoppedPlace,
  Sweep,
} from "../provider.ts";
import type { Runtime } from "../runtime.ts";
import { type Access, accessFor, recordedNamespace } from "./access.ts";
import { requireClient } from "./client.ts";
import { nameOf, type Resource, unlessForbidden } from "./collection.ts";
import { whyEnded } from "./fate.ts";
import { resumeBox, stopBox } from "./life-cycle.ts";
import { type Order, PodMaker } from "./maker.ts";
import type { Namespace } from "./namespace.ts";
import { giveTo, listParts, removeParts } from "./parts.ts";
import { Pod } from "./pod.ts";
import { containerOf, INSTALLATION_LABEL, ownerOf } from "./pod-spec.ts";
import { readTemplate } from "./template.ts";

const NOT_FOR_PODS = {
  mounts: "A pod cannot have mounts from here. Copy files with `pty cp`, or put volumes in kubernetes_pod_template.",
  network: "A pod is on the cluster's network. A NetworkPolicy can cut it off.",
  pids_limit: "A pod's process limit is its kubelet's podPidsLimit.",
} as const;
const NOTE_ANNOTATION = "tagent.records";
/** A sweep may find thousands of pods, and each call is a connection. */
const CALLS_AT_ONCE = 20;

/** Pods in the namespace that the operator, or a sidecar's caller, chose. */
export class KubernetesProvider implements Provider {
  readonly #context: ProviderContext;
  readonly #maker: PodMaker;
  readonly #calls = new PQueue({ concurrency: CALLS_AT_ONCE });
  /** How the latest pod in each namespace was reached. A credential plugin may need that caller's variables. */
  readonly #lastUsed = new Map<string, Access>();

  constructor(context: ProviderContext) {
    this.#context = context;
    this.#maker = new PodMaker(context);
  }

  async create(request: PlaceRequest): Promise<Runtime> {
    for (const [field, hint] of Object.entries(NOT_FOR_PODS)) {
      if (request[field as keyof typeof NOT_FOR_PODS] === undefined) continue;
      throw new TagentError("invalid_argument", `${field} cannot be set for a pod`, hint);
    }
    const order = await this.#orderFor(request);
    const { namespace, paths, env, settings } = order;
    this.#lastUsed.set(namespace.host, { namespace, paths, env, settings });
    this.#context.owner.addSite({ kind: "kubernetes", host: namespace.host, certificates: paths });
    return this.#maker.create(order);
  }

  async attach(record: RuntimeRecord): Promise<Runtime | undefined> {
    if (!record.container || !record.engine) return undefined;
    return resumeBox(await this.#recorded(record.engine), this.#context.owner, record, this.#maker);
  }

  async stop(record: RuntimeRecord): Promise<StoppedPlace | undefined> {
    if (!record.container || !record.engine) return undefined;
    const namespace = await this.#recorded(record.engine);
    return this.#calls.add(() => stopBox(namespace, this.#context.owner, record));
  }

  async survey(host: string): Promise<Map<string, "running" | "stopped">> {
    const { id, formerOwners } = this.#context.owner;
    const boxes = await listParts(await this.#recorded(host), ownedBy([id, ...formerOwners]));
    const states = new Map<string, "running" | "stopped">();
    for (const [name, { pod, claim }] of boxes) {
      if (!whyEnded(name, pod)) states.set(name, "running");
      else if (claim) states.set(name, "stopped");
    }
    return states;
  }

  async sweep(host: string, isWanted: (found: FoundPlace) => boolean, sweep?: Sweep): Promise<number> {
    const { owner } = this.#context;
    const namespace = await this.#recorded(host);
    const boxes = await listParts(namespace, ownedBy([owner.id]));
    const unwanted = [...boxes].filter(([container, { pod, claim }]) => {
      const run = (claim ?? pod)?.metadata?.labels?.[RUN_LABEL];
      return !isWanted({ record: { kind: "kubernetes", container }, run });
    });
    await this.#calls.addAll(
      unwanted.map(
        ([, parts]) =>
          () =>
            removeParts(namespace, owner, parts, sweep?.reason),
      ),
    );
    return boxes.size - unwanted.length;
  }

  async site(): Promise<Site> {
    const { namespace, paths } = await accessFor(this.#context);
    return { kind: "kubernetes", host: namespace.host, certificates: paths };
  }

  async takeOver(host: string, owners: readonly string[]): Promise<void> {
    const namespace = await this.#recorded(host);
    const boxes = await listParts(namespace, ownedBy(owners));
    await this.#calls.addAll([...boxes.values()].map((parts) => () => giveTo(namespace, this.#context.owner, parts)));
  }

  /** A stopped box has no pod, so the note goes on the claim if there is one. */
  async writeNote(host: string, container: string, note: string): Promise<void> {
    const { pods, claims } = await this.#recorded(host);
    await this.#calls.add(async () => {
      const claim = await claims.read(container).catch(unlessForbidden);
      await (claim ? claims : pods).mark(container, { annotations: { [NOTE_ANNOTATION]: note } });
    });
  }

  async readNotes(host: string): Promise<NotedPlace[]> {
    const selector = `${OWNER_LABEL},${INSTALLATION_LABEL}=${this.#context.settings.kubernetes.installation}`;
    const boxes = await listParts(await this.#recorded(host), selector);
    const madeAt = ({ metadata }: Resource): number => new Date(metadata?.creationTimestamp ?? 0).getTime();
    return [...boxes.values()]
      .map(({ pod, claim }): Resource => claim ?? pod ?? {})
      .sort((one, other) => madeAt(one) - madeAt(other))
      .map((it) => ({ name: nameOf(it), owner: ownerOf(it), note: it.metadata?.annotations?.[NOTE_ANNOTATION] }));
  }

  async judgeSpare(spare: Runtime, request: PlaceRequest): Promise<SpareFit> {
    const order = await this.#orderFor(request);
    const { namespace, settings, template } = order;
    const { record } = spare;
    const made = spare instanceof Pod ? spare.madeFrom : undefined;
    const isSameWay = namespace.host === record.engine && isDeepStrictEqual(namespace.user, made?.namespace.user);
    const fixed = ["podTemplate", "storageClass", "storageBytes"] as const;
    if (!isSameWay || fixed.some((name) => settings[name] !== made?.settings[name])) return "differs";
    if (record.keptDirectories && request.alsoKept !== undefined) return "differs";
    const digest = this.#maker.latestDigest(record.image ?? "") ?? made?.digest;
    if (digest !== made?.digest || !isDeepStrictEqual(template, made?.template)) return "stale";
    if (containerOf(this.#maker.manifest(order)).image !== record.image) return "differs";
    return whyEnded("", await namespace.pods.read(machineOf(record))) ? "stale" : "fits";
  }

  describe(): string {
    const { image = DEFAULT_IMAGE, kubernetes } = this.#context.settings;
    return `in a Linux container${kubernetes.podTemplate === undefined ? ` of the image ${image}` : ""} on Kubernetes`;
  }

  checkInstalled(): void {
    requireClient();
  }

  /** A dry run meets the same Role, quota and policies as a real pod. Only a node could tell about the image. */
  async check(): Promise<{ server: string; namespace: string; image?: string; storageClass?: string }> {
    const order = await this.#orderFor({ key: "check" });
    const { namespace } = order;
    const pod = this.#maker.manifest(order);
    await namespace.pods.create(pod, { dryRun: true });
    const storageClass = await this.#maker.storageClass(order);
    // Nothing has this name. So a call that the Role allows ends in "not found", and any other call throws.
    const name = nameOf(pod);
    const used = storageClass ? [namespace.pods, namespace.claims] : [namespace.pods];
    const calls = used.flatMap((objects) => [objects.list(ownedBy([name])), objects.read(name), objects.delete(pod)]);
    await Promise.all([...calls, namespace.checkExec(name)]);
    return { server: namespace.server, namespace: namespace.name, image: containerOf(pod).image, storageClass };
  }

  async #orderFor(request: PlaceRequest): Promise<Order> {
    const access = await accessFor(this.#context, request);
    return { ...access, request, template: await readTemplate(access.settings.podTemplate) };
  }

  #recorded(host: string): Promise<Namespace> {
    return recordedNamespace(this.#context, host, this.#lastUsed.get(host));
  }
}

function ownedBy(owners: readonly string[]): string {
  return `${OWNER_LABEL} in (${owners.join(",")})`;
}
