import { argumentsOf } from "../runtime/processes/ps.ts";
import { readProcess } from "../runtime/processes/table.ts";
import type { System } from "../runtime/system.ts";
import { holdsWitness } from "../shell/witness.ts";
import type { StateOwner } from "./owner.ts";

/** Tells whether the top shell's process still runs that shell. After `exec`, the same pid runs another program. */
export class ShellImage {
  readonly #system: System;
  readonly #state: StateOwner;
  #reading: Promise<void> | undefined;

  constructor(system: System, state: StateOwner) {
    this.#system = system;
    this.#state = state;
  }

  /** Begins to read the top shell's image, if the shell has shown a prompt and its image is not known. */
  read(): void {
    const { pid, image, entered } = this.#state.now.shells.at(-1) ?? {};
    if (pid === undefined || image !== undefined || entered) return;
    this.#reading = this.#imageOf(pid).then((found) => {
      this.#state.change({ type: "shell_identified", pid, image: found });
    });
  }

  /** Resolves once the image is known. A command that was typed sooner could replace the shell unnoticed. */
  async known(): Promise<void> {
    await this.#reading;
  }

  /** False before the top shell's first prompt, and once it has ended or has replaced itself through `exec`. */
  async isAlive(): Promise<boolean> {
    await this.known();
    const { pid, image, entered, isRestarting } = this.#state.now.shells.at(-1) ?? {};
    // An entered shell's end shows in a mark of the shell below, and its replacement is hooked only if a caller asks.
    if (entered || isRestarting) return true;
    return pid !== undefined && image !== undefined && image === (await this.#imageOf(pid));
  }

  async #imageOf(pid: number): Promise<string | undefined> {
    const system = this.#system;
    if (!system.machine) {
      const { directory } = this.#state.commands.stack.top;
      const [args, holds] = await Promise.all([argumentsOf(system, pid), holdsWitness(system, directory, pid)]);
      return args && `${args} ${holds}`;
    }
    const process = await readProcess(system, pid);
    return process && `${process.name} ${process.image}`;
  }
}
