// In a flood, most lines scroll out of the emulator's scrollback before anyone can look, so parsing them is wasted
// work. This cuts them out beforehand. Only plain lines are cut, since a cursor move or a mode switch has effects that
// last. Colours last too, so the style sequences since the last reset are kept. The event log still gets every byte.

/**
 * Anything that could have an effect beyond its own line, or on how later bytes are read: all controls but tab, line
 * feed and carriage return, and all sequences but styles and erase-in-line.
 */
const NOT_PLAIN = /[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f]|\x1b(?!\[[\d;:]*[mK])|\xc2[\x80-\x9f]/;
const STYLE = /\x1b\[[\d;:]*m/g;
const STYLE_RESETS = ["\x1b[0m", "\x1b[m", "\x1b[00m"];
const LINE_END = "\r\n";
/** The first lines are never skipped, since the bytes may begin inside a sequence that has to be finished. */
const LEADING_LINES = 2;

/** A shorter `equivalent` for the first `length` bytes. Both leave the emulator in the same state. */
export interface Skip {
  equivalent: string;
  length: number;
}

/** Cuts out lines that would scroll past `keptLines`, given no scrolling region. Undefined if there are none. */
export function skipScrolledLines(bytes: string, keptLines: number): Skip | undefined {
  const length = NOT_PLAIN.exec(bytes)?.index ?? bytes.length;
  let from = 0;
  for (let line = 0; line < LEADING_LINES && from >= 0; line++) from = bytes.indexOf(LINE_END, from + 1);
  let to = length - 1;
  for (let line = 0; line <= keptLines && to > from; line++) to = bytes.lastIndexOf(LINE_END, to - 1);
  if (from < 0 || to <= from) return undefined;
  const styles = lastingStyles(sinceReset(bytes.slice(from, to)));
  return { equivalent: bytes.slice(0, from) + styles + bytes.slice(to, length), length };
}

/** The text from the last style reset on. Earlier styles have no effect, and most lines have a reset. */
function sinceReset(skipped: string): string {
  let reset = -1;
  for (const sequence of STYLE_RESETS) if (reset < 0) reset = skipped.lastIndexOf(sequence);
  return skipped.slice(Math.max(reset, 0));
}

/** The style sequences in `skipped`, without those that are repeated later and so have no effect. */
export function lastingStyles(skipped: string): string {
  return [...new Set(skipped.match(STYLE)?.reverse())].reverse().join("");
}
