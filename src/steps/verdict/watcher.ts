import { channel } from "node:diagnostics_channel";
import type { Terminal } from "../../pty/terminal.ts";
import { readSockets, type Sockets } from "../../runtime/processes/descriptors.ts";
import type { Foreground } from "../../runtime/processes/probe.ts";
import type { System } from "../../runtime/system.ts";
import type { LineModes, Tty } from "../../runtime/tty.ts";
import { Drain } from "./drain.ts";
import { type Evidence, type Facts, isRelay } from "./facts.ts";
import { LatestInput } from "./latest-input.ts";
import type { FarView } from "./lookout.ts";
import { judge } from "./rules.ts";
import { hasBusyChild } from "./scene.ts";
import { UnseenReaders } from "./unseen-readers.ts";

// Gathers the facts from which `judge` decides whether a program wants input. The difficulty is that they come from
// different places at different times. Two races matter:
//
// - Just after input, the kernel still shows the read that the input is about to end. So a reader counts only once its
//   scheduler count has changed.
// - The kernel may show a new read before the output that came before it has arrived. `Drain` waits for that.
//
// It looks only when asked, so an idle session costs nothing.

/** When the kernel shows nothing, a program that is expected to read counts as reading after this much quiet. */
const EXPECTED_QUIET_MS = 40;
/** How long unchanged evidence is taken to predate the input: for input that should wake the program, and for other. */
const STALE_MS = { waking: 1000, silent: 60 };
/** On an overloaded machine, input may take this many times its usual latency. */
const WORST_LATENCY = 300;
/** Modes and sockets cost a process or a long table to read, so they are kept this long while nothing happens. */
const FACT_LIFETIME_MS = 500;
/** Without `/proc`, each look starts a `ps`. */
const PS_PAUSE_MS = { least: 20, most: 500 };

/** Carries the facts of each judgement, for `npm run accuracy` to record. */
const judgements = channel("tagent:facts");

export interface Verdict {
  evidence: Evidence;
  foreground: Foreground;
}

export class Watcher {
  readonly #terminal: Terminal;
  readonly #tty: Tty;
  readonly #farView: () => FarView | undefined;
  readonly #input: LatestInput;
  readonly #unseen = new UnseenReaders();
  /** Since when the program has been seen waiting, and since when without waking at all. */
  #waiting: { inputCount: number; since: number; fingerprint?: string; unchangedSince: number } | undefined;
  #foreground: Foreground | undefined;
  /** What `modes` last returned. */
  #knownModes: LineModes | undefined;
  #computingAt = 0;
  /** Whether the job had a child at work when it was last judged. */
  #hadBusyChild = false;
  /** The cursor's line, and when the cursor was first seen there. */
  #line = { number: -1, since: 0 };
  /** What the screen last showed, and when it was drawn. Many programs redraw an unchanged screen on a timer. */
  #picture = { text: "", drawnAt: 0 };
  #cache: Cache = { key: "", at: 0, modes: new Map() };
  /** The relays through which the latest look went. */
  #relays: number[] = [];
  readonly drain: Drain;

  constructor(terminal: Terminal, tty: Tty, farView: () => FarView | undefined) {
    this.#farView = farView;
    this.#terminal = terminal;
    this.#tty = tty;
    this.#input = new LatestInput(terminal);
    this.drain = new Drain(terminal, tty);
  }

  /** The foreground job that the latest look found. */
  get foreground(): Foreground | undefined {
    return this.#foreground;
  }

  /** Whether the commands go to a shell that the probe cannot see. The pids in a look then mean nothing here. */
  get isFar(): boolean {
    return this.#farView() !== undefined;
  }

  /** Where to ask more about the job. Until the next input or output, the answers may be those of the latest look. */
  get system(): System {
    return this.#currentCache().system ?? this.#tty.system;
  }

  /** When a look last found a screen that offers to stop some work. */
  get workedAt(): number {
    return this.#input.workedAt;
  }

