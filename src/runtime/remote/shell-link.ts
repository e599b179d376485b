import { setTimeout as delay } from "node:timers/promises";
import { succeeds } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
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

/** How often a machine that does not answer is asked again. */
const RETRY_MS = 500;

/** Keeps a shell open on another machine, and waits for that machine while it does not answer. */
export class ShellLink {
  machine: string | undefined;
  /** The time of the quickest answer so far. Load makes answers slower, but only distance makes all of them slow. */
  roundTripMs = Number.POSITIVE_INFINITY;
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
        const channel = await opening;
        const askedAt = performance.now();
        reply = await channel.run(script);
        if (reply) this.roundTripMs = Math.min(this.roundTripMs, performance.now() - askedAt);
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

  /** The output of a script that has succeeded. This waits for as long as the machine may still answer. */
  async output(script: string): Promise<string | undefined> {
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
