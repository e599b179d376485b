import { MIB } from "../../protocol/limits.ts";
import { FileError } from "../file-error.ts";
import { BOM, canEncode, Decoder, encode } from "./encoding.ts";

/** How much of the old text is looked at. */
const SAMPLE_LENGTH = 1 * MIB;

/**
 * Encodes new text as the old file was: its encoding, its BOM and, unless the new text has carriage returns of its own,
 * its commonest line end. It is UTF-8 if the old file is not readable text, or its encoding cannot hold the new text.
 */
export async function encodeLike(old: AsyncIterable<Buffer>, path: string, text: string): Promise<Buffer> {
  const decoder = new Decoder(path);
  let sample = "";
  try {
    for await (const part of decoder.decode(old)) {
      sample += part;
      if (sample.length >= SAMPLE_LENGTH) break;
    }
  } catch (error) {
    if (error instanceof FileError) return Buffer.from(text);
    throw error;
  }
  const ended = text.includes("\r") ? text : text.replaceAll("\n", commonestLineEnd(sample));
  if (!canEncode(ended, decoder)) return Buffer.from(ended);
  return encode(decoder.bom && ended.startsWith(BOM) ? ended.slice(1) : ended, decoder);
}

function commonestLineEnd(text: string): string {
  const count = (end: string): number => text.split(end).length - 1;
  const [feeds, pairs] = [count("\n"), count("\r\n")];
  // Among line feeds, a lone carriage return redraws a line rather than ends it.
  if (feeds === 0) return text.includes("\r") ? "\r" : "\n";
  return pairs > feeds / 2 ? "\r\n" : "\n";
}
