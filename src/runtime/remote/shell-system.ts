import { dirname } from "node:path/posix";
import { setTimeout as delay } from "node:timers/promises";
import { succeeds } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import { directoryOf } from "../processes/lsof.ts";
import type { System } from "../system.ts";
import { ShellChannel, type ShellPipes, type ShellReply } from "./shell-channel.ts";

/**
 * Sets the shell up, and prints the machine's processor. The functions use only built-ins: a look at the foreground job
 * reads dozens of files, and a fork costs a millisecond.
 */
const PRELUDE = `export LC_ALL=C; umask 077; trap '' HUP INT TERM
show() { while IFS= read -r line || [ -n "$line" ]; do printf '%s\\n' "$line"; done <"$1"; }
numbers() { for entry in "$1"/[0-9]*; do echo "\${entry##*/}"; done; }
# In an emulated container, uname names the emulated processor, but system calls have the real one's numbers. A shell that
# reads /proc/self/syscall finds the number of "read" there, which gives the real processor away.
read -r call _ </proc/self/syscall
case $call in 0) echo x86_64 ;; 63) echo aarch64 ;; *) [ -e /proc/self/stat ] && uname -m || echo none ;; esac`;

/** No shell tool makes a read of zero bytes, but Debian and Ubuntu always have Perl. 2304 is O_NOCTTY | O_NONBLOCK. */
const EMPTY_READ = `sysopen(T, shift, 2304) or exit 1; print defined(sysread(T, $_, 0)) ? "no" : $! == 11 ? "yes" : exit 1`;

/** How often a machine that does not answer is asked again. */
const RETRY_MS = 500;

/** A machine that is reached only through a POSIX shell and its usual tools, such as the inside of a container. */
export class ShellSystem implements System {
  machine: string | undefined;
  readonly latencyMs = 20;
  readonly #open: () => Promise<ShellPipes>;
  readonly #where: () => string;
  readonly #mayAnswerLater: () => Promise<boolean>;
  #awaitedAnswer: Promise<boolean> | undefined;
  #channel: Promise<ShellChannel> | undefined;
  #openQuestions = 0;
  /** When the last answer came. If no question was open then, it is when the next question was asked. */
  #silentSince = 0;

  /** `where` names the machine in errors. While `mayAnswerLater` holds, a question that got no answer stays open. */
  constructor(open: () => Promise<ShellPipes>, where: () => string, mayAnswerLater: () => Promise<boolean>) {
    this.#mayAnswerLater = mayAnswerLater;
    this.#where = where;
    this.#open = open;
  }

  get silentMs(): number {
    return this.#openQuestions === 0 ? 0 : performance.now() - this.#silentSince;
  }

