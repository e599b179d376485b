// Writes the headers of GNU's tar format. tar-stream's own writer cannot hold a name that is not UTF-8.
export const BLOCK = 512;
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

/** A whole member with `text` as its content. Each character stands for one byte. */
export function textMember(type: Member["type"], name: string, text: string): Buffer[] {
  return [headerOf({ type, name, size: text.length }), Buffer.from(text, "latin1"), paddingAfter(text.length)];
}

export function paddingAfter(size: number): Buffer {
  return Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
}

function longText(type: "longName" | "longLink", text: string): Buffer[] {
  return text.length < NAME_BYTES ? [] : textMember(type, "././@LongLink", `${text}\0`);
}

/** Writes a number in octal, or in binary if octal does not fit, as for a file of 8 GiB. */
function writeNumber(block: Buffer, value: number, offset: number, length: number): void {
  const octal = value.toString(8).padStart(length - 1, "0");
  if (octal.length < length) block.write(`${octal}\0`, offset);
  else block.fill(0x80, offset, offset + 1).writeBigUInt64BE(BigInt(value), offset + length - 8);
}
