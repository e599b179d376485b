import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { V1Pod } from "@kubernetes/client-node";
import { LRUCache } from "lru-cache";
import PQueue from "p-queue";
import { serverStopping, TagentError } from "../../protocol/errors.ts";
import { DEFAULT_IMAGE } from "../../protocol/terminal.ts";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Caller, originOf, settingsAt } from "../caller.ts";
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
  Sweep,
} from "../provider.ts";
import type { Environment, Runtime } from "../runtime.ts";
import { awaitStart } from "./await-start.ts";
import { requireClient } from "./client.ts";
import { whyEnded } from "./fate.ts";
import { kubeconfigPaths, loadKubeconfig } from "./kubeconfig.ts";
import { Namespace } from "./namespace.ts";
import { Pod, removePod } from "./pod.ts";
import {
  containerOf,
  INSTALLATION_LABEL,
  isOriginal,
  type NumericUser,
  ownerOf,
  type PodRequest,
  podSpec,
} from "./pod-spec.ts";
import { ClusterRefusal } from "./refusal.ts";
import { readTemplate } from "./template.ts";

const NOT_FOR_PODS = {
  mounts: "A pod cannot have mounts from here. Copy files with `pty cp`, or put volumes in kubernetes_pod_template.",
  network: "A pod is on the cluster's network. A NetworkPolicy can cut it off.",
  pids_limit: "A pod's process limit is its kubelet's podPidsLimit.",
} as const;
const NOTE_ANNOTATION = "tagent.records";
const NOBODY: NumericUser = { uid: 65534, gid: 65534 };
/** A sweep may find thousands of pods, and each call is a connection. */
const CALLS_AT_ONCE = 20;
const REMEMBERED_IMAGES = 100;

/** A namespace, and what it was reached with. */
interface Access {
  namespace: Namespace;
  /** The kubeconfig's files, as a value of `KUBECONFIG`. */
  paths: string;
  env: Environment;
  settings: Settings["kubernetes"];
}

/** Pods in the namespace that the operator, or a sidecar's caller, chose. */
export class KubernetesProvider implements Provider {
  readonly #context: ProviderContext;
  readonly #defaultImage: string;
  readonly #calls = new PQueue({ concurrency: CALLS_AT_ONCE });
  /** How the latest pod in each namespace was reached. A credential plugin may need that caller's variables. */
  readonly #lastUsed = new Map<string, Access>();
  /** The digest that each image's name stood for when a pod of it last started. No API tells that beforehand. */
  readonly #digests = new LRUCache<string, string>({ max: REMEMBERED_IMAGES });

  constructor(context: ProviderContext) {
    this.#context = context;
    this.#defaultImage = context.settings.image ?? DEFAULT_IMAGE;
  }

  async create(request: PlaceRequest): Promise<Runtime> {
    for (const [field, hint] of Object.entries(NOT_FOR_PODS)) {
      if (request[field as keyof typeof NOT_FOR_PODS] === undefined) continue;
      throw new TagentError("invalid_argument", `${field} cannot be set for a pod`, hint);
    }
    const { access, template } = await this.#circumstancesOf(request);
    const { namespace, paths } = access;
    this.#lastUsed.set(namespace.host, access);
    this.#context.owner.addSite({ kind: "kubernetes", host: namespace.host, certificates: paths });
    const start = (user?: NumericUser): Promise<Pod> => this.#start(namespace, template, request, user);
    return start(request.user ? await resolveUser(request.user, () => start(NOBODY)) : undefined);
  }