  /** Runs a script. The shell is started again if someone has killed it; this throws if that is not possible. */
  async run(script: string): Promise<ShellReply> {
    for (let tries = 0; tries < 2; tries++) {
      this.#channel ??= this.#connect();
      const opening = this.#channel;
      let reply: ShellReply | undefined;
      if (this.#openQuestions++ === 0 && tries === 0) this.#silentSince = performance.now();
      try {
        reply = await (await opening).run(script);
        if (reply) return reply;
      } finally {
        this.#openQuestions--;
        if (reply) this.#silentSince = performance.now();
        else if (this.#channel === opening) this.#channel = undefined;
      }
    }
    const hint =
      "It may have no /bin/sh, or be out of memory or processes. Its files are kept: try again when some have ended.";
    throw new TagentError("container_failed", `No shell answers ${this.#where()}`, hint);
  }

  async close(): Promise<void> {
    const channel = await this.#channel?.catch(() => undefined);
    this.#channel = undefined;
    channel?.close();
  }

  async readText(path: string): Promise<string | undefined> {
    // `show` would stumble over the NULs of an environment, and would take a system call for each byte of a long table.
    const long = /\/(environ|cmdline|net\/\w+)$/.test(path);
    return (await this.#output(long ? `cat ${quote(path)}` : `show ${quote(path)}`)) || undefined;
  }

  async listNumbers(directory: string): Promise<number[]> {
    return ((await this.#output(`numbers ${quote(directory)}`))?.match(/^\d+$/gm) ?? []).map(Number);
  }

  async descriptors(pid: number, fds: readonly number[]): Promise<(string | undefined)[]> {
    const listing = (await this.#output(`ls -ld ${fds.map((fd) => `/proc/${pid}/fd/${fd}`).join(" ")}; :`)) ?? "";
    const links = new Map([...listing.matchAll(/\/fd\/(\d+) -> (.*)$/gm)].map((link) => [Number(link[1]), link[2]]));
    return fds.map((fd) => links.get(fd));
  }

  async workingDirectory(pid: number): Promise<string | undefined> {
    const found = await this.#output(`cd -P /proc/${pid}/cwd && printf %s "$PWD" && cd /`);
    return found ?? (this.machine ? undefined : directoryOf(this, pid));
  }

  async readMemory(pid: number, address: bigint, length: number): Promise<Buffer | undefined> {
    const hex = await this.#output(`dd if=/proc/${pid}/mem bs=1 skip=${address} count=${length} | od -An -v -tx1`);
    const memory = Buffer.from(hex?.replace(/\s/g, "") ?? "", "hex");
    return memory.length === length ? memory : undefined;
  }

  async kill(pids: readonly number[], signal: NodeJS.Signals): Promise<boolean> {
    return pids.length === 0 || (await this.#output(`kill -${signal.slice(3)} ${pids.join(" ")}`)) !== undefined;
  }

  async capture(argv: readonly string[], input = "/dev/null"): Promise<string | undefined> {
    // In a subshell: this shell may lead a session, and a terminal that it opened would become its controlling terminal.
    return this.#output(`(exec ${argv.map(quote).join(" ")} <${quote(input)})`);
  }

  async print(device: string, text: string): Promise<boolean> {
    // In the background: a terminal that is stopped with Ctrl-S blocks its writers.
    return (
      (await this.#output(`[ -w ${quote(device)} ] && (printf %s ${quote(text)} >${quote(device)} &)`)) !== undefined
    );
  }

  async hasBlockedReader(device: string): Promise<boolean | undefined> {
    const answer = await this.capture(["perl", "-e", EMPTY_READ, device]);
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
    // Nothing depends on the result. So unlike `#output`, this does not wait for a machine that does not answer.
    await succeeds(this.run(`rm -rf ${quote(path)}`));
  }

  async #output(script: string): Promise<string | undefined> {
    if (this.#openQuestions++ === 0) this.#silentSince = performance.now();
    try {
      const ask = (): Promise<ShellReply | undefined> => this.run(script).catch(() => undefined);
      let reply = await ask();
      if (!reply) {
        this.#awaitedAnswer ??= this.#awaitAnswer().finally(() => {
          this.#awaitedAnswer = undefined;
        });
        if (await this.#awaitedAnswer) reply = await ask();
      }
      return reply?.status === 0 ? reply.output : undefined;
    } finally {
      this.#openQuestions--;
    }
  }

  /**
   * Waits until the machine answers again, and returns false if the machine has ended instead. A silent machine still has
   * its processes, so silence must not pass for "no such process".
   */
  async #awaitAnswer(): Promise<boolean> {
    while (await this.#mayAnswerLater()) {
      await delay(RETRY_MS, undefined, { ref: false });
      if (await succeeds(this.run(":"))) return true;
    }
    return false;
  }

  async #connect(): Promise<ShellChannel> {
    const channel = new ShellChannel(await this.#open());
    const machine = (await channel.run(PRELUDE))?.output.trim() || this.machine || "unknown";
    this.machine = machine === "none" ? undefined : machine;
    return channel;
  }
}