  /** When to look next: soon after activity, rarely during a long silence. */
  get pauseMs(): number {
    const quiet = this.#terminal.quietMs;
    if (!this.#tty.system.machine) return Math.min(Math.max(quiet / 8, PS_PAUSE_MS.least), PS_PAUSE_MS.most);
    return quiet > 30_000 ? 100 : Math.min(Math.max(quiet / 2, 3), quiet < 2000 ? 24 : 40);
  }

  /** The foreground job; behind a relay on this machine, the one at its far end. */
  async look(): Promise<Foreground | undefined> {
    const far = this.#terminal.exitCode === undefined ? this.#farView() : undefined;
    if (far) {
      this.#foreground = far.foreground;
      return far.foreground;
    }
    const { inputCount } = this.#terminal;
    const look = this.#terminal.exitCode === undefined ? await this.#tty.look() : undefined;
    const { lastOutputAt } = this.#terminal;
    let foreground = look?.foreground;
    const relays: number[] = [];
    while (foreground?.far && (await this.#passesEverythingOn(foreground))) {
      relays.push(foreground.process.group);
      foreground = foreground.far;
    }
    // A relay that is busy for a moment hides its far end, but is still a relay afterwards.
    if (relays.length > 0 || !this.#relays.includes(foreground?.process.group ?? 0)) this.#relays = relays;
    const { isAlternate } = this.#terminal.screen;
    if (foreground?.job.wait === "delegated" || (foreground?.job.wait === "none" && isAlternate)) {
      const isAtWork = this.#terminal.quietMs < EXPECTED_QUIET_MS || foreground.job.isComputing;
      const modes = isAtWork ? undefined : await this.#modesOf(foreground.device);
      foreground = { ...foreground, job: await this.#unseen.complete(this.system, foreground, modes, isAlternate) };
    }
    if (foreground?.job.isComputing) this.#computingAt = performance.now();
    this.#foreground = foreground;
    if (inputCount === this.#terminal.inputCount && lastOutputAt === this.#terminal.lastOutputAt)
      this.#currentCache().system = look?.system;
    return foreground;
  }

  /** Types input. Call `look` first: until the program runs again, the kernel still shows that earlier state. */
  type(data: string | Buffer, { wakes }: { wakes: boolean }): void {
    this.#input.type(data, wakes, this.foreground, this.#knownModes);
  }

  /** Whether the program has taken all input and would take more. Weaker than `verdict`: it may not be asking. */
  async isReading(): Promise<boolean> {
    const wait = (await this.#freshlyWaiting())?.job.wait;
    return wait === "read" || wait === "poll" || (wait !== undefined && this.#terminal.quietMs >= EXPECTED_QUIET_MS);
  }

  /** Waits until the program has taken all input and reads again, and says whether it does. */
  async awaitReading(timeoutMs: number, giveUp: () => boolean, signal?: AbortSignal): Promise<boolean> {
    const terminal = this.#terminal;
    const deadline = performance.now() + timeoutMs;
    const isOver = (): boolean => giveUp() || terminal.exitCode !== undefined;
    for (let pause = 1; !isOver(); pause = Math.min(pause * 2, this.pauseMs)) {
      if (await this.isReading()) return true;
      if (performance.now() >= deadline) break;
      await terminal.bell.until(isOver, pause, signal);
    }
    return false;
  }

  /** A verdict if the program wants input, else undefined. With a verdict, all its output is on the screen. */
  async verdict(): Promise<Verdict | undefined> {
    const { inputCount } = this.#terminal;
    const foreground = await this.#freshlyWaiting();
    if (!foreground) return undefined;
    // A look takes time. It may have seen the program asleep, and then missed the child whose end has just woken it.
    const hadBusyChild = this.#hadBusyChild;
    this.#hadBusyChild = hasBusyChild(foreground.job);
    if (hadBusyChild && !this.#hadBusyChild) return this.verdict();
    const facts = await this.#gather(foreground);
    const { name: rule, says } = judge(facts);
    const evidence = says === "no" ? undefined : says;
    if (judgements.hasSubscribers) judgements.publish({ facts, evidence, rule, terminal: this.#terminal.channel.pid });
    if (!evidence || inputCount !== this.#terminal.inputCount) return undefined;
    this.#input.noteQuestion();
    return { evidence, foreground };
  }

  /** The modes of the terminal that the latest look ended at, as they were since the last input or output. */
  async modes(): Promise<LineModes | undefined> {
    const far = this.#farView();
    if (far) return far.modes;
    const device = this.foreground?.device ?? this.#tty.device;
    // Another user's view of /dev is closed to us, and the terminal itself may be too.
    const name = this.foreground?.process.terminal ?? device;
    this.#knownModes =
      (await this.#modesOf(device)) ?? (await this.#modesOf(name)) ?? (await this.#modesOf(this.#tty.device));
    return this.#knownModes;
  }

  /** Whether the latest look ended at a program that passes input on to somewhere out of sight. */
  async isAtRelay(): Promise<boolean> {
    return this.foreground !== undefined && isRelay(await this.#gather(this.foreground));
  }

  async #gather(foreground: Foreground): Promise<Facts> {
    const terminal = this.#terminal;
    const [modes, sockets] = await Promise.all([this.modes(), this.#sockets(foreground)]);
    await terminal.screen.settled();
    const now = performance.now();
    const { since = now, unchangedSince = now } = this.#waiting ?? {};
    const frame = terminal.screen.frame();
    const line = frame.top + frame.cursorLine;
    if (line !== this.#line.number) this.#line = { number: line, since: now };
    const text = JSON.stringify(frame);
    if (text !== this.#picture.text || this.#picture.drawnAt < terminal.lastInputAt)
      this.#picture = { text, drawnAt: terminal.lastOutputAt };
    return {
      job: foreground.job,
      hostsTerminal: foreground.far !== undefined,
      isHostedBusy: foreground.far?.job.wait === "none" || undefined,
      isBehindRelay: this.#relays.length > 0,
      isFar: this.isFar || undefined,
      sockets,
      modes,
      frame,
      since: {
        activity: now - Math.max(this.#picture.drawnAt, terminal.lastInputAt),
        input: now - terminal.lastInputAt,
        notReading: now - since,
        woken: now - unchangedSince,
        newLine: now - this.#line.since,
        computing: now - this.#computingAt,
      },
      input: this.#input.facts(foreground, frame),
    };
  }

  /**
   * Whether a program passes every key to its own terminal and all the output back, as `script`, `sudo` and `poetry
   * shell` do. An editor or a file manager may also have a terminal, but shows a screen of its own.
   */
  async #passesEverythingOn({ process, device }: Foreground): Promise<boolean> {
    if (this.#relays.includes(process.group)) return true;
    await this.#terminal.screen.settled();
    return !this.#terminal.screen.isAlternate && (await this.#modesOf(device))?.rawOutput === true;
  }

  async #freshlyWaiting(): Promise<Foreground | undefined> {
    const terminal = this.#terminal;
    const { inputCount } = terminal;
    const inputAge = performance.now() - terminal.lastInputAt;
    const foreground = terminal.channel.hasPendingInput ? undefined : await this.look();
    if (!foreground || foreground.job.wait === "none" || this.#isStale(foreground, inputCount, inputAge)) {
      this.#waiting = undefined;
      return undefined;
    }
    const now = performance.now();
    const earlier = this.#waiting?.inputCount === inputCount ? this.#waiting : undefined;
    const unchanged = earlier !== undefined && earlier.fingerprint === foreground.fingerprint;
    this.#waiting = {
      inputCount,
      since: earlier?.since ?? now,
      fingerprint: foreground.fingerprint,
      unchangedSince: unchanged ? earlier.unchangedSince : now,
    };
    // A far shell needs no drain: its lookout's report has come down the same path as the output.
    if (!this.isFar && !(await this.drain.isDrained(unchanged))) return undefined;
    await terminal.screen.settled();
    // That output may have held a query, which the emulator has answered by now.
    return inputCount === terminal.inputCount && terminal.exitCode === undefined ? foreground : undefined;
  }

  #isStale({ fingerprint }: Foreground, inputCount: number, inputAge: number): boolean {
    const { latencyMs } = this.#tty.system;
    const before = this.#input.current?.inputCount === inputCount ? this.#input.current : undefined;
    const { roundTripMs } = this.#farView() ?? {};
    if (inputCount === 0) return false;
    if (roundTripMs !== undefined && inputAge < 1.25 * roundTripMs) return true;
    if (!before?.foreground?.fingerprint) return inputAge < 8 * latencyMs;
    return (
      fingerprint === before.foreground.fingerprint &&
      inputAge < (before.wakes ? STALE_MS.waking + WORST_LATENCY * latencyMs : STALE_MS.silent + latencyMs)
    );
  }

  #modesOf(device: string): Promise<LineModes | undefined> {
    const { modes } = this.#currentCache();
    const known = modes.get(device) ?? this.#tty.modes(device, this.system);
    modes.set(device, known);
    return known;
  }

  async #sockets({ process, job, awaited = [] }: Foreground): Promise<Sockets> {
    const { system } = this;
    // A lone thread that is blocked in a read is neither serving nor relaying.
    if (!system.machine || this.isFar || (job.wait === "read" && !job.isThreaded)) return { listens: false };
    const cache = this.#currentCache();
    cache.sockets ??= readSockets(system, process.pid, awaited);
    return cache.sockets;
  }

  #currentCache(): Cache {
    const { inputCount, lastOutputAt } = this.#terminal;
    const key = `${inputCount} ${lastOutputAt} ${this.foreground?.process.pid} ${this.foreground?.job.wait}`;
    const now = performance.now();
    if (this.#cache.key !== key || now - this.#cache.at > FACT_LIFETIME_MS)
      this.#cache = { key, at: now, modes: new Map() };
    return this.#cache;
  }
}

interface Cache {
  key: string;
  at: number;
  system?: System;
  modes: Map<string, Promise<LineModes | undefined>>;
  sockets?: Promise<Sockets>;
}
