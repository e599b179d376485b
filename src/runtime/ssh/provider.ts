import { text } from "node:stream/consumers";
import { TagentError } from "../../protocol/errors.ts";
import type { Handover } from "../../pty/channel.ts";
import { FORMS, readVariable } from "../../settings/settings.ts";
import { originOf, settingsAt } from "../caller.ts";
import type { RuntimeRecord } from "../kinds.ts";
import { findExecutable } from "../local/local-runtime.ts";
import { LocalProvider } from "../local/provider.ts";
import type { PlaceRequest, Provider, ProviderContext } from "../provider.ts";
import type { Runtime } from "../runtime.ts";
import type { SshTarget } from "./command.ts";
import { SshConnection } from "./connection.ts";
import { lastWords } from "./errors.ts";
import { type HostFacts, SshHost } from "./host.ts";

const INSTALL = "Install OpenSSH's client, 7.4 or later, or name one with the setting ssh_command.";

/** Hosts that the system's `ssh` reaches. tagent does not own them, so there is nothing to make or to sweep. */
export class SshProvider implements Provider {
  readonly #context: ProviderContext;

  constructor(context: ProviderContext) {
    this.#context = context;
  }

  async create({ ssh: destination, signal, ...caller }: Partial<PlaceRequest>): Promise<Runtime> {
    if (!destination) throw new TagentError("invalid_argument", "No host was named", "Give --ssh a destination.");
    return SshHost.open(
      { destination, ...(await this.#client(caller)) },
      AbortSignal.any([signal ?? [], this.#context.stopping ?? []].flat()),
    );
  }

  async attach({ destination = "" }: RuntimeRecord, handover?: Handover): Promise<Runtime> {
    if (!handover) return this.create({ ssh: destination });
    const { connection, command, ...caller } = handover.facts as HostFacts;
    const host = await new LocalProvider(this.#context).create(caller);
    return new SshHost(SshConnection.takeOver({ destination, command, host }, connection));
  }

  describe(): string {
    return "on another machine, through ssh";
  }

  /** Returns the version of `ssh`. */
  async check(): Promise<string> {
    const { host, command } = await this.#client({});
    const child = await host.spawn({ argv: [...command, "-V"] });
    child.stdin.end();
    child.stdout.resume();
    const said = lastWords(await text(child.stderr));
    const [version, major, minor] = /OpenSSH_(\d+)\.(\d+)\w*/.exec(said) ?? [];
    if (version && Number(major) * 100 + Number(minor) >= 704) return version;
    throw new TagentError("not_installed", `${command[0]} is no recent OpenSSH client: ${said}`, INSTALL);
  }

  /** `ssh` runs with the caller's environment, which names the caller's agent. */
  async #client(caller: Partial<PlaceRequest>): Promise<Omit<SshTarget, "destination">> {
    const host = await new LocalProvider(this.#context).create(caller);
    const words =
      readVariable(host.env, "TAGENT_SSH_COMMAND", FORMS.command) ??
      (await settingsAt(this.#context, originOf(this.#context, caller))).sshCommand;
    const command = (words ?? ["ssh"]).map((word) => word.replace(/^~(?=\/)/, () => host.env.HOME ?? "~"));
    if (findExecutable(command[0] ?? "", host.env.PATH, host.cwd)) return { host, command };
    throw new TagentError("not_installed", `${command[0]} was not found`, INSTALL);
  }
}
