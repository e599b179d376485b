import fc from "fast-check";
import { expect, test } from "vitest";
import { LIMITS } from "../../../src/protocol/limits.ts";
import { OutputReader, plainText } from "../../../src/pty/reader/output-reader.ts";
import { Utf8Aligner } from "../../../src/pty/utf8.ts";
import { cuts, FUZZ, split, terminalOutput } from "../../support/splitting.ts";

const SIZE = { rows: 5, cols: 20 };

const numbers = (count: number, end = "\n") =>
  Array.from({ length: count }, (_, index) => `${index + 1}${end}`).join("");

test.each([
  ["colours and links", "\x1b[1;31mred\x1b[m \x1b]8;;http://x\x1b\\link\x1b]8;;\x07", "red link"],
  ["a progress bar", "10%\r50%\r100%\r\ndone", "100%\ndone"],
  ["a shorter frame that erases", "downloading\r\x1b[Kok", "ok"],
  ["a shorter frame that does not", "downloading\rok", "okwnloading"],
  ["a bar wider than the screen", `${"a".repeat(30)}\r${"b".repeat(30)}`, "b".repeat(30)],
  ["a spinner", "work |\b/\b-\bdone", "work done"],
  ["bars on several lines", "a 1%\r\nb 1%\r\n\x1b[2Aa 9%\r\nb 9%\r\n", "a 9%\nb 9%\n"],
  [
    "a redraw over a wrapped line",
    `keep\r\n${"x".repeat(30)}\r\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gnew\r\n`,
    "keep\nnew\n",
  ],
  ["wide characters drawn over", "漢字x\rab", "ab字x"],
  ["a file with CRLF", "a\r\r\nb\r\r\n", "a\nb\n"],
  ["the alternate screen", "before\r\n\x1b[?1049h\x1b[Hhidden\x1b[?1049lafter", "before\nafter"],
  ["a status bar at the bottom", "one\r\n\x1b7\x1b[5;0fProgress\x1b8two", "one\ntwo\nProgress"],
  ["frames after a clear", "kept\r\n\x1b[H\x1b[2Jold\r\n\x1b[H\x1b[2Jnew", "kept\nold\nnew"],
  ["a clear by reset", "warning\r\n\x1bcready", "warning\nready"],
  ["a clear that leaves the cursor", "warning\r\n\x1b[2J\x1b[3Jready", "warning\nready"],
  ["a clear after empty lines", "warning\r\n\r\n\r\n\x1b[1;1H\x1b[0Jready", "warning\nready"],
  ["a clear up to the cursor", "\x1b[Ha\r\nb\x1b[1J\x1b[Hc", "a\nb\nc"],
  ["frames drawn over each other from home", "\x1b[Hup 1\r\nload 2\x1b[Hup 3\r\nload 4\x1b[J", "up 3\nload 4"],
  ["going home after a log", `\x1b[H${numbers(9, "\r\n")}\x1b[Hend`, `${numbers(9)}end`],
  ["one frame many times", "\x1bcall\r\nwell\r\n".repeat(1000), "all\nwell\n"],
  ["one tall frame many times", `\x1bc${numbers(30, "\r\n")}`.repeat(100), numbers(30)],
  ["a frame that grows", "\x1bca\r\n\x1bca\r\nb\x1bca\r\nbc\r\n", "a\nbc\n"],
  ["a frame that comes back later", "\x1bcred\r\n\x1bcgreen\r\n\x1bcred\r\n", "red\ngreen\nred\n"],
  ["frames too large to compare", `\x1bc${numbers(1500, "\r\n")}`.repeat(2), numbers(1500).repeat(2)],
  ["a redraw at the top of a cleared screen", "\x1bc1%\r\n\x1b[A\x1b[J2%\r\n\x1b[A\x1b[J3%", "3%"],
  ["deleted lines", "a\r\nb\r\nc\r\nd\r\n\x1b[3A\x1b[2M\x1b[B", "a\nd\n"],
  [
    "a log inserted above a bar",
    `bar\r\n${numbers(9, "\r\n").replace(/.+\r\n/g, "\x1b[A\x1b[L$&\r\n")}`,
    `${numbers(9)}bar\n`,
  ],
  ["a log inserted at the top", "\x1b[Hold\x1b[H\x1bMnew", "new\nold"],
  ["text pushed out at the bottom", "\x1b[5Hlast\x1b[T", "last\n"],
  ["room made by scrolling up", "a\r\n\x1b[2S\x1b[2Ab\r\nc", "a\nb\nc"],
  ["a log in a region", `\x1b[1;4r\x1b[5Hbar\x1b[4H${numbers(9, "\r\n")}\x1b[r`, `${numbers(9)}bar`],
  ["a log below a heading", `\x1b[H0%\x1b[2;5r\x1b[2H${numbers(9, "\r\n")}\x1b7\x1b[H99%\x1b8`, `99%\n${numbers(9)}`],
  ["rows named from the region's top", "\x1b[Htop\x1b[2;4r\x1b[?6h\x1b[Hinside", "top\ninside"],
  ["a named row that may or may not be an earlier line", "a\r\nb\r\n\x1b[3dc\x1b[2d\rd", "a\nb\nd\nc"],
  ["a move above the first line", "a\r\n\x1b[2Ab", "b\na\n"],
  [
    "a status bar that is taken away",
    `\r\n\x1b7\x1b[0;4r\x1b8\x1b[A${numbers(9, "\r\n\x1b7\x1b[5;0f50%\x1b8")}\x1b7\x1b[0;5r\x1b8\x1b[J`,
    numbers(9),
  ],
  ["a status bar reached by a long move", "a\r\n\x1b7\x1b[99Bbar\x1b8b\r\n\x1b[J", "a\nb\n"],
  ["long lines with wrapping off", `\x1b[?7l${"x".repeat(30)}\r\n1%\r\n\x1b[2A\x1b[2Kok\r\n9%`, "ok\n9%"],
  ["a box in the line-drawing set", "\x1b(0lq\x1b[2bk\r\nx\r\nx\x1b(B box\x1b)0 ok", "┌───┐\n│\n│ box ok"],
  ["text after line drawing is undone", "\x1b7\x1b(0\x1b8a\x1b(0\x1b[!pb\x1b(0\x1bcc", "ab\nc"],
  ["a repeated character", "=\x1b[4b>", "=====>"],
  ["an alternate screen that is never left", "before\r\n\x1b[?1049h\x1b[3Hpanic\r\n", "before\npanic\n"],
  ["an alternate screen entered again", "\x1b[?47hfirst\x1b[?47l\x1b[?1047hsecond\x1b[2J", "second\n"],
  ["moves that stop at the margin", `a${"\x1b[999C".repeat(9)}b`, `a${" ".repeat(18)}b`],
  ["insertions that push text over the margin", `ab\b${"\x1b[9@".repeat(9)}`, "a".padEnd(20)],
  ["marks without end on one letter", `x\ra${"\u0301".repeat(99)}`, `a${"\u0301".repeat(63)}`],
  ["a title with no end", "\x1b]0;title\r\nnext", "\nnext"],
])("the reader handles %s", (_name, output, text) => {
  expect(plainText(Buffer.from(output), SIZE)).toBe(text);
});

