import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { setTimeout as delay } from "node:timers/promises";
import type { EventLog } from "../log/event-log.ts";
import type { Hold } from "../places/place.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import { Bell } from "../pty/bell.ts";
import { shellQuote } from "../pty/shell-quote.ts";
import { unlessSilent } from "../runtime/silence.ts";
import type { Registry } from "../sessions/registry.ts";
import type { Session } from "../sessions/session.ts";
import { type JobProcess, MAX_ARGUMENT_BYTES, type ShellCommand } from "./process.ts";

/** How often to look whether the daemons that a command left have gone. */
const DAEMON_CHECK_MS = 30_000;

/**
 * The script that leads the terminal in the command's place, since a leader's exit hangs up on its whole process group.
 * With job control the command has its own group, so `server &` lives on. The leader stays while anything still writes
 * to the terminal. Its stderr goes to a file, where the shell reports a death by signal: the exit code alone could be
 * an `exit 137`.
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
  if [ ! -d /proc/$$ ]; then
    tty=$(tty) && others=$(ps -t "$tty" -o pid= -o pgid= | awk -v own="$$" '$2 != own { printf "%s,", $1 }')
    [ -n "$others" ] && PATH=$PATH:/usr/sbin lsof -w -a -p "\${others%,}" -d 1,2 -F n | grep -qx "n$tty"
    return
  fi
  for fd in /proc/[0-9]*/fd/[12]; do
    case $fd in /proc/$$/*) ;; *) [ "$fd" -ef /proc/$$/fd/0 ] && return ;; esac
  done
  return 1
}
while [ -z "$over" ] && held; do sleep 0.25 || sleep 1; done
exit $code
`;

/** A job's process in a session of its own, which can be watched and typed on. Its output is counted in pieces. */
export class SessionProcess implements JobProcess {
  readonly pid: number;
  /** The directory in which the command started. */
  readonly cwd: string;
  /** Has one chunk for each piece. */
  readonly stdout: Readable;
  readonly stderr = Readable.from([]);
  readonly exited: Promise<number | null>;
  /** Set when the command ends. As in Python, a death by signal gives minus the signal's number. Null if unknown. */
  returnCode: number | null = null;
  wasKilled = false;
  readonly #registry: Registry;
  readonly #log: EventLog;
  /** Dropped once nothing runs in the session, since its screen takes much memory. */
  #session: Session | undefined;
  readonly #arrivals = new Bell();
  #hasEnded = false;
  #lastSeq = 0;
  /** The numbers of the few events that are not output. Skipping them turns a piece's number into its event's. */
  readonly #otherSeqs: number[] = [];

  private constructor(registry: Registry, session: Session, scratch: string) {
    this.pid = session.tty.leader;
    this.cwd = session.record.cwd;
    this.#registry = registry;
    this.#session = session;
    this.#log = session.log;
    this.stdout = Readable.from(this.#follow());
    this.exited = this.#awaitExit(session, scratch);
    this.exited.then(() => this.#retire()).catch(() => {});
  }

  static async start(
    registry: Registry,
    place: Hold,
    request: ShellCommand & Size,
    user?: string,
  ): Promise<SessionProcess> {
    const { command, ...program } = request;
    const { system } = place.runtime;
    const scratch = place.runtime.scratchDirectory(randomUUID());
    try {
      const isLong = Buffer.byteLength(command) > MAX_ARGUMENT_BYTES;
      if (isLong) await system.writeFile(`${scratch}/command`, command);
      await system.writeFile(`${scratch}/lead`, LEADER);
      const args = [`${scratch}/lead`, isLong ? `. ${shellQuote(`${scratch}/command`)}` : command];
      const session = await registry.start({ ...program, shell: "/bin/sh", args }, { place, user, awaitReady: false });
      session.state.change({ type: "own_command", text: command });
      return new SessionProcess(registry, session, scratch);
    } catch (error) {
      await system.removeDirectory(scratch);
      throw error;
    }
  }

  /** Reads the pieces from number `first` on, or their newest `most`, as far as the log and a reply can hold them. */
  async read(
    first: number,
    most = Number.POSITIVE_INFINITY,
    signal?: AbortSignal,
  ): Promise<{ pieces: string[]; total: number }> {
    const total = this.#total;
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

  /** Waits until there are more than `count` pieces, or the command has ended. Returns whether there are more. */
  async awaitPieces(count: number, signal?: AbortSignal): Promise<boolean> {
    await this.#arrivals.until(() => this.#total > count || this.#hasEnded, Number.POSITIVE_INFINITY, signal);
    return this.#total > count;
  }

  get #total(): number {
    return this.#lastSeq - this.#otherSeqs.length;
  }

  attend(wait: Promise<void>): Promise<void> {
    return this.#session?.attend(wait) ?? wait;
  }

  /** Types input. Returns false if the command has already ended. */
  async write(input: Buffer): Promise<boolean> {
    const session = this.#session;
    const hasEnded = (): boolean => session?.terminal.exitCode !== undefined;
    if (!session || hasEnded()) return false;
    return session.keyboard.typeRaw(input).then(
      () => true,
      (error: unknown) => (hasEnded() ? false : Promise.reject(error)),
    );
  }

  async kill(gently: boolean): Promise<void> {
    const session = this.#session;
    if (!session) return;
    this.wasKilled ||= session.terminal.exitCode === undefined;
    await (gently ? session.tty.family.terminate() : session.tty.family.kill());
    await this.#registry.stop(session);
    await this.exited;
  }

  async *#follow(): AsyncGenerator<Buffer> {
    for await (const entries of this.#log.read(0)) {
      for (const { type, seq } of entries) if (type !== "output" && type !== "gap") this.#otherSeqs.push(seq);
      this.#lastSeq = entries.at(-1)?.seq ?? this.#lastSeq;
      this.#arrivals.ring();
      for (const entry of entries) if (entry.type === "output") yield entry.data;
    }
  }

  /** The end counts only once all output has been read, so that a slow reader loses none. */
  async #awaitExit({ runtime: { system }, terminal }: Session, scratch: string): Promise<number | null> {
    await finished(this.stdout).catch(() => {});
    const code = terminal.exitCode ?? null;
    const hasRemark = async (): Promise<boolean> =>
      (await unlessSilent(system, system.readText(`${scratch}/signalled`).then(Boolean))) === true;
    const bySignal = code !== null && code > 128 && (this.wasKilled || (await hasRemark()));
    await system.removeDirectory(scratch);
    this.returnCode = bySignal ? 128 - code : code;
    this.#hasEnded = true;
    this.#arrivals.ring();
    return code;
  }

  /** Stops the session, but only once its daemons have gone, since a stop would end them. */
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
