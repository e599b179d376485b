import { once } from "node:events";
import { type IncomingMessage, request as requestPlain } from "node:http";
import { type RequestOptions, request as requestTls } from "node:https";
import type { CoreV1Event, KubeConfig, User, V1PersistentVolumeClaim, V1Pod, V1Status } from "@kubernetes/client-node";
import { parseObject } from "../../protocol/attempt.ts";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { MIB } from "../../protocol/limits.ts";
import { readAtMost } from "../../protocol/read-at-most.ts";
import { type Call, Collection, unlessMissing } from "./collection.ts";
import { ClusterRefusal } from "./refusal.ts";

export const ANSWER_TIMEOUT_MS = 15_000;
const MAX_REPLY_BYTES = 64 * MIB;

/**
 * One namespace of one cluster, as the API server shows it. The client's generated classes are not used: they have no
 * timeout, and drop every field of a template that is newer than they are.
 */
export class Namespace {
  readonly name: string;
  readonly server: string;
  /** The namespace's URL, by which records and sites name it. */
  readonly host: string;
  readonly pods: Collection<V1Pod>;
  readonly claims: Collection<V1PersistentVolumeClaim>;
  readonly #config: KubeConfig;

  /** The cluster is that of the current context of `config`. */
  constructor(config: KubeConfig, name?: string) {
    const server = config.getCurrentCluster()?.server;
    if (!server) {
      const { currentContext, contexts } = config;
      const message = currentContext
        ? `The kubeconfig has no cluster for the context ${currentContext}`
        : "The kubeconfig has no current context";
      const known = contexts.map((context) => context.name).join(", ") || "none";
      throw new TagentError("invalid_settings", message, `Set kubernetes_context to one of: ${known}.`);
    }
    this.#config = config;
    this.server = server;
    this.name = name ?? (config.getContextObject(config.currentContext)?.namespace?.trim() || "default");
    this.host = `${server}/api/v1/namespaces/${encodeURIComponent(this.name)}`;
    const call: Call = (...args) => this.#call(...args);
    this.pods = new Collection(call, "pods", "pod");
    this.claims = new Collection(call, "persistentvolumeclaims", "volume claim");
  }

  /**
   * The namespace that `host` names. It is reached through the current context if that has the right cluster, or else
   * through the first context that does.
   */
  static recorded(config: KubeConfig, host: string): Namespace {
    const [, server, name = ""] = /^(.*)\/api\/v1\/namespaces\/([^/]+)$/.exec(host) ?? [];
    const fitting = config.contexts.filter(({ cluster }) => server && config.getCluster(cluster)?.server === server);
    const context = fitting.find((other) => other.name === config.currentContext) ?? fitting[0];
    if (!context) {
      const hint = "Put that cluster back into the kubeconfig.";
      throw new TagentError("engine_unavailable", `The kubeconfig has no context for ${server ?? host}`, hint);
    }
    config.currentContext = context.name;
    return new Namespace(config, decodeURIComponent(name));
  }

  /** Who the calls are made as. A credential plugin's variables are part of that. */
  get user(): User | null {
    return this.#config.getCurrentUser();
  }

  /** Throws if the Role would not let a program be run in a pod of this name, which need not exist. */
  async checkExec(name: string): Promise<void> {
    const path = `pods/${encodeURIComponent(name)}/exec?command=true&stdout=true`;
    for (const method of ["GET", "POST"]) await this.#call("run a program", method, path).catch(unlessMissing);
  }

  /** The events of all that has had this name. Undefined if they cannot be read, which a Role need not allow. */
  async eventsOf(name: string): Promise<CoreV1Event[] | undefined> {
    const path = `events?${new URLSearchParams({ fieldSelector: `involvedObject.name=${name}` })}`;
    return (await this.#call<{ items: CoreV1Event[] }>("list events", "GET", path).catch(() => undefined))?.items;
  }

  /** Certificates, proxy and a fresh token, for one request or WebSocket. */
  async credentials(): Promise<RequestOptions> {
    const options: RequestOptions = { headers: {} };
    // A plugin may wait for a login that nobody will make.
    const late = once(AbortSignal.timeout(ANSWER_TIMEOUT_MS), "abort").then(() => "the plugin does not answer");
    const failure = await Promise.race([this.#config.applyToHTTPSOptions(options).catch(messageOf), late]);
    if (failure === undefined) return options;
    const message = `Cannot get credentials for ${this.server}: ${failure.trim()}`;
    throw new TagentError("engine_unavailable", message, "Log in again, until `kubectl get pods` works.");
  }

  /** Turns a failed call into an error for the user. */
  failure(error: unknown): TagentError {
    if (error instanceof TagentError) return error;
    const reason = messageOf((error as Error).cause ?? error);
    const hint = "Check that the cluster is up, and that `kubectl get pods` reaches it.";
    return new TagentError("engine_unavailable", `Cannot reach Kubernetes at ${this.server}: ${reason}`, hint);
  }

  /** Reads the reason with which the API server turned a call down. */
  async refusal(action: string, response: IncomingMessage): Promise<ClusterRefusal> {
    const text = String((await readAtMost(response, MIB).catch(() => undefined)) ?? "");
    const status = parseObject<V1Status>(text) ?? { message: text.slice(0, 200) || response.statusMessage };
    return new ClusterRefusal(action, { ...status, code: response.statusCode }, this.name);
  }

  async #call<Reply>(action: string, method: string, path: string, body?: object): Promise<Reply> {
    const options = await this.credentials();
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const text = body ? JSON.stringify(body) : "";
    // Node would send the body of a DELETE without its length.
    const headers = { accept: "application/json", "content-type": type, "content-length": Buffer.byteLength(text) };
    try {
      const request = (this.host.startsWith("https:") ? requestTls : requestPlain)(`${this.host}/${path}`, {
        ...options,
        method,
        headers: { ...options.headers, ...headers },
        signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS),
      });
      // A later error also ends the response, and is reported from there.
      request.on("error", () => {}).end(text);
      const [response] = (await once(request, "response")) as [IncomingMessage];
      if ((response.statusCode ?? 500) >= 300) throw await this.refusal(action, response);
      return JSON.parse(String(await readAtMost(response, MAX_REPLY_BYTES))) as Reply;
    } catch (error) {
      throw this.failure(error);
    }
  }
}
