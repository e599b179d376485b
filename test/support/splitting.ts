import fc from "fast-check";

/** Short and repeatable by default. `FUZZ_RUNS=100000 FUZZ_SEED=7` searches further. */
export const FUZZ = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 400) };

export const cuts = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1, maxLength: 20 });

/** Cuts bytes into chunks of the given sizes, over and over. */
export function split(bytes: Buffer, sizes: number[]) {
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1)?.length ?? 0) {
    chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
  }
  return chunks;
}

const csi = fc.tuple(
  fc.constantFrom("", "0", "1", "2", "3", "9", "2;3", "1;4", "99999", "?6", "?7", "?25", "?1049", "1;31"),
  fc.constantFrom(..."ABCDEFGHJKLMPSTX@bdehlmsur"),
);

/** Text, controls and sequences, whole and broken, as programs write them. */
export const terminalOutput = fc
  .array(
    fc.oneof(
      fc.constantFrom(
        "a",
        "word ",
        "é",
        "漢",
        "😀",
        "e\u0301",
        "\t",
        "\r",
        "\n",
        "\r\n",
        "\r\n",
        "\b",
        "\x07",
        "\0",
        "\x18",
        "\u009b",
      ),
      fc.constantFrom(
        "\x1b",
        "\x1b[",
        "\x1b]0;title",
        "\x1b\\",
        "\x1b(B",
        "\x1b7",
        "\x1b8",
        "\x1bM",
        "\x1bD",
        "\x1bc",
        "\x1b[0m",
        "\x1b[32m",
        "x".repeat(25),
      ),
      fc.constant("\r\nplain \x1b[1mé\x1b[m\t \r\n\r\n"),
      fc.constant(`\r\n${"more than a\x1b[K screenful of long lines\r\n".repeat(6)}`),
      csi.map(([parameters, final]) => `\x1b[${parameters}${final}`),
    ),
    { maxLength: 80, size: "max" },
  )
  .map((parts) => parts.join(""));
