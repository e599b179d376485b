// Writes GNU's tar format. tar-stream's own writer cannot hold a name that is not UTF-8.
import { KIB } from "../../protocol/limits.ts";

export const BLOCK = 512;
/** Small pieces are joined, since each write to tar costs a system call. */
const BATCH_BYTES = 32 * KIB;
const NAME_BYTES = 100;
const FLAGS = { file: "0", link: "1", symlink: "2", directory: "5", fifo: "6", longName: "L", longLink: "K" } as const;

/** One entry of an archive. Each character of a name stands for one byte. */
export interface Member {
  type: keyof typeof FLAGS;
  name: string;
  linkname?: string;
  mode?: number;
  size?: number;
  mtime?: Date;
}

/** An archive as a sequence: each member, followed by its content in any number of parts. */
export type Piece = Member | Buffer;

export async function* writeArchive(pieces: AsyncIterable<Piece> | Iterable<Piece>): AsyncGenerator<Buffer> {
  let batch: Buffer[] = [];
  let [length, lastSize] = [0, 0];
  for await (const piece of pieces) {
    const isContent = Buffer.isBuffer(piece);
    const blocks = isContent ? [piece] : [paddingAfter(lastSize), headerOf(piece)];
    if (!isContent) lastSize = piece.size ?? 0;
    for (const block of blocks) length += block.length;
    batch.push(...blocks);
    if (length < BATCH_BYTES) continue;
    yield isContent && batch.length === 1 ? piece : Buffer.concat(batch);
    [batch, length] = [[], 0];
  }
  yield Buffer.concat([...batch, paddingAfter(lastSize), Buffer.alloc(2 * BLOCK)]);
}

/** A text as a member's name has it, with one character for each byte. */
export function asBytes(text: string): string {
  return Buffer.from(text).toString("latin1");
}

export function asText(bytes: string): string {
  return Buffer.from(bytes, "latin1").toString();
}

/** The blocks that come before a member's content. */
export function headerOf({ type, name, linkname = "", mode = 0o600, size = 0, mtime = new Date() }: Member): Buffer {
  const block = Buffer.alloc(BLOCK);
  block.write(name, 0, NAME_BYTES, "latin1");
  writeNumber(block, mode, 100, 8);
  writeNumber(block, 0, 108, 8);
  writeNumber(block, 0, 116, 8);
  writeNumber(block, size, 124, 12);
  writeNumber(block, Math.max(0, Math.floor(mtime.getTime() / 1000) || 0), 136, 12);
  block.write(`        ${FLAGS[type]}`, 148);
  block.write(linkname, 157, NAME_BYTES, "latin1");
  block.write("ustar  ", 257);
  let checksum = 0;
  for (let at = 0; at < BLOCK; at++) checksum += block[at] ?? 0;
  writeNumber(block, checksum, 148, 7);
  const long = [...longText("longLink", linkname), ...longText("longName", name)];
  return long.length === 0 ? block : Buffer.concat([...long, block]);
}

function paddingAfter(size: number): Buffer {
  return Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
}

function longText(type: "longName" | "longLink", text: string): Buffer[] {
  if (text.length < NAME_BYTES) return [];
  const size = text.length + 1;
  return [headerOf({ type, name: "././@LongLink", size }), Buffer.from(`${text}\0`, "latin1"), paddingAfter(size)];
}

/** Writes a number in octal, or in binary if octal does not fit, as for a file of 8 GiB. */
function writeNumber(block: Buffer, value: number, offset: number, length: number): void {
  const octal = value.toString(8).padStart(length - 1, "0");
  if (octal.length < length) block.write(`${octal}\0`, offset);
  else block.fill(0x80, offset, offset + 1).writeBigUInt64BE(BigInt(value), offset + length - 8);
}
