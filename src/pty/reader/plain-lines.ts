const [TAB, LF, CR, ESC] = [0x09, 0x0a, 0x0d, 0x1b];

let scratch = Buffer.alloc(0);

/**
 * The lines of `bytes`, or undefined unless it holds only whole lines of text and styles. Nearly all long output does,
 * and one tight pass then replaces the work that the parser and the page would do sequence by sequence.
 */
export function plainLines(bytes: Buffer): string[] | undefined {
  if (scratch.length < bytes.length) scratch = Buffer.allocUnsafeSlow(bytes.length);
  const text = scratch;
  const from = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const to = new DataView(text.buffer, text.byteOffset, text.length);
  const end = bytes.length;
  let length = 0;
  for (let at = 0; at < end; at++) {
    // Runs of printable ASCII are copied four bytes at a time. At least one byte is left for what follows.
    for (; at + 4 < end; at += 4, length += 4) {
      const four = from.getInt32(at, true);
      if (!arePrintable(four)) break;
      to.setInt32(length, four, true);
    }
    const byte = bytes[at] as number;
    if ((byte >= 0x20 && byte < 0x7f) || byte === TAB) {
      text[length++] = byte;
    } else if (byte === ESC) {
      at = styleEnd(bytes, at);
      if (at < 0) return undefined;
    } else if (byte === CR && bytes[at + 1] === LF) {
      text[length++] = LF;
      at++;
    } else if (byte > 0x7f && !(byte === 0xc2 && (bytes[at + 1] as number) < 0xa0)) {
      text[length++] = byte;
    } else {
      return undefined;
    }
  }
  return text.toString("utf8", 0, length - 1).split("\n");
}

/** Tests four bytes at once. The subtraction sets the top bit of a byte under 0x20, and the addition that of 0x7f. */
function arePrintable(fourBytes: number): boolean {
  return ((fourBytes | (fourBytes - 0x20202020) | (fourBytes + 0x01010101)) & 0x80808080) === 0;
}

/**
 * Where the style that begins at `start` ends; -1 for any other sequence, or for one in the middle of a character.
 * Erasing the rest of the line counts as a style: grep and gcc do it after each colour, and it erases nothing.
 */
function styleEnd(bytes: Buffer, start: number): number {
  if (bytes[start + 1] !== 0x5b) return -1;
  let at = start + 2;
  while ((bytes[at] as number) >= 0x30 && (bytes[at] as number) <= 0x3b) at++;
  const isStyle = bytes[at] === 0x6d || (bytes[at] === 0x4b && at === start + 2);
  return isStyle && ((bytes[at + 1] as number) & 0xc0) !== 0x80 ? at : -1;
}
