import fc from "fast-check";
import { expect, test } from "vitest";
import { MarkScanner } from "../../src/pty/marks.ts";
import { Redactor } from "../../src/pty/redactor.ts";
import { RingBuffer } from "../../src/pty/ring.ts";
import { Utf8Aligner } from "../../src/pty/utf8.ts";
import { ShellStack } from "../../src/state/stack.ts";
import { cuts, FUZZ, split, terminalOutput } from "../support/splitting.ts";

const mark = (count: number, payload: string, nonce = "n0nce1") =>
  `\x1b]7770;${nonce};${count};done;${payload};${nonce}\x07`;

/** The output, with each accepted mark written as ⟦payload⟧. */
function scan(chunks: Buffer[]) {
  const parts: Buffer[] = [];
  const shell = { nonce: "n0nce1", count: 0 };
  const stack = new ShellStack({ shells: [shell] });
  const scanner = new MarkScanner("n0nce", {
    admits: (nonce, count) => stack.admits(nonce, count),
    data: (data) => parts.push(data),
    mark: ({ payload, count }) => {
      shell.count = count;
      parts.push(Buffer.from(`⟦${payload}⟧`));
    },
  });
  for (const chunk of chunks) scanner.push(chunk);
  scanner.flush();
  return Buffer.concat(parts).toString();
}

test("marks are found in their place however the bytes are split", () => {
  const payload = fc.string({ unit: fc.constantFrom("/", "é", ";", "\x07", "\x1b", "\n") });
  fc.assert(
    fc.property(fc.array(fc.tuple(terminalOutput, payload)), terminalOutput, cuts, (pieces, end, sizes) => {
      const stream = pieces.map(([text, path], index) => text + mark(index + 1, path)).join("") + end;
      expect(scan(split(Buffer.from(stream), sizes))).toBe(
        pieces.map(([text, path]) => `${text}⟦${path}⟧`).join("") + end,
      );
    }),
    { ...FUZZ, numRuns: FUZZ.numRuns / 4 },
  );
});

test("forged, replayed and broken marks mean nothing, however they are split", () => {
  const forged = mark(9, "forged", "guess");
  const stream = `${mark(2, "real")}${forged}${mark(2, "again")}${mark(0, "own")}${mark(3, "cut").slice(0, 20)}${mark(8, "other", "n0nce2")}${mark(4, "next")}end`;
  fc.assert(
    fc.property(cuts, (sizes) => scan(split(Buffer.from(stream), sizes)) === `⟦real⟧${forged}⟦next⟧end`),
    FUZZ,
  );
});

test("aligned pieces decode alone to what the whole decodes to", () => {
  const bytes = fc.oneof(fc.uint8Array({ maxLength: 60 }), terminalOutput).map((content) => Buffer.from(content));
  fc.assert(
    fc.property(bytes, cuts, (whole, sizes) => {
      const aligner = new Utf8Aligner();
      const pieces = [...split(whole, sizes).map((chunk) => aligner.push(chunk)), aligner.flush()];
      expect(pieces.map(String).join("")).toBe(whole.toString());
    }),
    FUZZ,
  );
});

test("a secret is blanked out however it is split", () => {
  fc.assert(
    fc.property(fc.array(fc.constantFrom("abab", "ab", "a", "é", "ababé")), cuts, (parts, sizes) => {
      const redactor = new Redactor();
      redactor.add("ababé");
      const pieces = [
        ...split(Buffer.from(parts.join("")), sizes).map((chunk) => redactor.push(chunk)),
        redactor.flush(),
      ];
      expect(Buffer.concat(pieces).toString()).toBe(parts.join("").replaceAll("ababé", "[secret]"));
    }),
    FUZZ,
  );
});

test("the ring keeps the newest whole characters and counts the rest", () => {
  fc.assert(
    fc.property(terminalOutput, cuts, fc.integer({ min: 4, max: 2000 }), (text, sizes, capacity) => {
      const ring = new RingBuffer(capacity);
      for (const chunk of split(Buffer.from(text), sizes)) ring.push(chunk);
      const taken = ring.take();
      expect(text.endsWith(taken.text)).toBe(true);
      expect(Buffer.byteLength(taken.text) + taken.dropped).toBe(Buffer.byteLength(text));
      expect(Buffer.byteLength(taken.text)).toBeGreaterThan(Math.min(capacity, Buffer.byteLength(text)) - 4);
    }),
    FUZZ,
  );
});
