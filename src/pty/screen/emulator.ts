import unicode11 from "@xterm/addon-unicode11";
import xterm, { type Terminal as Emulator } from "@xterm/headless";
import { LIMITS } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";

/** The parser loops over these sequences' counts, so a huge one stalls it for seconds or for good. */
const COUNTED_SEQUENCES = [..."bSTLMIZ"];
const MAX_COUNT = 1000;

/** What programs that ask are told: light text on a dark ground. */
const COLOUR_OF_QUERY = { 10: "rgb:e5e5/e5e5/e5e5", 11: "rgb:0000/0000/0000", 12: "rgb:e5e5/e5e5/e5e5" };

export function isOverlong(final: string, count: unknown): boolean {
  return COUNTED_SEQUENCES.includes(final) && typeof count === "number" && count > MAX_COUNT;
}

/** An xterm that is safe on any bytes and answers, through `reply`, the queries that programs wait on. */
export function createEmulator(size: Size, reply: (text: string) => void): Emulator {
  const emulator = new xterm.Terminal({
    rows: size.rows,
    cols: size.cols,
    scrollback: LIMITS.scrollbackLines,
    allowProposedApi: true,
    logLevel: "off",
    windowOptions: { getWinSizeChars: true },
  });
  emulator.loadAddon(new unicode11.Unicode11Addon());
  emulator.unicode.activeVersion = "11";
  emulator.onData((text) => text && reply(text));
  for (const final of COUNTED_SEQUENCES) {
    emulator.parser.registerCsiHandler({ final }, ([count]) => isOverlong(final, count));
  }
  for (const [code, colour] of Object.entries(COLOUR_OF_QUERY)) {
    emulator.parser.registerOscHandler(Number(code), (data) => {
      if (data === "?") reply(`\x1b]${code};${colour}\x1b\\`);
      return true;
    });
  }
  return emulator;
}
