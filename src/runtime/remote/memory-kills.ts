import type { ShellSystem } from "./shell-system.ts";

/** The files of cgroup v1 and v2. The shell reads them itself, since there may be no memory left for a program. */
const READ_EVENTS = "show /sys/fs/cgroup/memory/memory.oom_control || show /sys/fs/cgroup/memory.events";

/** Follows the kernel's count of the processes that it has killed in a container or a pod, for lack of memory. */
export class MemoryKills {
  readonly #system: Pick<ShellSystem, "run">;
  #count = 0;

  constructor(system: Pick<ShellSystem, "run">) {
    this.#system = system;
  }

  /** Whether the count has grown since the last call. Undefined if no shell answers in the place. */
  async take(): Promise<boolean | undefined> {
    const reply = await this.#system.run(READ_EVENTS).catch(() => undefined);
    if (!reply) return undefined;
    const before = this.#count;
    this.#count = Number(/^oom_kill (\d+)$/m.exec(reply.output)?.[1] ?? before);
    return this.#count > before;
  }
}
