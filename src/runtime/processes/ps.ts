// What `ps` tells of processes where there is no /proc, as on macOS. The flags and keywords are those of macOS's manual.
// Its `ps` cuts every text column but the last, so one call gives only one of name, arguments and environment.
import { basename } from "node:path";
import type { System } from "../system.ts";
import type { ProcessInfo } from "./process-info.ts";

const COLUMNS = ["pid", "ppid", "pgid", "tpgid", "state", "tty", "lstart", "comm"];
const ROW = /^ *(\d+) +(\d+) +(\d+) +(-?\d+) +([^Z\s]\S*) +(\S+) +(\w+ \w+ +\d+ [\d:]+ \d+) +(.*)$/gm;

/** Lists all processes. `only` narrows that to one process, or to those whose controlling terminal is `device`. */
export async function listWithPs(system: System, only?: { pid: number } | { device: string }): Promise<ProcessInfo[]> {
  const selection = !only ? ["-A"] : "pid" in only ? ["-p", String(only.pid)] : ["-t", only.device];
  const rows = [...(await ps(system, selection, COLUMNS)).matchAll(ROW)];
  // macOS names no session. But all processes on a terminal belong to the session of the leader among them.
  const leaders = rows.filter(([, , , , , state, tty]) => state?.includes("s") && !tty?.startsWith("?"));
  const sessionOf = (tty?: string, foreground?: string): number | undefined => {
    const named = leaders.filter((row) => row[6] === tty);
    // On Linux, a container's terminal can have the same name as one of the host's.
    const leader = named.length > 1 ? named.find((row) => row[4] === foreground) : named[0];
    return leader && Number(leader[1]);
  };
  return rows.map(([, pid, parent, group, foreground, state, tty, started, command = ""]) => ({
    pid: Number(pid),
    // macOS gives the first argument, which starts with a dash for a login shell. If it cannot read the arguments, it
    // gives the name in parentheses.
    name: basename(command.replace(/^\((.*)\)$/, "$1")).replace(/^-/, ""),
    parent: Number(parent),
    group: Number(group),
    foreground: Number(foreground),
    session: sessionOf(tty, foreground),
    state: state?.charAt(0),
    started: Date.parse(`${started} UTC`),
  }));
}

/** A process's arguments, with spaces between them. */
export async function argumentsOf(system: System, pid: number): Promise<string | undefined> {
  return (await ps(system, ["-p", String(pid)], ["args"])).trim() || undefined;
}

/** The processes whose environment has this `NAME=value`. macOS hides the environment of most of its own programs. */
export async function pidsWithVariable(system: System, assignment: string): Promise<Set<number>> {
  // Linux's `ps` spells that flag differently.
  const listing = (await ps(system, ["-A", "-E"], ["pid", "args"])) || (await ps(system, ["axe"], ["pid", "args"]));
  const rows = listing.split("\n").filter((row) => row.includes(assignment));
  return new Set(rows.map((row) => Number.parseInt(row, 10)));
}

async function ps(system: System, flags: string[], columns: string[]): Promise<string> {
  return (await system.capture(["ps", ...flags, "-ww", ...columns.flatMap((column) => ["-o", `${column}=`])])) ?? "";
}
