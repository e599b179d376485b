import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { succeeds } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import type { OpenChannel } from "../../pty/channel.ts";
import type { Settings } from "../../settings/settings.ts";
import type { RuntimeRecord } from "../kinds.ts";
import { FAMILY_VARIABLE } from "../processes/family.ts";
import type { Owner } from "../provider.ts";
import { MemoryKills } from "../remote/memory-kills.ts";
import { type RelayedProcess, RelayedRuntime } from "../remote/relay.ts";
import type { ShellPipes } from "../remote/shell-channel.ts";
import type { Environment, Program, TerminalLaunch, TerminalRequest } from "../runtime.ts";
import { markStart } from "./changes.ts";
import { nameOf, type Resource } from "./collection.ts";
import { ExecChannel } from "./exec-channel.ts";
import { pipesOf } from "./exec-pipes.ts";
import { type ExecEnd, type ExecOutcome, ExecSocket, KILLED } from "./exec-socket.ts";
import { claimDeleted, takenOver, whyEnded } from "./fate.ts";
import type { Namespace } from "./namespace.ts";
import { Orphans } from "./orphans.ts";
import { isLasting, readParts, removeParts } from "./parts.ts";
import { COMMAND_READER, runOnPipes } from "./piped-command.ts";
import { containerOf, ownerOf } from "./pod-spec.ts";
import { readVariables, storeVariables } from "./variables.ts";
import { keptDirectories, OWN_DIRECTORY } from "./volume.ts";

/** A kubelet takes a second or two to report that a container has ended. */
const STATUS_LAG = { lookMs: 250, giveUpMs: 8000 };
/**
 * Prints the work directory, the home and the variables. A uid that the image does not know has `/` for its home, where
 * it cannot write, so it is given another.
 */
const DESCRIBE = `pwd; cd /
[ "\${HOME:-/}" != / ] || for HOME in /tmp/home /dev/shm/home /; do mkdir -p $HOME && [ -w $HOME ] && break; done
printf '%s\\n' "$HOME"; cat /proc/$$/environ`;

/** What a pod was made from. A spare can stand in for a new pod only while all of this is unchanged. */
interface PodSource {
  namespace: Namespace;
  template: V1Pod;
  settings: Settings["kubernetes"];
  /** What the image's name stood for on the pod's node. */
  digest: string | undefined;
}

/** The session container of a pod of tagent's own. */
export class Pod extends RelayedRuntime {
  readonly record: RuntimeRecord;
  /** Only for a box's first pod, in the server that made it. */
  readonly madeFrom: PodSource | undefined;
  readonly lastingDirectory: string | undefined;
  keptOnly: readonly string[] | undefined;
  cwd = "/";
  env: Environment = {};
  protected readonly where = "in the pod";
  readonly #namespace: Namespace;
  readonly #name: string;
  /** Tells this pod from a later one of its box, which has the same name. */
  readonly #uid: string | undefined;
  readonly #container: string;
  readonly #owner: Owner;
  readonly #execs = new Set<ExecSocket>();
  /** Why nothing can run here any more, once that is known. */
  #fate: TagentError | undefined;
  readonly #orphans = new Orphans(this.system);
  /** Laid over the container's own environment, for everything that runs here. */
  #variables: Environment = {};
  /** Under cgroup v1 the kernel kills only the largest process, and the pod's status shows nothing. */
  readonly #memoryKills = new MemoryKills(this.system);
  #hasClaim: boolean;
  #hasHadShell = false;
  #isClosed = false;

  private constructor(namespace: Namespace, owner: Owner, pod: V1Pod, madeFrom: PodSource | undefined) {
    super();
    this.#namespace = namespace;
    this.#name = nameOf(pod);
    this.#uid = pod.metadata?.uid;
    this.#container = containerOf(pod).name;
    this.#owner = owner;
    this.madeFrom = madeFrom;
    this.record = recordOf(namespace, pod);
    this.#hasClaim = this.record.keptDirectories !== undefined;
    this.lastingDirectory = this.#hasClaim ? OWN_DIRECTORY : undefined;
  }

