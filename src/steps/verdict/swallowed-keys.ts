import { constants } from "node:os";
import type { Foreground } from "../../runtime/processes/probe.ts";
import type { LineModes } from "../../runtime/tty.ts";

const { SIGINT, SIGQUIT, SIGTSTP } = constants.signals;
const SIGNAL_OF_KEY: Record<string, number> = { "\x03": SIGINT, "\x1c": SIGQUIT, "\x1a": SIGTSTP };
const FLOW_KEYS = "\x11\x13";

/** Whether the kernel keeps these keys to itself, so that no program will wake for them. */
export function isSwallowed(keys: string, modes: LineModes | undefined, foreground: Foreground | undefined): boolean {
  const isIgnored = (signal = 0): boolean =>
    signal > 0 && ((foreground?.ignoredSignals ?? 0) & (1 << (signal - 1))) !== 0;
  return [...keys].every(
    (key) => (modes?.flowControl && FLOW_KEYS.includes(key)) || (modes?.signals && isIgnored(SIGNAL_OF_KEY[key])),
  );
}