test("a flood on the alternate screen keeps its end, and says how much is missing", () => {
  const text = plainText(Buffer.from(`\x1b[?1049h${numbers(25_000, "\r\n")}`), SIZE);
  const [, dropped, rest] = /^\[… (\d+) earlier lines .* …\]\n(.*)$/s.exec(text) ?? [];
  expect(numbers(Number(dropped)) + rest).toBe(numbers(25_000));
});

test("a flood below a heading loses no line", () => {
  const text = plainText(Buffer.from(`\x1b[Hheading\x1b[2;5r\x1b[2H${numbers(3000, "\r\n")}`), SIZE);
  expect(text.replace("heading\n", "")).toBe(numbers(3000));
});

test.each([
  ["at the start", ""],
  ["below a scroll region", "\x1b[1;3r\x1b[5H"],
])("a line that is too long %s to hold is still one line", (_name, start) => {
  const text = plainText(Buffer.from(start + "x".repeat(2 * LIMITS.lineLength + 7)), SIZE);
  expect(text.split("\n").map((line) => line.length)).toEqual([2 * LIMITS.lineLength + 7]);
});

test("after any output on a screen of any size, a clear makes way for plain text", () => {
  const size = fc.record({ rows: fc.integer({ min: 1, max: 7 }), cols: fc.integer({ min: 1, max: 25 }) });
  fc.assert(
    fc.property(size, fc.array(fc.tuple(terminalOutput, size), { maxLength: 3 }), (first, steps) => {
      let reader = new OutputReader(first);
      for (const [output, next] of steps) {
        reader.write(Buffer.from(output), () => {});
        reader.resize(next, () => {});
        reader = reader.clone();
      }
      reader.write(Buffer.from("\x18\x1bcthe end"), () => {});
      expect(reader.list().lines.at(-1)?.text).toBe("the end");
    }),
    FUZZ,
  );
});

test("plain text stays exact while the terminal is resized, before and after a clear", () => {
  const size = fc.record({ rows: fc.integer({ min: 1, max: 8 }), cols: fc.integer({ min: 2, max: 30 }) });
  const piece = fc.string({ unit: fc.constantFrom("a", "\t", "漢", "x".repeat(30), "\r\n", "b\r\nc\r\n") });
  fc.assert(
    fc.property(fc.constantFrom("", "\x1bc"), fc.array(fc.tuple(piece, size)), (start, steps) => {
      const reader = new OutputReader(SIZE);
      let text = "";
      const sink = (line: string) => {
        text += `${line}\n`;
      };
      reader.write(Buffer.from(start), sink);
      for (const [output, next] of steps) {
        reader.write(Buffer.from(output), sink);
        reader.resize(next, sink);
      }
      for (const line of reader.list().lines) text += line.ended ? `${line.text}\n` : line.text;
      expect(text).toBe(steps.map(([output]) => output.replaceAll("\r", "")).join(""));
    }),
    FUZZ,
  );
});

test("plain text stays exact", () => {
  const line = fc.string({ unit: fc.constantFrom("a", " ", "\t", "漢", "😀", "e\u0301", "x".repeat(30)) });
  fc.assert(
    fc.property(fc.array(line), (lines) => plainText(Buffer.from(lines.join("\r\n")), SIZE) === lines.join("\n")),
    FUZZ,
  );
});

test("the reader gives the same lines however the bytes are split, and wherever it is cloned", () => {
  fc.assert(
    fc.property(terminalOutput, cuts, (output, sizes) => {
      const aligner = new Utf8Aligner();
      const lines: string[] = [];
      let reader = new OutputReader(SIZE);
      for (const chunk of split(Buffer.from(output), sizes)) {
        reader = reader.clone();
        reader.write(aligner.push(chunk), (text) => lines.push(`${text}\n`));
      }
      reader.end((text) => lines.push(`${text}\n`));
      const open = reader.list().lines.map(({ text, ended }) => (ended ? `${text}\n` : text));
      const text = [...lines, ...open].join("");
      expect(text).toBe(plainText(Buffer.from(output), SIZE));
      expect(text).not.toMatch(/[\x1b\r\b]/);
    }),
    FUZZ,
  );
});
