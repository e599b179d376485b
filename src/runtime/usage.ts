import { parseStat } from "./processes/table.ts";
import type { System } from "./system.ts";

/** `/proc` counts processor time in hundredths of a second. */
const TICK_MS = 10;

/** What some processes have used so far. */
export interface Usage {
  processorMs: number;
  /** Grows whenever one of the processes has run a child to its end. Always 0 without `/proc`. */
  childFaults: number;
}

export async function readUsage(system: System, pids: readonly number[]): Promise<Usage> {
  const usage = { processorMs: 0, childFaults: 0 };
  if (!system.machine) {
    // A time is such as `1:02.50` on macOS, and `00:01:02` on Linux.
    const times = (await system.capture(["ps", "-p", pids.join(), "-o", "time="]))?.match(/[\d:.]+$/gm) ?? [];
    for (const time of times)
      usage.processorMs += 1000 * time.split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0);
    return usage;
  }
  for (const stat of await Promise.all(pids.map((pid) => system.readText(`/proc/${pid}/stat`)))) {
    const { field } = parseStat(stat);
    usage.processorMs += TICK_MS * (field(14) + field(15));
    usage.childFaults += field(11);
  }
  return usage;
}
