import type { EnteredShell } from "../protocol/replies.ts";
import { type Mark, shellNonce, statusOf } from "../pty/marks.ts";
import { argumentsOf } from "../runtime/processes/ps.ts";
import { readProcess } from "../runtime/processes/table.ts";
import type { System } from "../runtime/system.ts";
import { type Dialect, dialectOf } from "./dialects.ts";
import { holdsWitness } from "./witness.ts";

// A session can hold more than one hooked shell: a startup file may start another, and a caller may enter one that a
// command has opened. The newest one, on top of the stack, gets the commands while the others wait for it. When a shell
// further down speaks again, the ones above it have ended.

/** All that is known of one hooked shell, as plain data. Only the stack changes it. */
export interface HookedShell {
  readonly dialect: Dialect;
  /** The program's name, such as `dash`. */
  readonly name: string;
  /** Signs this shell's marks, of which `count` is the latest. */
  readonly nonce: string;
  readonly count: number;
  /** Holds its hooks and the staged command. Empty for an entered shell. */
  readonly directory: string;
  /** Whether the trigger is run by a key of the line editor, or has to be typed. */
  readonly trigger: "key" | "typed";
  /** Its directory after its last command. */
  readonly cwd: string;
  /** Undefined until it has shown a prompt, which it does once it is past its startup files. */
  readonly pid?: number;
  /** Tells the program that has the hooks from one that has taken its pid through `exec`. */
  readonly image?: string;
  /** The hooks cannot mark its prompt: PROMPT_COMMAND is read-only, and rewrites PS1. */
  readonly isPromptUnmarked?: boolean;
  /** It marks each typed line that it runs, mostly with the line's text. */
  readonly namesLines?: boolean;
  /** It was already at its prompt when it was told to load the hooks. */
  readonly isLate?: boolean;
  /** It is starting itself again, so its `image` is about to change. */
  readonly isRestarting?: boolean;
  /** The status in its latest `done` mark. */
  readonly status?: number;
  /** The count of its latest `prompt` mark. */
  readonly promptCount?: number;
  /** Set if a caller has entered it. Its messages then bear `address`. */
  readonly entered?: EnteredShell;
  readonly address?: string;
  /** Set if it is far: its processes cannot be seen from where the session runs. How long it takes to answer. */
  readonly roundTripMs?: number;
}

type Newcomer = Omit<HookedShell, "nonce" | "count" | "trigger">;

export class ShellStack {
  readonly #system: System;
  readonly #terminalNonce: string;
  readonly #shells: HookedShell[] = [];
  #imageRead: Promise<void> | undefined;

  /** Without a first shell, the session's program is none that can be hooked. */
  constructor(system: System, terminalNonce: string, first?: Newcomer) {
    this.#system = system;
    this.#terminalNonce = terminalNonce;
    if (first) this.push(first);
  }

  /** Bottom first. */
  get all(): readonly HookedShell[] {
    return this.#shells;
  }

  /** Puts back the shells that an earlier server had. */
  inherit(shells: readonly HookedShell[]): void {
    this.#shells.push(...shells);
    const { pid, image, entered } = this.#shells.at(-1) ?? {};
    if (pid !== undefined && image === undefined && !entered) this.#imageRead = this.#readImage(pid);
  }

  get isEmpty(): boolean {
    return this.#shells.length === 0;
  }

  get top(): HookedShell {
    const top = this.#shells.at(-1);
    if (!top) throw new Error("The session has no hooked shell");
    return top;
  }

  /** The entered shell that gets the commands. One that has not answered yet does not count. */
  get entered(): EnteredShell | undefined {
    return this.#shells.findLast(({ count }) => count > 0)?.entered;
  }

  /** The topmost shell whose processes can be seen. */
  get nearest(): HookedShell | undefined {
    return this.#shells.findLast(({ roundTripMs }) => roundTripMs === undefined);
  }

  /** Whether the top shell has shown a prompt. */
  get isHooked(): boolean {
    return this.top.pid !== undefined;
  }

  /** Whether an entered shell has ended since. */
  hasLost(entered: EnteredShell | undefined): boolean {
    return entered !== undefined && !this.#shells.some((shell) => shell.entered === entered);
  }

  /** Adds a shell that is about to be hooked. */
  push(shell: Newcomer): HookedShell {
    this.#shells.push({ ...shell, nonce: shellNonce(this.#terminalNonce), count: 0, trigger: "typed" });
    return this.top;
  }

  /** Takes off a shell that has been replaced, or that could not be hooked. */
  drop({ nonce }: HookedShell): void {
    if (this.#shells.at(-1)?.nonce === nonce) this.#shells.pop();
  }

  /** Whether a mark is one of these shells', and new. One that comes again, as a redrawn prompt does, means nothing. */
  admit(nonce: string, count: number): boolean {
    if (count === 0) return this.#shells.at(-1)?.nonce === nonce && this.top.roundTripMs !== undefined;
    const index = this.#shells.findIndex((shell) => shell.nonce === nonce && count > shell.count);
    if (index < 0) return false;
    this.#shells.length = index + 1;
    this.#update({ count });
    return true;
  }

  /** Takes in what an admitted mark says of its shell. */
  note({ kind, payload }: Mark): void {
    const cwd = kind === "end" || kind === "done" ? /;(.*)$/s.exec(payload)?.[1] : undefined;
    if (cwd !== undefined) this.#update({ cwd });
    if (kind === "done") this.#update({ status: statusOf(payload) });
    if (kind === "ready") this.#update({ isPromptUnmarked: false });
    if (kind === "dialect") this.#update({ dialect: dialectOf(payload) ?? this.top.dialect });
    if (kind === "restarted") this.#update({ isRestarting: true });
    if (kind !== "prompt") return;
    const [pid, editor, early, names] = payload.split(";");
    if ((!this.isHooked || this.top.isRestarting) && !this.top.entered) this.#imageRead = this.#readImage(Number(pid));
    this.#update({ pid: Number(pid), trigger: editor === "keys" ? "key" : "typed", isPromptUnmarked: Boolean(early) });
    this.#update({ promptCount: this.top.count, namesLines: Boolean(names), isRestarting: false });
  }

  /** Resolves once it is known what the top shell looks like. A command that came sooner could replace it unnoticed. */
  async awaitImage(): Promise<void> {
    await this.#imageRead;
  }

  /** False before the top shell's first prompt, and once it has ended or has replaced itself through `exec`. */
  async isAlive(): Promise<boolean> {
    await this.awaitImage();
    const { pid, image, entered, isRestarting } = this.top;
    // The shell below tells of an entered one's end, and what replaces it is hooked only if a caller asks.
    if (entered || isRestarting) return true;
    return pid !== undefined && image !== undefined && image === (await this.#imageOf(pid));
  }

  async #readImage(pid: number): Promise<void> {
    const image = await this.#imageOf(pid);
    if (this.top.pid === pid) this.#update({ image });
  }

  async #imageOf(pid: number): Promise<string | undefined> {
    const system = this.#system;
    if (!system.machine) {
      const [args, holds] = await Promise.all([
        argumentsOf(system, pid),
        holdsWitness(system, this.top.directory, pid),
      ]);
      return args && `${args} ${holds}`;
    }
    const process = await readProcess(system, pid);
    return process && `${process.name} ${process.image}`;
  }

  #update(changes: Partial<HookedShell>): void {
    this.#shells[this.#shells.length - 1] = { ...this.top, ...changes };
  }
}
