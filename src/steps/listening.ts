// A server never ends and never asks, so a step on one would sit out its timeout. It is recognised by three things: it
// listens on a port, it has printed that port's number, and it has then been idle for a while.
//
// A test suite may do the first two as well, so idle means more than silent. Two surveys of the job, some time apart, must
// find the same processes and the same connections to the port, and next to no processor time used in between.
import type { EventLog } from "../log/event-log.ts";
import { MIB } from "../protocol/limits.ts";
import { portsOf, trafficOf } from "../runtime/ports.ts";
import type { Foreground } from "../runtime/processes/probe.ts";
import type { ProcessInfo } from "../runtime/processes/process-info.ts";
import { listProcesses, withDescendants } from "../runtime/processes/table.ts";
import { readUsage } from "../runtime/usage.ts";
import type { Surroundings } from "./keyboard/surroundings.ts";

const IDLE_MS = 2000;
/** An idle server still has timers and file watchers, which may use this much of a processor meanwhile. */
const IDLE_PROCESSOR_MS = 100;
/** The quiet before the first survey. `ps` shows only the present moment, so without `/proc` surveys are this frequent. */
const QUIET_MS = 500;
/** The longest pause between surveys, for a silent command that has no port. */
const MAX_PAUSE_MS = 10_000;
/** Of a long output, only about this much at the end is searched for numbers. */
const SEARCHED_BYTES = 1 * MIB;
/** Colours and cursor movements, whose numbers are not printed. */
const CONTROL_SEQUENCE = /\x1b\[[0-?]*[ -/]*[@-~]/g;
/** A number that stands by itself or after a colon, and is no part of a word, a version or a percentage. */
const PORT_NUMBER = /(?<![\da-z]|\d\.)[1-9]\d{1,4}(?![\da-z%]|\.\d)/gi;

type Watched = Surroundings & { readonly log: EventLog };

interface Survey {
  ports: number[];
  /** The same in two surveys if nothing has happened in between. Undefined if the job is plainly at work. */
  signature: string | undefined;
  processorMs: number;
  at: number;
}

/** Finds out whether a session's command is a server at rest. What it remembers only saves time, so it is no state. */
export class PortWatch {
  readonly #session: Watched;
  /** The numbers in the output of the command that began after `afterSeq`, each with the last event that had it. */
  #printed = { afterSeq: -1, position: 0, tail: "", numbers: new Map<number, number>(), latestSeq: 0 };
  /** The first of the surveys that have all found the job the same. */
  #first: Survey | undefined;
  #surveyedAt = Number.NEGATIVE_INFINITY;
  #dueAt = 0;

  constructor(session: Watched) {
    this.#session = session;
  }

  /**
   * The ports that the command has opened and printed, if it is idle and has printed one after the event `newsAfterSeq`.
   * Call it often, each time after a look. Most calls ask nothing of the machine.
   */
  async check(afterSeq: number, newsAfterSeq: number, signal?: AbortSignal): Promise<number[] | undefined> {
    const { terminal, watcher, tty } = this.#session;
    const hasStirred = (at: number): boolean => terminal.quietMs < performance.now() - at;
    if (hasStirred(this.#surveyedAt)) {
      this.#first = undefined;
      this.#dueAt = Math.min(this.#dueAt, this.#surveyedAt + IDLE_MS);
    }
    if (terminal.quietMs < QUIET_MS || performance.now() < this.#dueAt) return undefined;
    await this.#readNumbers(afterSeq, signal);
    if (this.#printed.latestSeq <= newsAfterSeq || watcher.foreground?.job.isComputing) return undefined;

    this.#surveyedAt = performance.now();
    const survey = await this.#survey(newsAfterSeq);
    const first = this.#first;
    if (!survey) {
      this.#first = undefined;
      this.#dueAt = performance.now() + Math.min(Math.max(terminal.quietMs / 4, IDLE_MS), MAX_PAUSE_MS);
      return undefined;
    }
    const isSame = survey.signature !== undefined && survey.signature === first?.signature;
    this.#first = isSame && survey.processorMs - first.processorMs <= IDLE_PROCESSOR_MS ? first : survey;
    if (survey.at - this.#first.at >= IDLE_MS && !hasStirred(this.#first.at)) return survey.ports;
    this.#dueAt = survey.at + (tty.system.machine ? IDLE_MS : QUIET_MS);
    return undefined;
  }

  async #readNumbers(afterSeq: number, signal?: AbortSignal): Promise<void> {
    const { log } = this.#session;
    if (this.#printed.afterSeq !== afterSeq)
      this.#printed = { afterSeq, position: afterSeq, tail: "", numbers: new Map(), latestSeq: 0 };
    const printed = this.#printed;
    const start = Math.max(printed.position, log.seqBeforeLast(SEARCHED_BYTES));
    for await (const entries of log.read(start, log.lastSeq, signal)) {
      for (const entry of entries) {
        if (entry.seq <= printed.position) continue;
        printed.position = entry.seq;
        if (entry.type !== "output") continue;
        const text = (printed.tail + entry.data.toString("latin1")).replace(CONTROL_SEQUENCE, " ");
        // An event may end in the middle of a number or a control sequence.
        printed.tail = /(\x1b\[?[0-?]*|\d+)$/.exec(text.slice(-32))?.[0] ?? "";
        for (const number of text.match(PORT_NUMBER) ?? []) {
          printed.numbers.set(Number(number), entry.seq);
          printed.latestSeq = entry.seq;
        }
      }
    }
  }

  /** Undefined unless the job listens on a port that it has printed after the event `newsAfterSeq`. */
  async #survey(newsAfterSeq: number): Promise<Survey | undefined> {
    const { tty, watcher } = this.#session;
    const { numbers } = this.#printed;
    const { foreground } = watcher;
    const job = await processesOf(this.#session, foreground);
    const pids = job.map(({ pid }) => pid);
    const ports = (await portsOf(tty.system, pids)).filter((port) => numbers.has(port));
    if (!ports.some((port) => (numbers.get(port) ?? 0) > newsAfterSeq)) return undefined;
    const [usage, traffic] = await Promise.all([readUsage(tty.system, pids), trafficOf(tty.system, pids, ports)]);
    // A server's helpers get their work through a pipe or a socket. A child with neither, such as `sleep`, is waited for.
    const isAwaited = ({ pid }: ProcessInfo): boolean =>
      !traffic.linked.has(pid) && !job.some(({ parent }) => parent === pid);
    const sleepers = (foreground?.job.childActivity === "sleeping" && foreground.children?.atWork) || [];
    const awaitsSleeper = sleepers.length > 0 && (await portsOf(tty.system, sleepers)).length === 0;
    const isAtWork =
      traffic.hasOwnClient || awaitsSleeper || job.some((info) => /[RD]/.test(info.state ?? "") || isAwaited(info));
    const signature = isAtWork ? undefined : [pids, ports, usage.childFaults, traffic.connections.sort()].join(";");
    return { ports, signature, processorMs: usage.processorMs, at: performance.now() };
  }
}

/** The processes of the foreground job, and all that they have started. None in a far shell, where they cannot be seen. */
export async function processesOf(
  { tty, watcher, commands }: Surroundings,
  foreground: Foreground | undefined,
): Promise<ProcessInfo[]> {
  if (!foreground || watcher.isFar) return [];
  const { process } = foreground;
  const all = await listProcesses(tty.system);
  const job = all.filter(({ pid, group }) => pid === process.pid || group === process.group);
  // The shell's own children include the background jobs of earlier commands. They count only if it waits for no other.
  const others = job.filter(({ pid }) => pid !== commands.shells?.top.pid);
  return withDescendants(others.length > 0 ? others : job, all);
}
