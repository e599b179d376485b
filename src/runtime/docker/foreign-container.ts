// A container that is someone else's, such as a compose service. tagent only runs programs in it.
//
// Its owner may restart it at any time. It then keeps its id, but hands out the same pids again, so a signal for one of
// a session's processes could hit one of the owner's. A `ForeignContainer` therefore belongs to one run of the container,
// which it knows by the start time, and treats any other run as out of reach.

import { randomUUID } from "node:crypto";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type Docker from "dockerode";
import { succeeds } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { OpenChannel } from "../../pty/channel.ts";
import type { ForeignRecord, RuntimeRecord } from "../kinds.ts";
import { Family, NO_LEADER } from "../processes/family.ts";
import { connectByBridge } from "../remote/bridge.ts";
import type { PortAddress, Program, Runtime, TerminalRequest } from "../runtime.ts";
import { type Engine, statusOf } from "./engine.ts";
import { type Exec, startExec } from "./exec.ts";
import { ExecRuntime } from "./exec-runtime.ts";

/**
 * Prints the first place where a directory can be made. `--ipc none` takes /dev/shm away, and under a read-only root
 * only /dev may be left.
 */
const FIND_SCRATCH = `for d in /dev/shm /tmp /dev; do mkdir "$d/$name" && rm -r "$d/$name" && echo "$d" && break; done`;

type Info = Docker.ContainerInspectInfo;

export class ForeignContainer extends ExecRuntime {
  readonly record: RuntimeRecord;
  protected readonly where: string;
  readonly #facts: ForeignRecord;
  /** The sessions' directories. Some outlast a restart of the container. */
  readonly #directories = new Set<string>();
  #shell: Exec | undefined;

  constructor(engine: Engine, info: Info, facts: ForeignRecord) {
    super(engine, info);
    this.#facts = facts;
    this.record = { kind: "foreign", image: info.Config.Image, foreign: facts };
    this.where = `in the container ${facts.name}`;
  }

  /** Opens the present run of a container, for programs that run as `user`. */
  static async open(engine: Engine, info: Info, user: string | undefined): Promise<ForeignContainer> {
    const { host, certificates } = engine;
    const name = nameOf(info);
    const run = { id: info.Id, name, started: info.State.StartedAt };
    const facts = { ...run, user, host, certificates, scratch: "", tag: randomUUID() };
    const opened = new ForeignContainer(engine, info, facts);
    try {
      facts.scratch = await opened.#findScratch();
      return opened;
    } catch (error) {
      await opened.destroy();
      throw error;
    }
  }

  /** In a paused container, the system's shell would only be silent. So this first asks the engine. */
  override async resolve(name: string | undefined, program: Omit<Program, "argv">): ReturnType<ExecRuntime["resolve"]> {
    await this.#requireUsable();
    return super.resolve(name, program);
  }

  override scratchDirectory(id: string): string {
    const directory = `${this.#facts.scratch}/.tagent-${id}`;
    this.#directories.add(directory);
    return directory;
  }

