import { type Duplex, PassThrough } from "node:stream";
import type { OpenChannel } from "../../pty/channel.ts";
import type { RuntimeRecord } from "../kinds.ts";
import { type RelayedProcess, RelayedRuntime } from "../remote/relay.ts";
import type { Environment, PortAddress, Runtime, TerminalRequest } from "../runtime.ts";

/** An account gets only these variables of the server's. The others may hold the operator's secrets. */
const INHERITED = /^(PATH|LANG|LANGUAGE|LC_[A-Z]+|TZ)$/;
/** Makes the account the owner of its terminal, as `login` does. Otherwise it could not open its own /dev/stdout. */
const GIVE_TERMINAL = 'chown "$0" "$(tty)" && exec "$@"';

export interface AccountDetails {
  name: string;
  group: number;
  home: string;
}

/** This host, as another account. Files, signals and `/proc` all go through that account, so the kernel decides. */
export class Account extends RelayedRuntime {
  readonly record: RuntimeRecord;
  readonly cwd: string;
  readonly env: Environment;
  protected readonly where: string;
  readonly #host: Runtime;
  readonly #asRoot: readonly string[];
  readonly #details: AccountDetails;

  /** `asRoot` is what to put before a command so that root runs it. */
  constructor(host: Runtime, asRoot: readonly string[], details: AccountDetails) {
    super();
    const { name, home } = details;
    const inherited = Object.entries(host.env).filter(([variable]) => INHERITED.test(variable));
    this.record = { kind: "local", account: name };
    this.cwd = home;
    this.env = { ...Object.fromEntries(inherited), HOME: home, USER: name, LOGNAME: name, SHELL: "/bin/bash" };
    this.#host = host;
    this.#asRoot = asRoot;
    this.#details = details;
    this.where = `as ${name}`;
  }

  override connect(endpoint: PortAddress, signal: AbortSignal): Promise<Duplex | undefined> {
    return this.#host.connect(endpoint, signal);
  }

  protected async onPipes(argv: string[], env: Environment): Promise<RelayedProcess> {
    const child = await this.#host.spawn({ argv: [...this.#asRoot, ...this.#become(env), ...argv], cwd: "/" });
    // Node throws away the output of a child that ends while nobody is reading.
    const stdout = child.stdout.pipe(new PassThrough()).on("close", () => child.stdout.destroy());
    return { ...child, stdout, close: () => void child.stdin.end() };
  }

  /** The host's terminal counts as a relay, because sudo may put a terminal of its own between it and the program. */
  protected async onTerminal(argv: string[], { size, scratch, announcement }: TerminalRequest): Promise<OpenChannel> {
    const giveTerminal = [...this.#asRoot, "/bin/sh", "-c", GIVE_TERMINAL, this.#details.name];
    const program = { argv: [...giveTerminal, ...this.#become(), ...argv], cwd: "/" };
    return (await this.#host.terminal({ ...program, size, announcement, scratch: `${scratch}-host` })).open;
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
