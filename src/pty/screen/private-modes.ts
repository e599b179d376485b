import type { Terminal as Emulator } from "@xterm/headless";

export const SHOW_CURSOR = 25;
export const SGR_MOUSE = 1006;

/** Tracks two private modes that the emulator does not expose. The returned set always holds those that are on. */
export function trackPrivateModes({ parser }: Emulator): ReadonlySet<number> {
  const enabled = new Set([SHOW_CURSOR]);
  for (const final of ["h", "l"]) {
    parser.registerCsiHandler({ prefix: "?", final }, (modes) => {
      for (const mode of [SHOW_CURSOR, SGR_MOUSE].filter((tracked) => modes.includes(tracked))) {
        if (final === "h") enabled.add(mode);
        else enabled.delete(mode);
      }
      return false;
    });
  }
  parser.registerEscHandler({ final: "c" }, () => {
    enabled.add(SHOW_CURSOR).delete(SGR_MOUSE);
    return false;
  });
  return enabled;
}
