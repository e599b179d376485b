import { setTimeout as delay } from "node:timers/promises";
import { TagentError } from "../protocol/errors.ts";
import type { Size } from "../protocol/terminal.ts";
import { Family } from "./processes/family.ts";
import { type Foreground, Probe } from "./processes/probe.ts";
import { readProcess } from "./processes/table.ts";
import type { Looker, System } from "./system.ts";

/** How long a relay gets to pass a new size on before it is set directly. */
const RELAYED_RESIZE_MS = 1000;

export interface LineModes {
  /** The kernel collects a whole line before the program gets any of it. */
  canonical: boolean;
  /** The kernel echoes what is typed. */
  echo: boolean;
  /** The kernel passes output on untouched. A relay asks for that, since the far terminal has processed it already. */
  rawOutput: boolean;
  /** The kernel takes Ctrl+S and Ctrl+Q for itself, to stop and resume output. */
  flowControl?: boolean;
  /** The kernel turns keys such as Ctrl+C into signals. */
  signals?: boolean;
}

export interface Look {
  /** Undefined once the session's own program has ended. */
  foreground: Foreground | undefined;
  /** For further questions about the same moment. Over a slow link, their answers may have come with the look. */
  system: System;
}

/** Reads the output of `stty -a`. */
export function parseModes(output: string): LineModes | undefined {
  const flags = output.split(/[\s;]+/);
  if (!flags.some((flag) => flag.endsWith("icanon"))) return undefined;
  return {
    canonical: flags.includes("icanon"),
    echo: flags.includes("echo"),
    rawOutput: flags.includes("-opost"),
    flowControl: flags.includes("ixon"),
    signals: flags.includes("isig"),
  };
}

/** A terminal as seen from where its programs run. */
export class Tty {
  readonly system: System;
  readonly leader: number;
  readonly device: string;
  readonly family: Family;
  readonly #looker: Looker | undefined;
  readonly #probe: Probe;

  constructor(system: System, leader: number, device: string, tag: string) {
    this.system = system;
    this.leader = leader;
    this.device = device;
    this.#looker = system.looker?.();
    this.#probe = new Probe(this.#looker?.system ?? system, leader, device);
    this.family = new Family(system, leader, tag);
  }

  /** Finds the foreground job, with facts that are no older than this call. */
  async look(): Promise<Look> {
    if (!this.#looker) return { foreground: await this.#probe.look(), system: this.system };
    const { found, after } = await this.#looker.run(() => this.#probe.look());
    return { foreground: found, system: after };
  }

  /**
   * The modes of this terminal. `device` may instead name a terminal behind a relay, such as `script`, that runs here.
   */
  async modes(device = this.device, system = this.system): Promise<LineModes | undefined> {
    return parseModes((await system.capture(["stty", "-a"], device)) ?? "");
  }

  /** Signals the foreground job of the terminal that `shell` is on, as Ctrl-C does. */
  async signal(signal: NodeJS.Signals, shell = this.leader): Promise<void> {
    // A job may end between finding it and signalling it. The next job in the foreground then gets the signal.
    for (let tries = 0; tries < 3; tries++) {
      const group = (await readProcess(this.system, shell))?.foreground ?? 0;
      if (group > 1 && (await this.system.kill([-group], signal))) return;
    }
    const message = "Failed to send signal: the foreground job is gone or belongs to another user";
    throw new TagentError("forbidden", message, "`press Ctrl+C` reaches any user's program.");
  }

  /** Returns once the terminal has the size that was given to its relay. If the relay is slow, the size is set here. */
  async awaitSize({ rows, cols }: Size): Promise<void> {
    const deadline = performance.now() + RELAYED_RESIZE_MS;
    while (performance.now() < deadline) {
      const size = await this.system.capture(["stty", "size"], this.device);
      if (size === undefined || size.trim() === `${rows} ${cols}`) return;
      await delay(5);
    }
    await this.system.capture(["stty", "rows", String(rows), "cols", String(cols)], this.device);
  }
}
