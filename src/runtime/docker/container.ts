import { randomUUID } from "node:crypto";
import { resolve } from "node:path/posix";
import type { Readable } from "node:stream";
import type Docker from "dockerode";
import { TagentError } from "../../protocol/errors.ts";
import { shellQuote as quote } from "../../pty/launch.ts";
import { FAMILY_VARIABLE, Family } from "../processes/family.ts";
import type {
  Environment,
  PipedProcess,
  Program,
  Runtime,
  RuntimeRecord,
  TerminalLaunch,
  TerminalRequest,
} from "../runtime.ts";
import { resolveInside, ShellSystem } from "../shell-system.ts";
import { missingDirectory, missingProgram } from "../start-errors.ts";
import { type ContainerRequest, containerSpec, OWNER_LABEL, RUN_LABEL } from "./container-spec.ts";
import { type Engine, statusOf } from "./engine.ts";
import { type Exec, startExec } from "./exec.ts";

const PLACE = "in the container";
/** The client holds back any prefix of these keys, Ctrl-P by default. No keyboard or UTF-8 text produces this one. */
const DETACH_KEYS = "ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-_,ctrl-],ctrl-^,ctrl-@";
/** Writable for any user in any image, and out of the way of `rm -rf /tmp/*`. */
const SCRATCH = "/dev/shm/.tagent-";
/** Tells its pid, which the engine knows only as the host sees it, and then becomes the program. */
const ANNOUNCE_PID = 'cd -- "$1" 2>/dev/null || { echo 0; exit; }; shift; echo $$; exec "$@"';

/** A container of tagent's own. */
export class Container implements Runtime {
  readonly record: RuntimeRecord;
  readonly cwd: string;
  readonly env: Environment;
  readonly system: ShellSystem;
  readonly #engine: Engine;
  readonly #container: Docker.Container;
  readonly #execs = new Set<Exec>();

  private constructor(engine: Engine, { Id, Config }: Docker.ContainerInspectInfo) {
    this.#engine = engine;
    this.#container = engine.api.getContainer(Id);
    this.record = { kind: "docker", container: Id, image: Config.Image, engine: engine.host };
    this.cwd = Config.WorkingDir || "/";
    this.env = Object.fromEntries((Config.Env ?? []).map((entry) => entry.split(/=(.*)/s, 2)));
    this.system = new ShellSystem(async () => {
      const shell = await this.#exec({ Cmd: ["/bin/sh"], WorkingDir: "/" });
      shell.stderr.resume();
      return shell;
    });
  }

  static async create(engine: Engine, request: ContainerRequest): Promise<Container> {
    let container: Docker.Container | undefined;
    try {
      container = await engine.api.createContainer(containerSpec(request));
      await container.start();
      const created = new Container(engine, await container.inspect());
      await created.system.run(":");
      return created;
    } catch (error) {
      await container?.remove({ force: true, v: true }).catch(() => {});
      throw engine.failure(`start a container of ${request.image}`, error);
    }
  }

  /** A container of an earlier run, restarted so that only its files remain. Undefined if it is gone or not `owner`'s. */
  static async adopt(engine: Engine, id: string, owner: string): Promise<Container | undefined> {
    try {
      const info = await engine.api.getContainer(id).inspect();
      if (info.Config.Labels[OWNER_LABEL] !== owner) return undefined;
      await engine.api.getContainer(id).restart({ t: 0 });
      const adopted = new Container(engine, info);
      await adopted.system.run(":");
      return adopted;
    } catch (error) {
      if (statusOf(error) === 404) return undefined;
      throw engine.failure(`reopen the container ${id.slice(0, 12)}`, error);
    }
  }

  async resolve(name: string | undefined, program: Omit<Program, "argv">): Promise<{ name: string; cwd: string }> {
    const cwd = resolve(this.cwd, program.cwd ?? ".");
    const found = await resolveInside(this.system, name, { cwd, env: program.env ?? {} });
    if (found === "no directory") throw missingDirectory(cwd, PLACE);
    if (found === "no program") throw missingProgram(name ?? "sh", PLACE);
    return found;
  }

  scratchDirectory(id: string): string {
    return SCRATCH + id;
  }

