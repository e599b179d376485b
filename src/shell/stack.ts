import { type Mark, shellNonce } from "../pty/marks.ts";
import { readProcess } from "../runtime/processes/table.ts";
import type { System } from "../runtime/system.ts";
import type { Dialect } from "./dialects.ts";

// A session can hold more than one hooked shell: a startup file may start another, which is hooked in turn while the
// first waits for it. The newest one, on top of the stack, gets the commands. When a shell further down speaks again,
// the ones above it have ended.

/** All that is known of one hooked shell, as plain data. Only the stack changes it. */
export interface HookedShell {
  readonly dialect: Dialect;
  /** The program's name, such as `dash`. */
  readonly name: string;
  /** Signs this shell's marks, of which `count` is the latest. */
  readonly nonce: string;
  readonly count: number;
  /** Holds its hooks and the handed-over command. */
  readonly directory: string;
  /** Whether the trigger is run by a key of the line editor, or has to be typed. */
  readonly handOver: "key" | "typed";
  /** Its directory after its last command. */
  readonly cwd: string;
  /** Undefined until it has shown a prompt, which it does once it is past its startup files. */
  readonly pid?: number;
  /** Tells the program that has the hooks from one that has taken its pid through `exec`. */
  readonly image?: string;
  /** The hooks cannot mark its prompt: PROMPT_COMMAND is read-only, and rewrites PS1. */
  readonly isPromptUnmarked?: boolean;
  /** It was already at its prompt when it was told to load the hooks. */
  readonly isLate?: boolean;
}

export class ShellStack {
  readonly #system: System;
  readonly #terminalNonce: string;
  #top: HookedShell;
  #below: HookedShell[] = [];
  #imageRead: Promise<void> | undefined;

  constructor(
    system: System,
    terminalNonce: string,
    first: Pick<HookedShell, "dialect" | "name" | "directory" | "cwd">,
  ) {
    this.#system = system;
    this.#terminalNonce = terminalNonce;
    this.#top = { ...first, nonce: shellNonce(terminalNonce), count: 0, handOver: "typed" };
  }

  get top(): HookedShell {
    return this.#top;
  }

  /** Whether the top shell has shown a prompt. */
  get isHooked(): boolean {
    return this.#top.pid !== undefined;
  }

  /** Adds a shell that is about to be hooked. One that has shown a prompt and is not alive has been replaced by it. */
  push(dialect: Dialect, name: string): HookedShell {
    const { directory, cwd } = this.#top;
    if (!this.isHooked) this.#below.push(this.#top);
    const nonce = shellNonce(this.#terminalNonce);
    this.#top = { dialect, name, nonce, count: 0, directory, cwd, handOver: "typed", isLate: true };
    return this.#top;
  }

  /** Whether a mark is one of these shells', and new. One that comes again, as a redrawn prompt does, means nothing. */
  admit(nonce: string, count: number): boolean {
    const depth = [...this.#below, this.#top].findIndex((shell) => shell.nonce === nonce && count > shell.count);
    if (depth < 0) return false;
    this.#top = { ...(this.#below.splice(depth)[0] ?? this.#top), count };
    return true;
  }

  /** Takes in what an admitted mark says of its shell. */
  note({ kind, payload }: Mark): void {
    const cwd = kind === "end" || kind === "done" ? /;(.*)$/s.exec(payload)?.[1] : undefined;
    if (cwd !== undefined) this.#update({ cwd });
    if (kind === "ready") this.#update({ isPromptUnmarked: false });
    if (kind !== "prompt") return;
    const [pid, editor, early] = payload.split(";");
    if (!this.isHooked) this.#imageRead = this.#readImage(Number(pid));
    this.#update({ pid: Number(pid), handOver: editor === "keys" ? "key" : "typed", isPromptUnmarked: Boolean(early) });
  }

  /** False before the top shell's first prompt, and once it has ended or has replaced itself through `exec`. */
  async isAlive(): Promise<boolean> {
    await this.#imageRead;
    const { pid, image } = this.#top;
    return pid !== undefined && image !== undefined && image === (await this.#imageOf(pid));
  }

  async #readImage(pid: number): Promise<void> {
    const image = await this.#imageOf(pid);
    if (this.#top.pid === pid) this.#update({ image });
  }

  /** Without `/proc` there is only the name to go by. */
  async #imageOf(pid: number): Promise<string | undefined> {
    const process = await readProcess(this.#system, pid);
    return process && `${process.name} ${process.image}`;
  }

  #update(changes: Partial<HookedShell>): void {
    this.#top = { ...this.#top, ...changes };
  }
}
