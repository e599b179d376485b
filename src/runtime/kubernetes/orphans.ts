import { Family, NO_LEADER } from "../processes/family.ts";
import type { ShellSystem } from "../remote/shell-system.ts";

/** The families of processes in a pod whose streams were cut. They run on, and nobody can attach to them again. */
export class Orphans {
  readonly #system: ShellSystem;
  readonly #tags = new Set<string>();
  #killing: Promise<void> | undefined;

  constructor(system: ShellSystem) {
    this.#system = system;
  }

  add(tag: string): void {
    this.#tags.add(tag);
  }

  /**
   * Callers share one attempt, because a session's fresh shell keeps the session's tag: a second, slower search would
   * kill that shell.
   */
  kill(): Promise<void> {
    if (this.#tags.size === 0) return Promise.resolve();
    this.#killing ??= this.#killEach().finally(() => {
      this.#killing = undefined;
    });
    return this.#killing;
  }

  async #killEach(): Promise<void> {
    for (const tag of this.#tags) {
      await new Family(this.#system, NO_LEADER, tag).kill();
      // The search also finds nothing if the pod is out of reach. This call throws in that case.
      await this.#system.run(":");
      this.#tags.delete(tag);
    }
  }
}
