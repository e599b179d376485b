import { setTimeout as delay } from "node:timers/promises";
import type { System } from "../system.ts";
import type { ProcessInfo } from "./process-info.ts";
import { pidsWithVariable } from "./ps.ts";
import { listProcesses, readProcess, withDescendants } from "./table.ts";

/**
 * Every process of a terminal or a job inherits this variable. It identifies daemons that have left their parent and
 * their session.
 */
export const FAMILY_VARIABLE = "TAGENT_FAMILY";
/** No process has this pid, so a family with it as its leader is known by its tag alone. */
export const NO_LEADER = -1;

type Stage = readonly [signal: NodeJS.Signals, patienceMs: number];
const KILL: Stage = ["SIGKILL", 2000];
const TERMINATE: readonly Stage[] = [["SIGTERM", 3000], KILL];
const HANG_UP: readonly Stage[] = [["SIGHUP", 200], ["SIGTERM", 1500], KILL];
/** How long a shell's jobs get to end after it has. */
const JOBS_END_MS = 500;
const MAX_PAUSE_MS = 50;

/** A session leader and every process that came from it. */
export class Family {
  readonly #system: System;
  readonly #leader: number;
  readonly #tag: string;
  /** The start time of each member seen so far, so that a reused pid is not taken for one. */
  readonly #known = new Map<number, number | undefined>();
  #leaderLives = true;
  /** The leader's start time. No member is older, so a search can skip most of the machine's processes. */
  readonly #born: Promise<number>;
  /** Through ssh, the leader's parent leads the session, and only waits for the leader. That parent is no member. */
  #parentSession: number | undefined;

  constructor(system: System, leader: number, tag: string) {
    this.#system = system;
    this.#leader = leader;
    this.#tag = `${FAMILY_VARIABLE}=${tag}`;
    this.#born = (system.machine ? readProcess(system, leader) : Promise.resolve(undefined)).then((info) => {
      // A child of this process is still in this process's session for a moment after the fork.
      if (info && info.session === info.parent && info.parent > 1 && info.parent !== process.pid)
        this.#parentSession = info.parent;
      return info?.started ?? 0;
    });
  }

  /** Notes that the leader has ended. From then on, another process may get its pid. */
  leaderEnded(): void {
    this.#leaderLives = false;
  }

  /** Sends SIGHUP to every member, then SIGTERM and SIGKILL to those that stay. Returns the members that it found. */
  hangUp(): Promise<ProcessInfo[]> {
    return this.#end(HANG_UP);
  }

  /**
   * Ends the leader alone, as closing a terminal does. The shell and the kernel then hang up on its jobs. Returns the
   * members that outlast this, such as those started with `nohup`.
   */
  async hangUpLeader(): Promise<ProcessInfo[]> {
    await this.#end(HANG_UP, ({ pid }) => this.#leaderLives && pid === this.#leader);
    const deadline = performance.now() + JOBS_END_MS;
    let members = await this.census();
    while (members.length > 0 && performance.now() < deadline)
      members = await delay(MAX_PAUSE_MS).then(() => this.census());
    return members;
  }

  /** Sends SIGTERM to every member, leaves time to clean up, and then sends SIGKILL. */
  async terminate(): Promise<void> {
    await this.#end(TERMINATE);
  }

  async kill(): Promise<void> {
    await this.#end([KILL]);
  }

  /** Finds the present members, remembers them, and returns them. */
  async census(): Promise<ProcessInfo[]> {
    const born = await this.#born;
    const all = (await listProcesses(this.#system)).filter((info) => (info.started ?? 0) >= born);
    const pidReused = !this.#leaderLives && all.some((info) => info.pid === this.#leader);
    if (all.some((info) => info.pid === this.#parentSession && info.started !== born)) this.#parentSession = undefined;
    const tagged = this.#system.machine ? undefined : await pidsWithVariable(this.#system, this.#tag);
    const belongs = await Promise.all(all.map((info) => this.#belongs(info, pidReused, tagged)));
    const members = withDescendants(
      all.filter((_, index) => belongs[index]),
      all,
    );
    for (const member of members) this.#known.set(member.pid, member.started);
    return members.filter(({ pid }) => pid > 1);
  }

  async #belongs(info: ProcessInfo, pidReused: boolean, tagged: Set<number> | undefined): Promise<boolean> {
    if (this.#known.has(info.pid) && this.#known.get(info.pid) === info.started) return true;
    // A pid is not handed out again while any process still has it as its session or group.
    if (!pidReused && (info.session === this.#leader || info.group === this.#leader)) return true;
    if (this.#parentSession && info.session === this.#parentSession) return info.pid !== this.#parentSession;
    if (tagged) return tagged.has(info.pid);
    return (await this.#system.readText(`/proc/${info.pid}/environ`))?.includes(this.#tag) ?? false;
  }

  /** Sends each stage's signal until no member is left. Returns the members that there were at the start. */
  async #end(stages: readonly Stage[], isMeant = (_member: ProcessInfo): boolean => true): Promise<ProcessInfo[]> {
    const found = (await this.census()).filter(isMeant);
    let members = found;
    for (const [signal, patienceMs] of stages) {
      const deadline = performance.now() + patienceMs;
      const signalled = new Set<number>();
      for (
        let pause = 2;
        members.length > 0 && performance.now() < deadline;
        pause = Math.min(pause * 2, MAX_PAUSE_MS)
      ) {
        const fresh = members.flatMap(({ pid }) => (signalled.has(pid) ? [] : pid));
        for (const pid of fresh) signalled.add(pid);
        await this.#system.kill(fresh, signal);
        // A stopped job acts on a signal only once it continues.
        if (signal !== "SIGKILL") await this.#system.kill(fresh, "SIGCONT");
        await delay(pause);
        members = (await this.census()).filter(isMeant);
      }
    }
    return found;
  }
}
