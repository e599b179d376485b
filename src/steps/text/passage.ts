/** Room for one notice of what is left out. */
export const NOTICE_BYTES = 48;

/** One line of output, or several neighbours. */
export interface Passage {
  text: string;
  /** That of its first line, as `output --lines` counts. */
  number: number;
  /** Its first line's place among those of the reply, from 0. */
  index: number;
  lines: number;
}

export function eachLine(passage: Passage): Passage[] {
  if (passage.lines === 1) return [passage];
  const { text, number, index } = passage;
  return text.split(/(?<=\n)/).map((line, at) => ({ text: line, number: number + at, index: index + at, lines: 1 }));
}

/** Cuts the middle out of a line. */
export function clip(line: Passage, room: number): Passage {
  const size = bytes(line.text);
  if (size <= room) return line;
  const half = Math.max(0, Math.floor((room - NOTICE_BYTES) / 2));
  const start = firstBytes(line.text, half);
  const end = Buffer.from(line.text)
    .toString("utf8", size - Math.max(half, 1))
    .replace(/^\ufffd+/, "");
  return { ...line, text: `${start}[… ${size - bytes(start) - bytes(end)} bytes omitted …]${end}` };
}

export function firstBytes(text: string, count: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(count)).read);
}

export function bytes(text: string): number {
  return Buffer.byteLength(text);
}
