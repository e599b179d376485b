// Asks jschardet for the encoding of some bytes. This file only chooses what jschardet is shown and may answer.

export interface TextFormat {
  /** In lower case, such as `utf-8`, `utf-16le` or `windows-1254`. */
  encoding: string;
  bom: boolean;
}

/** Only common encodings: each rare one added here would cause wrong guesses for short texts in the common ones. */
const CANDIDATES = [
  ...["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"],
  ...["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"],
  ...["cp932", "euc_jis_2004", "gb18030", "big5hkscs", "cp949"],
];
/**
 * A few accented letters say little: "naïve" scores highest as Central European, and "café" as Greek. So Windows-1252,
 * the commonest, has a head start. So has Turkish, which differs from it in only a few letters.
 */
const HEAD_START = { encodings: /^Windows-125[24]$/, factor: 2, bonus: 0.02 };

/** The format of a file that starts with these bytes. Undefined if they are not text. */
export async function detectFormat(sample: Buffer): Promise<TextFormat | undefined> {
  const { chardet } = await import("jschardet");
  const options = { includeEncodings: CANDIDATES, ignoreThreshold: true, maxBytes: sample.length };
  const ranking = chardet.detectAll(sample, options);
  const enough = ((ranking[0]?.confidence ?? 0) - HEAD_START.bonus) / HEAD_START.factor;
  const best = ranking.find(
    ({ encoding, confidence }) => HEAD_START.encodings.test(encoding ?? "") && confidence >= enough,
  );
  const name = (best ?? ranking[0])?.encoding?.toLowerCase();
  if (!name) return undefined;
  // jschardet gives the next three names only to a text with a byte order mark.
  if (name === "utf-8-sig") return { encoding: "utf-8", bom: true };
  if (name === "utf-16" || name === "utf-32") return { encoding: name + (sample[0] === 0xff ? "le" : "be"), bom: true };
  return { encoding: name.replace(/-(?=[lb]e$)/, ""), bom: false };
}

/**
 * The lines of a text that are not ASCII, which alone tell its encoding. Given the whole text, jschardet takes code with
 * a Russian comment for Western, a log with colour codes for binary, and a text that starts with "BM" for a picture.
 */
export function tellingLines(text: Buffer): Buffer {
  const lines = text.toString("latin1").split("\n");
  const telling = lines.filter((line) => /[\x80-\xff]/.test(line)).join("\n");
  return Buffer.from(`\n${telling.replace(/[\0\x07\x08\x1a\x1b]/g, " ")}`, "latin1");
}