  /** The details travel in a file: on the client's command line, every user of this host could read them. */
  async terminal({ argv, cwd, env, size, scratch, announcement }: TerminalRequest): Promise<TerminalLaunch> {
    const variables = Object.entries(env ?? {}).map(([name, value]) => `${name}=${value}`);
    const script = [
      `rm -f "$0"`,
      `stty rows ${size.rows} cols ${size.cols}; stty iutf8 2>/dev/null`,
      `printf '%s%s;%s%s' ${quote(announcement[0])} $$ "$(tty)" ${quote(announcement[1])}`,
      `cd ${quote(resolve(this.cwd, cwd ?? "."))} && exec env ${[...variables, ...argv].map(quote).join(" ")}`,
    ];
    await this.system.writeFile(`${scratch}/launch`, `${script.join("\n")}\n`);
    const { path, env: clientEnv } = this.#engine.client;
    const exec = ["exec", "-it", "--detach-keys", DETACH_KEYS, "-w", "/", this.#container.id];
    return { argv: [path, ...exec, "/bin/sh", `${scratch}/launch`], cwd: "/", env: clientEnv, relayed: true };
  }

  async spawn(program: Program): Promise<PipedProcess> {
    const tag = randomUUID();
    const cwd = resolve(this.cwd, program.cwd ?? ".");
    const exec = await this.#exec({
      Cmd: ["/bin/sh", "-c", ANNOUNCE_PID, "sh", cwd, ...program.argv],
      Env: Object.entries({ ...program.env, [FAMILY_VARIABLE]: tag }).map(([name, value]) => `${name}=${value}`),
      WorkingDir: "/",
    });
    const announced = await readLine(exec.stdout);
    if (!(Number(announced) > 1)) {
      exec.close();
      if (announced === "0") throw missingDirectory(cwd, PLACE);
      const hint = "The command may be too long, or the container out of memory or processes.";
      throw new TagentError("spawn_failed", `Failed to start ${program.argv[0]} ${PLACE}: ${announced}`, hint);
    }
    const family = new Family(this.system, Number(announced), tag);
    const exited = exec.exitCode().finally(() => family.leaderEnded());
    const { stdin, stdout, stderr } = exec;
    // The engine itself cuts the outputs off soon after the program has ended.
    return { stdin, stdout, stderr, exited, ended: exited, kill: () => family.kill() };
  }

  async destroy(): Promise<void> {
    // An unread stream would block the removal.
    for (const exec of this.#execs) exec.close();
    await this.system.close();
    await removeContainer(this.#engine, this.#container.id);
  }

  async #exec(options: Docker.ExecCreateOptions): Promise<Exec> {
    const exec = await startExec(this.#container, options).catch((error: unknown) => {
      throw this.#engine.failure("run a program in the container", error);
    });
    this.#execs.add(exec);
    exec.stdout.on("close", () => this.#execs.delete(exec));
    return exec;
  }
}

/** All of `owner`'s containers on an engine, running or not. */
export async function listContainers(engine: Engine, owner: string): Promise<{ id: string; run?: string }[]> {
  const found = await engine.api
    .listContainers({ all: true, filters: { label: [`${OWNER_LABEL}=${owner}`] } })
    .catch((error: unknown) => Promise.reject(engine.failure("list the containers", error)));
  return found.map(({ Id, Labels }) => ({ id: Id, run: Labels[RUN_LABEL] }));
}

export async function removeContainer(engine: Engine, id: string): Promise<void> {
  try {
    await engine.api.getContainer(id).remove({ force: true, v: true });
  } catch (error) {
    // Gone already, or on its way.
    if (statusOf(error) !== 404 && statusOf(error) !== 409) throw engine.failure("remove the container", error);
  }
}

/** Takes the first line off a stream and leaves the rest unread. */
function readLine(stream: Readable): Promise<string> {
  return new Promise((resolveLine) => {
    let line = "";
    const finish = (): void => {
      stream.off("readable", onReadable).off("close", finish);
      resolveLine(line.trim());
    };
    const onReadable = (): void => {
      for (let byte = stream.read(1) as Buffer | null; byte; byte = stream.read(1) as Buffer | null) {
        line += byte.toString("latin1");
        if (byte[0] === 0x0a || line.length > 1000) {
          finish();
          return;
        }
      }
    };
    stream.on("readable", onReadable).on("close", finish);
  });
}
