import { DEFAULT_SIZE, type Size } from "../../protocol/terminal.ts";
import { createEmulator } from "./emulator.ts";
import { MOUSE_MODES, paintLine } from "./paint.ts";
import { SGR_MOUSE, SHOW_CURSOR, trackPrivateModes } from "./private-modes.ts";

const APPLICATION_CURSOR = 1;
const BRACKETED_PASTE = 2004;
/** The modes that choose how keys, pastes and the mouse are encoded. */
const INPUT_MODES = [APPLICATION_CURSOR, ...Object.values(MOUSE_MODES), SGR_MOUSE, BRACKETED_PASTE];

/** Saves the person's screen and cursor, and turns wrapping off so that a misjudged width cannot scroll the picture. */
export const ENTER_MIRROR = "\x1b[?1049h\x1b[?7l";
/** Undoes all that a mirror can have done to a terminal. */
export const LEAVE_MIRROR = `\x1b[m${switchModes([])}\x1b[?7h\x1b[?25h\x1b[?1049l`;

export interface Viewport extends Size {
  /** A status line for the last row, shown if the session's screen leaves that row free. */
  status: string;
  /** Whether the terminal should encode input as the program has asked. */
  typing: boolean;
}

/**
 * A copy of a session's screen, to paint on a real terminal of any size. That terminal gets only cells and a few known
 * modes, never the program's own output, so it can always be put back as it was.
 */
export class Mirror {
  readonly #emulator = createEmulator(DEFAULT_SIZE, () => {});
  readonly #privateModes = trackPrivateModes(this.#emulator);
  #painted = { size: "", modes: "", rows: [] as string[] };

  get size(): Size {
    return { rows: this.#emulator.rows, cols: this.#emulator.cols };
  }

  async write(data: string, size?: Size): Promise<void> {
    if (size) this.#emulator.resize(size.cols, size.rows);
    await new Promise<void>((resolve) => this.#emulator.write(data, resolve));
  }

  /** Output that updates the terminal to the present screen. A smaller terminal gets the part with the cursor. */
  paint(frame: Viewport): string {
    const { active } = this.#emulator.buffer;
    const cursorX = Math.min(active.cursorX, this.size.cols - 1);
    const top = Math.max(0, active.cursorY + 1 - frame.rows);
    const left = Math.max(0, cursorX + 1 - frame.cols);
    const right = Math.min(left + frame.cols, this.size.cols);
    const rows = Array.from({ length: frame.rows }, (_, row) => {
      if (row < this.size.rows) return paintLine(active.getLine(active.baseY + top + row), left, right);
      return row === frame.rows - 1 ? `\x1b[7m${` ${frame.status}`.padEnd(frame.cols).slice(0, frame.cols)}` : "";
    });
    const before = this.#painted;
    const size = `${frame.cols}x${frame.rows}`;
    const modes = switchModes(frame.typing ? this.#inputModes() : []);
    this.#painted = { size, modes, rows };
    return [
      "\x1b[?25l",
      modes === before.modes ? "" : modes,
      ...rows.map((text, row) =>
        size === before.size && text === before.rows[row] ? "" : `\x1b[${row + 1}H\x1b[m\x1b[K${text}`,
      ),
      `\x1b[m\x1b[${active.cursorY - top + 1};${cursorX - left + 1}H`,
      this.#privateModes.has(SHOW_CURSOR) ? "\x1b[?25h" : "",
    ].join("");
  }

  #inputModes(): number[] {
    const { applicationCursorKeysMode, bracketedPasteMode, mouseTrackingMode } = this.#emulator.modes;
    return [
      ...(applicationCursorKeysMode ? [APPLICATION_CURSOR] : []),
      ...(bracketedPasteMode ? [BRACKETED_PASTE] : []),
      ...(mouseTrackingMode === "none" ? [] : [MOUSE_MODES[mouseTrackingMode]]),
      ...(this.#privateModes.has(SGR_MOUSE) ? [SGR_MOUSE] : []),
    ];
  }
}

/** Output that leaves only `wanted` on. Those come last, since turning any mouse mode off turns them all off. */
function switchModes(wanted: readonly number[]): string {
  const off = INPUT_MODES.filter((mode) => !wanted.includes(mode));
  return [...off.map((mode) => `\x1b[?${mode}l`), ...wanted.map((mode) => `\x1b[?${mode}h`)].join("");
}
