import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { EventLog } from "../log/event-log.ts";
import type { Hold } from "../places/place.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import { Bell } from "../pty/bell.ts";
import { shellQuote } from "../pty/shell-quote.ts";
import type { Program } from "../runtime/runtime.ts";
import { checkCommandText, MAX_ARGUMENT_BYTES } from "./job.ts";
import type { Registry } from "./registry.ts";
import type { Session } from "./session.ts";

/** How often to look whether the daemons that a command left have gone. */
const DAEMON_CHECK_MS = 30_000;

/**
 * Leads the terminal in the command's place, since a leader's exit hangs up on everything in its group. With job control
 * the command has a group of its own, so `server &` lives on. The leader stays while anything still writes to the
 * terminal. Its own stderr is where a shell remarks on a death by signal, which an exit code cannot tell from `exit 137`.
 */
const LEADER = `set -m
exec 3>&2 2>"\${0%/*}/signalled"
trap 'over=1; echo >&2' INT TERM
trap '' TSTP
over=
(exec /bin/sh -c "$1" 2>&3 3>&-)
code=$?
exec 2>/dev/null
set +m
held() {
  for fd in /proc/[0-9]*/fd/[12]; do
    case $fd in /proc/$$/*) ;; *) [ "$fd" -ef /proc/$$/fd/0 ] && return ;; esac
  done
  return 1
}
while [ -z "$over" ] && held; do sleep 0.25 || sleep 1; done
exit $code
`;

export interface TerminalJobRequest extends Omit<Program, "argv">, Size {
  command: string;
  onStart?(pid: number): Promise<void>;
  /** Gets the output as it happens. The command does not wait for it, but its `ending` does. */
  onOutput?(pieces: readonly string[]): Promise<void>;
}

export interface Ending {
  /** 128 + the signal's number if `bySignal`. */
  code: number;
  bySignal: boolean;
}

/** One command on a terminal of its own, which callers come back to. Its output is counted in pieces, one a read. */
export class TerminalJob {
  /** Resolves with `ending`. */
  readonly ended: Promise<Ending>;
  ending: Ending | undefined;
  wasKilled = false;
  readonly #registry: Registry;
  readonly #log: EventLog;
  readonly #bell = new Bell();
  /** Let go once nothing runs in it: a screen is large. */
  #session: Session | undefined;
  #lastSeq = 0;
  /** The few events that are no output. They are all that parts a piece's number from its event's. */
  readonly #otherSeqs: number[] = [];

  private constructor(registry: Registry, session: Session, scratch: string, onOutput: TerminalJobRequest["onOutput"]) {
    this.#registry = registry;
    this.#session = session;
    this.#log = session.log;
    this.ended = this.#follow(session, scratch, onOutput);
    this.ended.then(() => this.#retire()).catch(() => {});
  }

  static async start(registry: Registry, hold: Hold, request: TerminalJobRequest): Promise<TerminalJob> {
    const { command, onStart, onOutput, ...place } = request;
    const { runtime } = hold;
    checkCommandText(command);
    const scratch = runtime.scratchDirectory(randomUUID());
    try {
      const isLong = Buffer.byteLength(command) > MAX_ARGUMENT_BYTES;
      if (isLong) await runtime.system.writeFile(`${scratch}/command`, command);
      await runtime.system.writeFile(`${scratch}/lead`, LEADER);
      const args = [`${scratch}/lead`, isLong ? `. ${shellQuote(`${scratch}/command`)}` : command];
      const session = await registry.start({ ...place, shell: "/bin/sh", args }, { place: hold, awaitReady: false });
      session.ownCommand = command.slice(0, LIMITS.recordedCommandLength);
      await onStart?.(session.tty.leader);
      return new TerminalJob(registry, session, scratch, onOutput);
    } catch (error) {
      await runtime.system.removeDirectory(scratch);
      throw error;
    }
  }

  async wait(ms: number, signal?: AbortSignal): Promise<void> {
    await this.#bell.until(() => this.ending !== undefined, ms, signal);
  }

  /** The pieces from number `first` on: the newest `most` of them, as far as the log has them and one reply holds them. */
  async read(
    first: number,
    most = Number.POSITIVE_INFINITY,
    signal?: AbortSignal,
  ): Promise<{ pieces: string[]; total: number }> {
    const total = this.#lastSeq - this.#otherSeqs.length;
    let after = Math.max(first, total - Math.min(most, LIMITS.commandEntries));
    for (const seq of this.#otherSeqs) if (seq <= after) after++;
    const pieces: string[] = [];
    let [bytes, dropped] = [0, 0];
    for await (const entries of this.#log.read(after, this.#lastSeq, signal)) {
      for (const entry of entries) {
        if (entry.type !== "output") continue;
        pieces.push(entry.data.toString());
        for (bytes += entry.data.length; bytes > LIMITS.outputPageBytes && dropped < pieces.length; dropped++) {
          bytes -= Buffer.byteLength(pieces[dropped] ?? "");
          pieces[dropped] = "";
        }
      }
    }
    return { pieces: pieces.slice(dropped), total };
  }

  /** Says whether the command was still there to take it. */
  write(input: Buffer): boolean {
    if (!this.#session || this.#session.terminal.exitCode !== undefined) return false;
    this.#session.write(input);
    return true;
  }

  /** Ends the command and all that it started. Without `force`, they get a moment to clean up. */
  async kill(force: boolean): Promise<void> {
    const session = this.#session;
    if (!session) return;
    this.wasKilled ||= session.terminal.exitCode === undefined;
    await (force ? session.tty.family.kill() : session.tty.family.terminate());
    await this.#registry.stop(session);
    await this.ended;
  }

  async #follow(session: Session, scratch: string, onOutput: TerminalJobRequest["onOutput"]): Promise<Ending> {
    for await (const entries of this.#log.read(0)) {
      for (const { type, seq } of entries) if (type !== "output" && type !== "gap") this.#otherSeqs.push(seq);
      this.#lastSeq = entries.at(-1)?.seq ?? this.#lastSeq;
      await onOutput?.(entries.flatMap((entry) => (entry.type === "output" ? entry.data.toString() : [])));
    }
    const { system } = session.runtime;
    const code = session.terminal.exitCode ?? 137;
    const bySignal = code > 128 && (this.wasKilled || Boolean(await system.readText(`${scratch}/signalled`)));
    await system.removeDirectory(scratch);
    this.ending = { code, bySignal };
    this.#bell.ring();
    return this.ending;
  }

  /** Stopping a session ends its daemons, so it stays for as long as they do. */
  async #retire(): Promise<void> {
    const session = this.#session;
    if (!session) return;
    while (this.#registry.find(session.id) && (await session.tty.family.census()).length > 0) {
      await delay(DAEMON_CHECK_MS, undefined, { ref: false });
    }
    this.#session = undefined;
    await this.#registry.stop(session);
  }
}
