/** No notice of what is left out is longer than this. */
export const NOTICE_BYTES = 52;

/** One line of output, or several neighbours. */
export interface Passage {
  text: string;
  /** The number of the passage's first line, as `output --lines` counts. */
  number: number;
  /** The index of the passage's first line among the lines of the step, from 0. */
  index: number;
  lines: number;
}

/** Whether no line lies between the two. */
export function areNeighbours(first: Passage | undefined, second: Passage | undefined): boolean {
  return first !== undefined && first.index + first.lines === second?.index;
}

/** Cuts the middle out of a text that has more than `room` bytes. */
export function clip(text: string, room: number): string {
  const size = bytes(text);
  if (size <= room) return text;
  const half = Math.max(0, Math.floor((room - NOTICE_BYTES) / 2));
  const start = firstBytes(text, half);
  const end = Buffer.from(text)
    .toString("utf8", size - Math.max(half, 1))
    .replace(/^\ufffd+/, "");
  return `${start}[… ${size - bytes(start) - bytes(end)} bytes omitted …]${end}`;
}

export function firstBytes(text: string, count: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(count)).read);
}

export function bytes(text: string): number {
  return Buffer.byteLength(text);
}

export function textOf(passages: readonly Passage[]): string {
  return passages.map(({ text }) => text).join("");
}
