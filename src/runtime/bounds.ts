// Where the callers of `tagent serve` may run things. Every new place, image build and restored session passes here,
// whichever route asked for it.
//
// A server that is given containers as its runtime keeps its callers inside them. A server with no key may also be called
// by its own containers, since on Docker Desktop they reach the host's loopback. So it uses either containers or the
// host, and never both. If it is given no runtime, its first place decides which.

import { TagentError } from "../protocol/errors.ts";
import type { Input } from "../protocol/operations.ts";
import { DEFAULT_IMAGE, type RuntimeKind } from "../protocol/terminal.ts";
import type { Settings } from "../settings/settings.ts";
import { isConfined, type ProviderKind, type RuntimeRecord, refuseBorrowed, runsConfined } from "./kinds.ts";
import type { PlaceRequest } from "./provider.ts";
import type { Environment, Runtime } from "./runtime.ts";

/** The default network of Docker or Podman, or none. Any other name may be the host's, or one with other services. */
const OWN_NETWORK = /^(none|default|bridge|slirp4netns|pasta)$/;
const OWN_SERVER = "That needs another TAGENT_HOME, or a server that has a key and is given no runtime.";

export interface BoundsOptions {
  settings: Settings;
  env: NodeJS.ProcessEnv;
  hasKey: boolean;
  /** Each user has an account on this host. */
  hasAccounts: boolean;
}

export class Bounds {
  readonly #options: BoundsOptions | undefined;
  /**
   * The kind of place that callers are kept to. The operator sets it. On a server with no key, the first place does.
   */
  #runtime: RuntimeKind | undefined;
  /** How many containers are being made. They keep callers off the host even before `#runtime` is set. */
  #starting = 0;

  /**
   * With no options there are no bounds. That suits a sidecar, which serves only its own user: there the setting
   * `runtime` is only a default.
   */
  constructor(options?: BoundsOptions) {
    this.#options = options;
    this.#runtime = options?.settings.runtime;
  }

  /** Calls `make` if the place is within bounds. `make` is given the caller's environment, if that may be used. */
  async admit<Made>(
    kind: ProviderKind,
    request: Omit<PlaceRequest, "key">,
    make: (callerEnv: Environment | undefined) => Promise<Made>,
  ): Promise<Made> {
    if (this.#options?.hasAccounts || isConfined(this.#runtime)) refuseBorrowed(request);
    if (kind === "foreign" && this.hidesForeign) throw foreignRefused();
    const options = this.#binding;
    if (!options) return make(request.callerEnv);
    this.#requireKind(kind);
    if (!isConfined(kind)) {
      this.#runtime = "local";
      return make(request.callerEnv);
    }
    const { mounts = [], network, oci_runtime = options.settings.ociRuntime, callerEnv } = request;
    requireSealed({ hasMounts: mounts.length > 0, network });
    if (oci_runtime !== options.settings.ociRuntime) refuse("An OCI runtime that is not the server's");
    if (kind === "docker") requireOwnEngine(callerEnv ?? {}, options);
    this.#starting++;
    try {
      const made = await make(kind === "docker" ? undefined : callerEnv);
      this.noteContainers();
      return made;
    } finally {
      this.#starting--;
    }
  }

  /**
   * A build's steps run with no limits, and its tag could replace any image. So a confined caller may only rebuild the
   * server's own image.
   */
  async admitBuild(
    build: Input<"image/build">,
    run: (callerEnv: Environment | undefined) => Promise<void>,
  ): Promise<void> {
    const own = this.#binding?.settings.build;
    const { tag = DEFAULT_IMAGE, args = {}, network = own?.network, caller_env: callerEnv } = build;
    const hasOwnArgs = Object.entries(args).every(([name, value]) => own?.args?.[name] === value);
    if (own && !(tag === DEFAULT_IMAGE && network === own.network && hasOwnArgs)) {
      refuse("A build with a tag, arguments or a network of the caller's");
    }
    await this.admit("docker", { callerEnv }, run);
  }

  /** Checks a container that an earlier server may have left. That server may have had other bounds. */
  admitAgain({ record, sharing }: Pick<Runtime, "record" | "sharing">): void {
    if (!this.#binding) return;
    this.#requireKind(record.kind);
    if (sharing) requireSealed(sharing);
    this.noteContainers();
  }

  /** Notes that the server has containers, also if an earlier server made them. */
  noteContainers(): void {
    if (this.#binding) this.#runtime ??= "docker";
  }

  /**
   * A confined caller may not read a session that an earlier server ran on the host, since its log is the host's data.
   */
  requireReadable(record: RuntimeRecord): void {
    if (isConfined(this.#runtime) && !runsConfined(record)) refuse("A session that ran outside a container");
    if (record.foreign && this.hidesForeign) throw foreignRefused();
  }

  /** Whether callers may neither enter a container that is someone else's, nor see an earlier server's sessions there. */
  get hidesForeign(): boolean {
    return this.#binding !== undefined || this.#options?.hasAccounts === true;
  }

  /**
   * The options, if they restrict callers. Undefined if callers may choose any place: a caller whose key opens the host
   * anyway gains nothing by a container's mounts or network.
   */
  get #binding(): BoundsOptions | undefined {
    return this.#options?.hasKey === false || isConfined(this.#runtime) ? this.#options : undefined;
  }

  #requireKind(kind: ProviderKind): void {
    const isUndecided = this.#runtime === undefined && this.#starting === 0;
    const runtime = this.#runtime ?? (isUndecided && !isConfined(kind) ? "local" : "docker");
    if (isConfined(runtime) ? kind === runtime : !isConfined(kind)) return;
    const wanted = isConfined(kind) ? kind : "local";
    const hint = `Start \`tagent serve\` with --runtime ${wanted}, or with a key and no runtime.`;
    const refusal = `This server's runtime is ${runtime}, so the runtime ${wanted} is refused`;
    const why = "Under --no-auth, containers and the host are never both used, since a container could call the server";
    throw new TagentError("forbidden", this.#options?.hasKey ? refusal : `${refusal}. ${why}`, hint);
  }
}

function requireSealed({ hasMounts, network = "default" }: { hasMounts: boolean; network?: string | undefined }): void {
  if (hasMounts) refuse("A container with a mount or a volume");
  if (!OWN_NETWORK.test(network)) refuse(`A container on the network ${network}`);
}

/**
 * The server always uses its own engine. A caller who names another is refused, and not quietly given a container here.
 */
function requireOwnEngine(caller: Environment, { settings, env }: BoundsOptions): void {
  const own = { ...env, ...settings.engineVariables };
  const other = ["DOCKER_HOST", "DOCKER_CONTEXT"].find((name) => caller[name] && caller[name] !== own[name]);
  if (other) refuse(`A ${other} that is not the server's`, `Unset ${other}.`);
}

function foreignRefused(): TagentError {
  const message = "A container that is someone else's is refused: this server has no key, or keeps its users apart";
  return new TagentError("forbidden", message, OWN_SERVER);
}

function refuse(what: string, hint = OWN_SERVER): never {
  throw new TagentError("forbidden", `${what} is refused: this server keeps its callers inside containers`, hint);
}