  /** The image's directory and variables are in no manifest, so the pod is asked. `fresh` is given for a new box. */
  static async open(
    namespace: Namespace,
    owner: Owner,
    found: V1Pod,
    fresh?: { madeFrom: PodSource; variables: Environment },
  ): Promise<Pod> {
    const pod = new Pod(namespace, owner, found, fresh?.madeFrom);
    const [{ output }, own] = await Promise.all([
      pod.system.run(DESCRIBE),
      fresh ? storeVariables(pod.system, pod.#hasClaim, fresh.variables) : readVariables(pod.system, pod.#hasClaim),
      pod.takeMemoryKill(),
      fresh && markStart(pod.system, found),
    ]);
    const [cwd = "/", home = "/", ...rest] = output.split("\n");
    const variables = rest.join("\n").split("\0").filter(Boolean);
    pod.cwd = cwd;
    pod.env = { ...Object.fromEntries(variables.map((entry) => entry.split(/=(.*)/s, 2))), HOME: home, ...own };
    pod.#variables = own;
    return pod;
  }

  /** With a claim, the box outlasts this pod, and its sessions go on in the next one. */
  get canReconnect(): boolean {
    return this.#fate === undefined || this.#hasClaim;
  }

  async reconnect(): Promise<void> {
    await this.#orphans.kill().catch((error: unknown) => {
      if (!this.#fate) throw error;
    });
    if (!this.#fate) return;
    const claim = this.#hasClaim ? await this.#namespace.claims.read(this.#name) : undefined;
    if (isLasting(claim) && this.#isOwn(claim)) return;
    if (this.#hasClaim) this.#fate = isLasting(claim) ? takenOver(this.#name) : claimDeleted(this.#name);
    this.#hasClaim = false;
    throw this.#fate;
  }

  async takeMemoryKill(): Promise<boolean> {
    return (await this.#memoryKills.take()) ?? false;
  }

  override resolve(name: string | undefined, program: Omit<Program, "argv">): Promise<{ name: string; cwd: string }> {
    return super.resolve(name, { ...program, env: { ...this.#variables, ...program.env } });
  }

  override terminal(request: TerminalRequest): Promise<TerminalLaunch> {
    return super.terminal({ ...request, env: { ...this.#variables, ...request.env } });
  }

  protected override async openShell(): Promise<ShellPipes> {
    // A replica that takes the pod over kills this shell, and from then on the pod must be left alone.
    if (this.#hasHadShell) await this.#readFate();
    this.#hasHadShell = true;
    const exec = await this.#exec(["/bin/sh", "-c", "echo; exec /bin/sh"]);
    const shell = pipesOf(exec);
    shell.stderr.resume();
    // The API server accepts the socket before it asks the node, so only a first byte shows that the shell runs.
    const end = await Promise.race([once(shell.stdout, "readable").then(() => undefined), exec.ended]);
    if (end) throw (await this.#awaitFate()) ?? noShell(end);
    shell.stdout.read();
    void exec.ended.then(() => shell.stdout.end());
    // An idle pod must not keep alive a program that uses tagent as a library. While a reply is awaited, the request's
    // own timer keeps the program alive.
    exec.unref();
    return shell;
  }

  protected async onPipes(argv: string[], env: Environment): Promise<RelayedProcess> {
    await this.#orphans.kill();
    const exec = await this.#exec(COMMAND_READER);
    return runOnPipes(exec, argv, { ...this.#home, ...this.#variables, ...env }, async (end) => {
      const { code, lost } = await this.#explain(end, env);
      return { code, notice: lost };
    });
  }

  protected async onTerminal(argv: string[], { size, env }: TerminalRequest): Promise<OpenChannel> {
    await this.#orphans.kill();
    const exec = await this.#exec(["env", `HOME=${this.#home.HOME}`, ...argv], { tty: true });
    exec.resize(size);
    return (listener) => new ExecChannel(exec, listener, (end) => this.#explain(end, env));
  }

  async hasStopped(): Promise<boolean> {
    if (this.#fate) return true;
    // A kubelet is slow to report that a pod has ended. A command that fails opens another shell, which waits for that
    // report.
    return !(await succeeds(this.system.run(":"))) && (await this.#readFate()) !== undefined;
  }

  async disconnect(): Promise<void> {
    this.#isClosed = true;
    this.#fate ??= new TagentError("container_failed", "The box has been stopped or removed", "Start another session.");
    for (const exec of this.#execs) exec.close();
    await this.system.close();
  }

  async destroy(reason?: string): Promise<void> {
    this.#hasClaim = false;
    await this.disconnect();
    await removeParts(this.#namespace, this.#owner, await readParts(this.#namespace, this.record), reason);
  }

  get #home(): Environment {
    return { HOME: this.env.HOME ?? "/" };
  }

  async #exec(command: string[], { tty = false } = {}): Promise<ExecSocket> {
    if (this.#fate) throw this.#fate;
    const target = { pod: this.#name, container: this.#container, command, tty };
    const exec = await ExecSocket.open(this.#namespace, target).catch(async (error: unknown) => {
      throw (await this.#readFate().catch(() => undefined)) ?? error;
    });
    if (this.#isClosed) exec.close();
    this.#execs.add(exec);
    void exec.ended.then(() => this.#execs.delete(exec));
    return exec;
  }

  /**
   * Finds out why a process ended. If the whole pod has ended, the process shows only a plain SIGKILL or a cut stream,
   * so in those cases the pod is asked.
   */
  async #explain(end: ExecEnd, { [FAMILY_VARIABLE]: family }: Environment = {}): Promise<ExecOutcome> {
    const code = end.code ?? null;
    const isPlain = end.code === undefined ? end.isClosedHere : end.code !== KILLED;
    if (this.#isClosed || isPlain) return { code };
    // If the pod's shell does not answer, opening another finds out why.
    await this.system.run(":").catch(() => {});
    const fate = await this.#readFate().catch(() => undefined);
    if (this.#isClosed) return { code };
    if (fate) return { code, lost: fate.message };
    if (end.code !== undefined) return end;
    if (family) this.#orphans.add(family);
    await this.#orphans.kill().catch(() => {});
    return { code, lost: `The link to the pod was lost: ${end.reason}` };
  }

  async #readFate(): Promise<TagentError | undefined> {
    if (this.#fate) return this.#fate;
    const pod = await this.#namespace.pods.read(this.#name);
    const end = whyEnded(this.#name, pod?.metadata?.uid === this.#uid ? pod : undefined, this.record.keptDirectories);
    this.#fate ??= pod && !this.#isOwn(pod) ? takenOver(this.#name) : end;
    // A node that is cut off closes no stream, and a session gets its fresh shell only after its stream has ended.
    if (this.#fate) for (const exec of this.#execs) exec.cut();
    return this.#fate;
  }

  #isOwn(object: Resource): boolean {
    return ownerOf(object) === this.#owner.id;
  }

  async #awaitFate(): Promise<TagentError | undefined> {
    const deadline = performance.now() + STATUS_LAG.giveUpMs;
    while (!(await this.#readFate()) && performance.now() < deadline) await delay(STATUS_LAG.lookMs);
    return this.#fate;
  }
}

export function recordOf(namespace: Namespace, pod: V1Pod): RuntimeRecord {
  const kept = keptDirectories(pod);
  const record = { container: nameOf(pod), image: containerOf(pod).image, engine: namespace.host };
  return { kind: "kubernetes", ...record, ...(kept && { keptDirectories: kept }) };
}

function noShell(end: ExecEnd): TagentError {
  const reason = end.code === undefined ? end.reason : `it ended with status ${end.code}`;
  const hint = "Its node may be down, or the pod out of memory or processes, or its work directory removed.";
  return new TagentError("container_failed", `Cannot start a shell in the pod: ${reason}`, hint);
}