  async attach({ container, engine }: RuntimeRecord): Promise<Runtime | undefined> {
    if (!container || !engine) return undefined;
    const { id, formerOwners } = this.#context.owner;
    const namespace = await this.#recorded(engine);
    let found = await namespace.readPod(container);
    if (formerOwners.includes(ownerOf(found))) found = await namespace.labelPod(container, { [OWNER_LABEL]: id });
    return found && ownerOf(found) === id ? Pod.adopt(namespace, this.#context.owner, found) : undefined;
  }

  async sweep(host: string, isWanted: (found: FoundPlace) => boolean, sweep?: Sweep): Promise<number> {
    const { owner } = this.#context;
    const namespace = await this.#recorded(host);
    const owned = (await namespace.listPods(`${OWNER_LABEL}=${owner.id}`)).filter(isOriginal);
    const unwanted = owned.flatMap(({ metadata: { name = "", labels } = {} }) =>
      isWanted({ record: { kind: "kubernetes", container: name }, run: labels?.[RUN_LABEL] }) ? [] : name,
    );
    await this.#calls.addAll(unwanted.map((name) => () => removePod(namespace, owner, name, sweep?.reason)));
    return owned.length - unwanted.length;
  }

  async site(): Promise<Site> {
    const { namespace, paths } = await this.#access();
    return { kind: "kubernetes", host: namespace.host, certificates: paths };
  }

  async takeOver(host: string, owners: readonly string[]): Promise<void> {
    const namespace = await this.#recorded(host);
    const pods = (await namespace.listPods(`${OWNER_LABEL} in (${owners.join(",")})`)).filter(isOriginal);
    const labels = { [OWNER_LABEL]: this.#context.owner.id };
    await this.#calls.addAll(pods.map((pod) => () => namespace.labelPod(pod.metadata?.name ?? "", labels)));
  }

  async writeNote(host: string, container: string, note: string): Promise<void> {
    const namespace = await this.#recorded(host);
    await this.#calls.add(() => namespace.annotatePod(container, { [NOTE_ANNOTATION]: note }));
  }

  async readNotes(host: string): Promise<NotedPlace[]> {
    const namespace = await this.#recorded(host);
    const selector = `${OWNER_LABEL},${INSTALLATION_LABEL}=${this.#context.settings.kubernetes.installation}`;
    const madeAt = ({ metadata }: V1Pod): number => new Date(metadata?.creationTimestamp ?? 0).getTime();
    const pods = (await namespace.listPods(selector)).filter(isOriginal);
    return pods
      .sort((one, other) => madeAt(one) - madeAt(other))
      .map((pod) => ({
        name: pod.metadata?.name ?? "",
        owner: ownerOf(pod),
        note: pod.metadata?.annotations?.[NOTE_ANNOTATION],
      }));
  }

  async judgeSpare(spare: Runtime, request: PlaceRequest): Promise<SpareFit> {
    const { access, template } = await this.#circumstancesOf(request);
    const { namespace, settings } = access;
    const { record } = spare;
    const made = spare instanceof Pod ? spare.madeFrom : undefined;
    const isSameWay = namespace.host === record.engine && isDeepStrictEqual(namespace.user, made?.namespace.user);
    if (!isSameWay || settings.podTemplate !== this.#context.settings.kubernetes.podTemplate) return "differs";
    const digest = this.#digests.get(record.image ?? "") ?? made?.digest;
    if (digest !== made?.digest || !isDeepStrictEqual(template, made?.template)) return "stale";
    const { image } = containerOf(podSpec(template, this.#complete(request)));
    if (image !== record.image) return "differs";
    return whyEnded("", await namespace.readPod(machineOf(record))) ? "stale" : "fits";
  }

  describe(): string {
    const isKnown = this.#context.settings.kubernetes.podTemplate === undefined;
    return `in a Linux container${isKnown ? ` of the image ${this.#defaultImage}` : ""} on Kubernetes`;
  }

  checkInstalled(): void {
    requireClient();
  }

  /** A dry run meets the same Role, quota and policies as a real pod. Only a node could tell about the image. */
  async check(): Promise<{ server: string; namespace: string; image: string | undefined }> {
    const { namespace } = await this.#access();
    const template = await readTemplate(this.#context.settings.kubernetes.podTemplate);
    const pod = podSpec(template, this.#complete({ key: "check" }));
    await namespace.createPod(pod, { dryRun: true });
    // The pod does not exist. So a call that the Role allows ends in "not found", and any other call throws.
    const name = pod.metadata?.name ?? "";
    await Promise.all([
      namespace.listPods(`${OWNER_LABEL}=${name}`),
      namespace.readPod(name),
      namespace.deletePod(name),
      namespace.checkExec(name),
    ]);
    return { server: namespace.server, namespace: namespace.name, image: containerOf(pod).image };
  }

  async #start(namespace: Namespace, template: V1Pod, request: PlaceRequest, user?: NumericUser): Promise<Pod> {
    const { progress, signal: caller } = request;
    const manifest = podSpec(template, { ...this.#complete(request), user });
    const { settings, stopping, owner } = this.#context;
    const signal = AbortSignal.any([caller ?? [], stopping ?? []].flat());
    let mayExist = false;
    try {
      signal.throwIfAborted();
      mayExist = true;
      // This call is never aborted, or the removal below could reach the cluster before the pod is made.
      const created = await namespace.createPod(manifest).catch((error: unknown) => {
        mayExist = !(error instanceof ClusterRefusal) || error.code === "engine_unavailable";
        throw error;
      });
      const timeoutMs = settings.kubernetes.startTimeoutMs || Number.POSITIVE_INFINITY;
      const running = await awaitStart(namespace, created, { timeoutMs, signal, progress });
      const { name, image = "" } = containerOf(running);
      const digest = running.status?.containerStatuses?.find((status) => status.name === name)?.imageID;
      const madeFrom = { namespace, template, digest };
      const pod = await Pod.open(namespace, owner, running, { madeFrom, variables: request.env ?? {} });
      this.#digests.set(image, digest);
      return pod;
    } catch (error) {
      // What cannot be removed now is left to the next sweep.
      const reason = signal.aborted ? "its start was cancelled" : "it failed to start";
      if (mayExist) await removePod(namespace, owner, manifest.metadata?.name ?? "", reason).catch(() => {});
      throw stopping?.aborted ? serverStopping() : error;
    }
  }

  async #circumstancesOf(request: PlaceRequest): Promise<{ access: Access; template: V1Pod }> {
    if (!this.#context.followsCallers) this.#refuseOtherSettings(request);
    const access = await this.#access(request);
    return { access, template: await readTemplate(access.settings.podTemplate) };
  }

  #complete({ user: _user, ...request }: PlaceRequest): PodRequest {
    const { settings, owner, followsCallers } = this.#context;
    return {
      ...request,
      oci_runtime: request.oci_runtime ?? settings.ociRuntime,
      defaultImage: this.#defaultImage,
      // A sidecar's pods get no installation label, or the installation's next server would take them for its own.
      installation: followsCallers ? undefined : settings.kubernetes.installation,
      owner,
    };
  }

  /**
   * The operator chooses the context, the namespace and the template. A caller who sets others is refused, and not
   * given a pod in an unexpected place.
   */
  #refuseOtherSettings({ callerEnv = {}, callerCwd = "/" }: PlaceRequest): void {
    const { context, namespace, podTemplate } = this.#context.settings.kubernetes;
    const own = { CONTEXT: context, NAMESPACE: namespace, POD_TEMPLATE: podTemplate };
    const [other] = Object.entries(own).flatMap(([key, value]) => {
      const name = `TAGENT_KUBERNETES_${key}`;
      const wish = callerEnv[name];
      return !wish || wish === value || wish === this.#context.env[name] || resolve(callerCwd, wish) === value
        ? []
        : name;
    });
    if (!other) return;
    const hint = "Unset it, use another TAGENT_HOME, or start the server anew with it.";
    throw new TagentError("invalid_settings", `The running server does not have this ${other}`, hint);
  }

  async #access(caller: Caller = {}): Promise<Access> {
    const origin = originOf(this.#context, caller);
    const settings = (await settingsAt(this.#context, origin)).kubernetes;
    const paths = kubeconfigPaths(origin.env, origin.cwd);
    const config = await loadKubeconfig(paths, origin.env);
    if (settings.context !== undefined) config.currentContext = settings.context;
    return { namespace: new Namespace(config, settings.namespace), paths, env: origin.env, settings };
  }

  /**
   * Reaches the namespace that a record names, whatever the kubeconfig's current context is by now. A pod that was
   * sought in another namespace would seem gone.
   */
  async #recorded(host: string): Promise<Namespace> {
    const { owner, cwd } = this.#context;
    const { env = this.#context.env, settings = this.#context.settings.kubernetes } = this.#lastUsed.get(host) ?? {};
    const paths = owner.sites.find((site) => site.host === host)?.certificates ?? kubeconfigPaths(env, cwd);
    const config = await loadKubeconfig(paths, env);
    config.currentContext = settings.context ?? config.currentContext;
    return Namespace.recorded(config, host);
  }
}

/**
 * Kubernetes takes a user only as a number. Only the image knows the names, so they are looked up in a short-lived pod.
 */
async function resolveUser(text: string, startPod: () => Promise<Pod>): Promise<NumericUser> {
  const [user = "", group = ""] = text.split(/:(.*)/s);
  if (/^\d+$/.test(user) && /^\d*$/.test(group)) return { uid: Number(user), gid: group ? Number(group) : undefined };
  const pod = await startPod();
  const lookUp = async (name: string, file: string): Promise<number> => {
    if (/^\d+$/.test(name)) return Number(name);
    const script = `while IFS=: read -r name _ id _; do [ "$name" != ${quote(name)} ] || echo "$id"; done <${file}`;
    const id = Number.parseInt((await pod.system.run(script)).output, 10);
    if (id >= 0) return id;
    throw new TagentError("invalid_argument", `The image's ${file} has no ${name}`, "Give --user as uid[:gid].");
  };
  try {
    return { uid: await lookUp(user, "/etc/passwd"), gid: group ? await lookUp(group, "/etc/group") : undefined };
  } finally {
    await pod.destroy("it only served to look up a user's id");
  }
}