  override connect(endpoint: PortAddress, signal: AbortSignal): Promise<Duplex | undefined> {
    const spawn: Runtime["spawn"] = (program) => this.spawn(program, this.#facts.tag);
    return connectByBridge({ system: this.system, spawn }, endpoint, signal);
  }

  /** Whether this run of the container has ended. */
  override async hasStopped(): Promise<boolean> {
    return !isSameRun(await inspect(this.engine, this.#facts.id), this.#facts);
  }

  /** Takes what is tagent's out of the container, which goes on. A paused one is not waited for. */
  async destroy(): Promise<void> {
    const patience = new AbortController();
    const left = succeeds(this.#leave());
    await Promise.race([left, delay(LIMITS.linkPatienceMs, undefined, { signal: patience.signal })]);
    patience.abort();
    await this.disconnect();
  }

  /** Every signal goes through this shell. It ends with the run in which it began, so one check after its start is enough. */
  protected override async openShell(): Promise<Exec> {
    const shell = await super.openShell();
    try {
      await this.#requireUsable();
    } catch (error) {
      shell.close();
      throw error;
    }
    this.#shell = shell;
    return shell;
  }

  protected override async exec(options: Docker.ExecCreateOptions): Promise<Exec> {
    await this.#requireUsable();
    return super.exec({ ...options, User: this.#facts.user });
  }

  protected async onTerminal(argv: string[], { size }: TerminalRequest): Promise<OpenChannel> {
    const { user } = this.#facts;
    return this.client(argv, size, user ? [`--user=${user}`] : []);
  }

  async #findScratch(): Promise<string> {
    const { output } = await this.system
      .run(`name=.tagent-${this.#facts.tag}; ${FIND_SCRATCH}`)
      .catch(async (error: unknown) => Promise.reject((await this.#explainNoShell()) ?? error));
    if (output !== "") return output.trim();
    const hint = "Give the container a writable /dev/shm or /tmp, or try --user root. It also needs `mkdir` and `rm`.";
    throw new TagentError("storage_failed", `No directory can be made for the session's files ${this.where}`, hint);
  }

  /** The engine says why a program cannot start only in that program's output. */
  async #explainNoShell(): Promise<TagentError | undefined> {
    const { stdout, stderr } = await this.exec({ Cmd: ["/bin/sh", "-c", ":"], WorkingDir: "/" });
    const said = (await Promise.all([text(stdout), text(stderr)])).join("").trim();
    if (said === "") return undefined;
    const { name, user } = this.#facts;
    if (/\/bin\/sh.*(no such file|not found)/i.test(said)) {
      const hint = "tagent needs one for every program. Use an image that has a shell, such as its debug variant.";
      return new TagentError("not_installed", `The container ${name} has no /bin/sh`, hint);
    }
    const hint = user ? "--user takes a number, or a name in the container's /etc/passwd." : "Try `docker exec` there.";
    return new TagentError("container_failed", `No shell starts ${this.where}: ${said}`, hint);
  }

  async #leave(): Promise<void> {
    const { id, user, tag } = this.#facts;
    const info = await inspect(this.engine, id);
    if (!info?.State.Running || info.State.Paused) return;
    if (isSameRun(info, this.#facts)) {
      // A connection's script never ends by itself, even if its server has crashed.
      if (this.#shell) await new Family(this.system, NO_LEADER, tag).terminate();
      this.#shell?.stdin.end();
      await this.#shell?.exitCode();
    } else if (this.#directories.size > 0) {
      // The system's shell is refused in this run, so the directories need a command of their own.
      const removal = { Cmd: ["rm", "-rf", ...this.#directories], User: user, WorkingDir: "/" };
      await (await startExec(this.container, removal)).exitCode();
    }
  }

  /** Throws unless programs can be started in this run of the container. */
  async #requireUsable(): Promise<void> {
    const { id, name } = this.#facts;
    const info = await inspect(this.engine, id);
    const refusal = (state: string, hint: string): TagentError =>
      new TagentError("container_failed", `The container ${name} ${state}`, hint);
    const again = `\`start --container ${name}\` opens a new session.`;
    if (!info) throw refusal("has been removed", `If another has taken its name, ${again}`);
    const { Restarting, Running, Paused } = info.State;
    if (Restarting) throw refusal("is restarting", `\`docker logs ${name}\` may say why. Once it runs, ${again}`);
    if (!Running) throw refusal("is not running", `tagent never starts it. After \`docker start ${name}\`, ${again}`);
    if (!isSameRun(info, this.#facts)) throw refusal("has been restarted since the session began", again);
    if (Paused) throw refusal("is paused", `\`docker unpause ${name}\` lets it go on.`);
  }
}

/** Undefined if there is no such container. */
export async function inspect(engine: Engine, nameOrId: string): Promise<Info | undefined> {
  try {
    return await engine.api.getContainer(nameOrId).inspect();
  } catch (error) {
    if (statusOf(error) === 404) return undefined;
    throw engine.failure(`look at the container ${nameOrId}`, error);
  }
}

export function nameOf({ Name }: Info): string {
  return Name.replace(/^\//, "");
}

export function isSameRun(info: Info | undefined, { started }: ForeignRecord): boolean {
  return info?.State.Running === true && !info.State.Restarting && info.State.StartedAt === started;
}
