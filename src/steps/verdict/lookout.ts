import type { Foreground } from "../../runtime/processes/probe.ts";
import { type LineModes, parseModes } from "../../runtime/tty.ts";
import type { Commands } from "../../state/commands.ts";

// From here, the probe sees only the relay that leads to a far shell. So a small script, `shell/lookout.sh`, runs beside
// that shell and reports through the terminal. A report is always a little old, and tagent cannot ask for a new one.
// That is why a question in a far shell is never more than a guess.

/** A lookout's longest pause is a second. If no report has come after this long, there is no lookout. */
const FIRST_REPORT_MS = 1200;

/** What is known of a far shell's terminal. */
export interface FarView {
  foreground: Foreground;
  modes: LineModes | undefined;
  roundTripMs: number;
}

/** The far shell's terminal as its lookout last reported it. Undefined unless the commands go to a far shell. */
export function farView({ shells, turn, active }: Commands): FarView | undefined {
  const { roundTripMs, name = "", pid } = shells?.top ?? {};
  if (roundTripMs === undefined || pid === undefined) return undefined;
  const view = (id: number, program: string, wait: Foreground["job"]["wait"], turns = "", modes = ""): FarView => ({
    foreground: {
      process: { pid: id, name: program, parent: 0, group: id, foreground: 1 },
      device: "",
      job: { wait },
      fingerprint: turns ? `${id} ${turns}` : undefined,
    },
    modes: parseModes(modes),
    roundTripMs,
  });
  if (!turn) return view(pid, name, "poll");
  const [, wait, reader, turns, modes, program] =
    /^(read|unknown|none);(\d+);(.*?);(.*?);(.*)$/s.exec(turn.seen ?? "") ?? [];
  if (wait) return view(Number(reader), program || name, wait as Foreground["job"]["wait"], turns, modes);
  const isYoung = turn === active && performance.now() - active.createdAt < FIRST_REPORT_MS + roundTripMs;
  return view(0, name, isYoung ? "none" : "unknown");
}
