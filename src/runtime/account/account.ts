import { randomUUID } from "node:crypto";
import { resolve } from "node:path/posix";
import { PassThrough } from "node:stream";
import type { RuntimeRecord } from "../kinds.ts";
import { FAMILY_VARIABLE, Family } from "../processes/family.ts";
import { announcedPid, announcingPid, resolveProgram, SCRATCH, writeLaunchScript } from "../remote/relay.ts";
import { ShellSystem } from "../remote/shell-system.ts";
import type { Environment, PipedProcess, Program, Runtime, TerminalLaunch, TerminalRequest } from "../runtime.ts";

/** The rest of the server's environment may hold the operator's secrets. */
const INHERITED = /^(PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ)$/;
/** As `login` does. Otherwise the account could not open its own /dev/stdout. */
const GIVE_TERMINAL = 'chown "$0" "$(tty)" && exec "$@"';

export interface AccountDetails {
  name: string;
  group: number;
  home: string;
}

/** This host, as another account. Files, signals and `/proc` all go through that account, so the kernel decides. */
export class Account implements Runtime {
  readonly record: RuntimeRecord;
  readonly cwd: string;
  readonly env: Environment;
  readonly system: ShellSystem;
  readonly #host: Runtime;
  readonly #asRoot: readonly string[];
  readonly #details: AccountDetails;
  readonly #place: string;

  /** `asRoot` is what to put before a command so that root runs it. */
  constructor(host: Runtime, asRoot: readonly string[], details: AccountDetails) {
    const { name, home } = details;
    const inherited = Object.entries(host.env).filter(([variable]) => INHERITED.test(variable));
    this.record = { kind: "local", account: name };
    this.cwd = home;
    this.env = { ...Object.fromEntries(inherited), HOME: home, USER: name, LOGNAME: name, SHELL: "/bin/bash" };
    this.#host = host;
    this.#asRoot = asRoot;
    this.#details = details;
    this.#place = `as ${name}`;
    this.system = new ShellSystem(async () => {
      const { stdin, stdout, stderr } = await host.spawn({ argv: [...asRoot, ...this.#become(), "/bin/sh"], cwd: "/" });
      stderr.resume();
      return { stdin, stdout, close: () => void stdin.end() };
    });
  }

  resolve(name: string | undefined, program: Omit<Program, "argv">): Promise<{ name: string; cwd: string }> {
    return resolveProgram(this, name, program, this.#place);
  }

  scratchDirectory(id: string): string {
    return SCRATCH + id;
  }

  async terminal(request: TerminalRequest): Promise<TerminalLaunch> {
    const launch = await writeLaunchScript(this, request);
    const argv = [...this.#asRoot, "/bin/sh", "-c", GIVE_TERMINAL, this.#details.name, ...this.#become(), ...launch];
    // sudo may put a terminal of its own in between.
    return { argv, cwd: "/", env: this.#host.env, relayed: true };
  }

  async spawn(program: Program): Promise<PipedProcess> {
    const tag = randomUUID();
    const cwd = resolve(this.cwd, program.cwd ?? ".");
    const become = this.#become({ ...program.env, [FAMILY_VARIABLE]: tag });
    const argv = [...this.#asRoot, ...become, ...announcingPid(program.argv, cwd)];
    const child = await this.#host.spawn({ argv, cwd: "/" });
    // Node throws away the output of a child that ends while nobody is reading.
    const stdout = child.stdout.pipe(new PassThrough()).on("close", () => child.stdout.destroy());
    const pid = await announcedPid(stdout, { ...program, cwd }, this.#place);
    const family = new Family(this.system, pid, tag);
    void child.exited.then(() => family.leaderEnded());
    return { ...child, stdout, kill: () => family.kill() };
  }

  /** The account and its files stay. */
  destroy(): Promise<void> {
    return this.system.close();
  }

  /** Unlike `su` and `runuser`, `setpriv` leaves no parent behind and keeps the terminal. */
  #become(env: Environment = {}): string[] {
    const { name, group } = this.#details;
    const variables = Object.entries({ ...this.env, ...env }).map(([variable, value]) => `${variable}=${value}`);
    return ["setpriv", `--reuid=${name}`, `--regid=${group}`, "--init-groups", "env", "-i", ...variables];
  }
}
