import type { Terminal as Emulator, IBuffer, IBufferCell } from "@xterm/headless";
import { MOUSE_MODES, paintLine, styleOf } from "./paint.ts";
import { SGR_MOUSE, SHOW_CURSOR } from "./private-modes.ts";

/** State that the emulator has no public way to read. */
interface Internals {
  _core: {
    buffer: { scrollTop: number; scrollBottom: number };
    _charsetService: { charset?: { q?: string } };
    _inputHandler: { _curAttrData: IBufferCell };
  };
}

/**
 * Output that puts another terminal of the same size into this one's state, so that later output fits both. xterm's own
 * serializer will not do: it drops coloured rows that have no text, the scroll region and the character set.
 */
export function snapshotOf(emulator: Emulator, privateModes: ReadonlySet<number>): string {
  const { buffer: region, _charsetService, _inputHandler } = (emulator as unknown as Internals)._core;
  const { cols, modes } = emulator;
  const { normal, active } = emulator.buffer;
  return [
    `\x1bc${paintBuffer(normal, cols)}`,
    active.type === "alternate" && `${placeCursor(normal, cols, 0)}\x1b[?1049h\x1b[H${paintBuffer(active, cols)}`,
    `\x1b[${region.scrollTop + 1};${region.scrollBottom + 1}r`,
    modes.originMode && "\x1b[?6h",
    placeCursor(active, cols, modes.originMode ? region.scrollTop : 0),
    `\x1b[0${styleOf(_inputHandler._curAttrData)}m`,
    _charsetService.charset?.q === "─" && "\x1b(0",
    modes.insertMode && "\x1b[4h",
    modes.applicationCursorKeysMode && "\x1b[?1h",
    modes.applicationKeypadMode && "\x1b=",
    !modes.wraparoundMode && "\x1b[?7l",
    modes.reverseWraparoundMode && "\x1b[?45h",
    modes.bracketedPasteMode && "\x1b[?2004h",
    modes.mouseTrackingMode !== "none" && `\x1b[?${MOUSE_MODES[modes.mouseTrackingMode]}h`,
    privateModes.has(SGR_MOUSE) && `\x1b[?${SGR_MOUSE}h`,
    `\x1b[?${SHOW_CURSOR}${privateModes.has(SHOW_CURSOR) ? "h" : "l"}`,
  ]
    .filter(Boolean)
    .join("");
}

/** Output that draws a buffer. A line that wrapped is made to wrap again, so that it is still copied as one. */
function paintBuffer(buffer: IBuffer, cols: number): string {
  return Array.from({ length: buffer.length }, (_, row) => {
    const wraps = row + 1 < buffer.length && buffer.getLine(row + 1)?.isWrapped === true;
    const end = wraps ? " \r" : row + 1 < buffer.length ? "\r\n" : "";
    return paintLine(buffer.getLine(row), 0, cols, { trim: !wraps }) + end;
  }).join("");
}

function placeCursor(buffer: IBuffer, cols: number, top: number): string {
  const row = buffer.cursorY - top + 1;
  if (buffer.cursorX < cols) return `\x1b[${row};${buffer.cursorX + 1}H`;
  // No sequence moves the cursor past the last column, where the next character wraps. Only printing there does.
  return `\x1b[${row}H${paintLine(buffer.getLine(buffer.baseY + buffer.cursorY), 0, cols, { trim: false })}`;
}
