import { dirname } from "node:path/posix";
import { succeeds } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import { directoryOf } from "../processes/lsof.ts";
import type { Looker, System } from "../system.ts";
import { type Ask, Lookahead } from "./lookahead.ts";
import type { ShellReply } from "./shell-channel.ts";
import type { ShellLink } from "./shell-link.ts";

/** No shell tool makes a read of zero bytes, but Debian and Ubuntu always have Perl. 2304 is O_NOCTTY | O_NONBLOCK. */
const EMPTY_READ = `sysopen(T, shift, 2304) or exit 1; print defined(sysread(T, $_, 0)) ? "no" : $! == 11 ? "yes" : exit 1`;

/** A machine that is reached only through a POSIX shell and its usual tools, such as the inside of a container. */
export class ShellSystem implements System {
  readonly latencyMs = 20;
  readonly #link: ShellLink;
  readonly #read: Ask;

  /** `read` gets the scripts that change nothing. Only those may be run before anyone has asked for them. */
  constructor(link: ShellLink, read: Ask = (script) => link.output(script)) {
    this.#link = link;
    this.#read = read;
  }

  get machine(): string | undefined {
    return this.#link.machine;
  }

  get silentMs(): number {
    return this.#link.silentMs;
  }

  run(script: string): Promise<ShellReply> {
    return this.#link.run(script);
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  looker(): Looker {
    return new Lookahead(this.#link, (read) => new ShellSystem(this.#link, read));
  }

  async readText(path: string): Promise<string | undefined> {
    // `show` would stumble over the NULs of an environment, and would take a system call for each byte of a long table.
    const long = /\/(environ|cmdline|net\/\w+)$/.test(path);
    return (await this.#read(long ? `cat ${quote(path)}` : `show ${quote(path)}`)) || undefined;
  }

  async listNumbers(directory: string): Promise<number[]> {
    return ((await this.#read(`numbers ${quote(directory)}`))?.match(/^\d+$/gm) ?? []).map(Number);
  }

  async descriptors(pid: number, fds: readonly number[]): Promise<(string | undefined)[]> {
    const listing = (await this.#read(`ls -ld ${fds.map((fd) => `/proc/${pid}/fd/${fd}`).join(" ")}; :`)) ?? "";
    const links = new Map([...listing.matchAll(/\/fd\/(\d+) -> (.*)$/gm)].map((link) => [Number(link[1]), link[2]]));
    return fds.map((fd) => links.get(fd));
  }

  async workingDirectory(pid: number): Promise<string | undefined> {
    const found = await this.#read(`cd -P /proc/${pid}/cwd && printf %s "$PWD" && cd /`);
    return found ?? (this.machine ? undefined : directoryOf(this, pid));
  }

  async readMemory(pid: number, address: bigint, length: number): Promise<Buffer | undefined> {
    const hex = await this.#read(`dd if=/proc/${pid}/mem bs=1 skip=${address} count=${length} | od -An -v -tx1`);
    const memory = Buffer.from(hex?.replace(/\s/g, "") ?? "", "hex");
    return memory.length === length ? memory : undefined;
  }

  async kill(pids: readonly number[], signal: NodeJS.Signals): Promise<boolean> {
    return pids.length === 0 || (await this.#link.output(`kill -${signal.slice(3)} ${pids.join(" ")}`)) !== undefined;
  }

  async capture(argv: readonly string[], input = "/dev/null"): Promise<string | undefined> {
    const script = inSubshell(argv, input);
    // Any other command may change something.
    return argv.join(" ") === "stty -a" ? this.#read(script) : this.#link.output(script);
  }

  async print(device: string, text: string): Promise<boolean> {
    // In the background: a terminal that is stopped with Ctrl-S blocks its writers. The writer stays this shell's child,
    // since a container without an init process never reaps an orphan. `jobs` makes the shell forget the earlier ones.
    const script = `jobs >/dev/null; [ -w ${quote(device)} ] && { printf %s ${quote(text)} >${quote(device)} & }`;
    return (await this.#link.output(script)) !== undefined;
  }

  async hasBlockedReader(device: string): Promise<boolean | undefined> {
    const answer = await this.#read(inSubshell(["perl", "-e", EMPTY_READ, device], "/dev/null"));
    return answer === undefined ? undefined : answer === "yes";
  }

  async writeFile(path: string, content: string): Promise<void> {
    const directory = quote(dirname(path));
    // The directory lies where other users can write too, so it must be our own.
    const prepare = `{ [ -d ${directory} ] || mkdir -p ${directory}; } && [ -O ${directory} ] && [ ! -L ${directory} ]`;
    const { status } = await this.run(`${prepare} && printf %s ${quote(content)} >${quote(path)}`);
    if (status !== 0) throw new TagentError("storage_failed", `Cannot write ${path}`, "Free some space there.");
  }

  async removeDirectory(path: string): Promise<void> {
    // Nothing depends on the result. So unlike a read, this does not wait for a machine that does not answer.
    await succeeds(this.run(`rm -rf ${quote(path)}`));
  }
}

/** The link's shell may lead a session, and a terminal that it opened itself would become its controlling terminal. */
function inSubshell(argv: readonly string[], input: string): string {
  return `(exec ${argv.map(quote).join(" ")} <${quote(input)})`;
}
