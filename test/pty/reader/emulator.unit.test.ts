/**
 * Plays random programs to both the reader and the real emulator. Every word that a program prints is unique and four
 * columns wide, and every move keeps to that grid, so a word is either there or not.
 */
import fc from "fast-check";
import { expect, test } from "vitest";
import { plainText } from "../../../src/pty/reader/output-reader.ts";
import { createEmulator } from "../../../src/pty/screen/emulator.ts";
import { FUZZ } from "../../support/splitting.ts";

const SIZE = { rows: 6, cols: 16 };
/** Stands for the next unique word. */
const WORD = "~";
const HOME = "\x1b[H";

const row = fc.integer({ min: 1, max: SIZE.rows });
const count = fc.integer({ min: 1, max: 3 });
const words = (max: number) => fc.integer({ min: 1, max }).map((length) => WORD.repeat(length));
const counted = (finals: string) =>
  fc.tuple(count, fc.constantFrom(...finals)).map(([times, final]) => `\x1b[${times}${final}`);

/** Some lines wrap. A screenful of them takes the reader's fast path. */
const lines = fc.array(words(9), { minLength: 1, maxLength: 9 }).map((texts) => `${texts.join("\r\n")}\r\n`);
const inLine = fc.constantFrom(`${WORD}\r`, `\x1b[9G${WORD}\r`, "\x1b[K", "\x1b[2K", "\x1b[4P", "\r\n", "\x1bE");
const jump = fc.tuple(row, fc.constantFrom("H", ";1f", "d")).map(([to, final]) => `\x1b[${to}${final}`);
const region = fc.oneof(
  fc.constant("\x1b[r"),
  fc.tuple(row, row).map(([top, bottom]) => `\x1b[${top};${bottom}r`),
);
const statusBar = row.map((at) => `\x1b7\x1b[${at}H\x1b[2K${WORD}\x1b8`);
const scrolling = fc.oneof(counted("LST"), fc.constantFrom("\x1bM", "\x1bD"));
const clear = fc.constantFrom("\x1bc", "\x1b[2J", `${HOME}\x1b[J`, `${HOME}\x1b[2J\x1b[3J`, "\x1b[1J");

const program = (...parts: fc.Arbitrary<string>[]) => fc.array(fc.oneof(...parts), { maxLength: 25, size: "max" });

function withWords(parts: string[]) {
  let next = 0;
  return parts.map((part) =>
    part.replaceAll(WORD, () => `${"wxyz"[Math.floor(next / 1000)]}${String(next++ % 1000).padStart(3, "0")}`),
  );
}

const wordsIn = (text: string): string[] => text.match(/[w-z]\d{3}/g) ?? [];
const read = (parts: string[]) => wordsIn(plainText(Buffer.from(parts.join("")), SIZE));

/** The emulator, with its cursor on a row that the reader is not told. */
function terminal(startRow: number) {
  const emulator = createEmulator(SIZE, () => {});
  const write = (text: string) => emulator._core.writeSync(text);
  write(`\x1b[${startRow}H`);
  const shown = () => {
    const { active } = emulator.buffer;
    return wordsIn(Array.from({ length: active.length }, (_, at) => active.getLine(at).translateToString()).join(""));
  };
  return { write, shown, buffer: emulator._core.buffer };
}

test("at named rows, the reader keeps what the emulator shows, in order, and drops what it erases in place", () => {
  const erasure = fc.oneof(inLine, counted("M"), fc.constant("\x1b[2H\x1b[J"));
  const parts = program(lines, erasure, jump, region, statusBar, scrolling, counted("ABEF"));
  fc.assert(
    fc.property(parts, row, (script, startRow) => {
      const { write, shown, buffer } = terminal(startRow);
      const played: string[] = [];
      const erased: string[] = [];
      let hasScrolled = false;
      for (const part of withWords([HOME, ...script])) {
        // Going home after the screen has scrolled starts a new frame, which the next test covers.
        if (hasScrolled && /\[1(H|;1f|d)/.test(part)) continue;
        // Below the region, the emulator wraps a long line over itself. The reader keeps all of it.
        if (buffer.y > buffer.scrollBottom && /(\w\d{3}){5}/.test(part)) continue;
        const before = shown();
        write(part);
        played.push(part);
        hasScrolled ||= buffer.ybase > 0 || part.endsWith("S");
        const after = shown();
        if (!/[\nLSTDE]|\x1bM/.test(part)) erased.push(...before.filter((word) => !after.includes(word)));
      }
      const [output, visible] = [read(played), shown()];
      expect(output.filter((word) => visible.includes(word))).toEqual(visible);
      expect(output.filter((word) => erased.includes(word))).toEqual([]);
    }),
    FUZZ,
  );
});

test("from any row, the reader keeps all that the emulator shows at the end or before a clear", () => {
  const parts = program(lines, inLine, jump, region, scrolling, counted("M"), clear);
  fc.assert(
    fc.property(program(lines), parts, row, (start, script, startRow) => {
      const { write, shown } = terminal(startRow);
      const played = withWords([...start, HOME, ...script]);
      const wanted: string[] = [];
      for (const part of played) {
        const before = shown();
        write(part);
        const after = shown();
        if (/J|\x1bc/.test(part)) wanted.push(...before.filter((word) => !after.includes(word)));
      }
      const output = read(played);
      expect([...wanted, ...shown()].filter((word) => !output.includes(word))).toEqual([]);
      expect(new Set(output).size).toBe(output.length);
    }),
    FUZZ,
  );
});

test("from any row, a program that edits its last lines leaves just what the emulator shows", () => {
  // A program can rely on no more than this: it stays among the rows it has printed, and keeps its insertions on them.
  const edit = fc.oneof(
    inLine.filter((part) => !/\n|E/.test(part)),
    fc.constantFrom("\x1b[J", "\x1b[M", "\x1b[2M", `\x1b[M\x1b[L${WORD}\r`),
  );
  const redraw = fc.tuple(count, edit).map(([up, part]) => `${`${WORD}\r\n`.repeat(up)}\x1b[${up}A${part}`);
  const reach = fc.tuple(count, edit).map(([up, part]) => `\x1b[${up}F${part}\x1b[${up}E`);
  fc.assert(
    fc.property(program(lines, redraw, reach), row, (script, startRow) => {
      const { write, shown } = terminal(startRow);
      const played = withWords([`${WORD}\r\n`.repeat(3), ...script]);
      write(played.join(""));
      expect(read(played)).toEqual(shown());
    }),
    FUZZ,
  );
});

test("lines that are only scrolled are all kept in order, whatever the region", () => {
  fc.assert(
    fc.property(row, row, program(lines), (top, bottom, script) => {
      const played = withWords([`\x1b[${top};${bottom}r\x1b[${top}H`, ...script]);
      expect(read(played)).toEqual(wordsIn(played.join("")));
    }),
    FUZZ,
  );
});
