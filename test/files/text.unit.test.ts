import { Readable } from "node:stream";
import fc from "fast-check";
import iconv from "iconv-lite";
import { describe, expect, it } from "vitest";
import { wildcard } from "../../src/files/search/wildcard.ts";
import { Decoder } from "../../src/files/text/encoding.ts";
import { selectLines } from "../../src/files/text/lines.ts";
import { replaceIn } from "../../src/files/text/replace.ts";

const chunks = (...parts) => Readable.from(parts.map((part) => Buffer.from(part)));
const read = (parts, range = {}) => selectLines(new Decoder("f").decode(chunks(...parts)), range);
const replaced = async (text, item) => (await replaceIn(chunks(text), "f", [item])).toString();
const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units) });

describe("reading", () => {
  it.each([
    ["utf-8", ""],
    ["utf-8", "\uFEFF"],
    ["utf-16le", "\uFEFF"],
    ["utf-16be", "\uFEFF"],
    ["utf-16le", ""],
    ["utf-16be", ""],
    ["windows-1252", ""],
  ])("reads and edits %s with the mark %j, wherever the chunks are cut", async (encoding, bom) => {
    const saved = (word) => iconv.encode(`${bom}${"x".repeat(9000)}\r\n${word} “5 €”\r\nend`, encoding);
    const bytes = saved("café");
    for (let cut = bytes.length - 40; cut < bytes.length; cut++) {
      const parts = [bytes.subarray(0, cut), bytes.subarray(cut)];
      expect(await read(parts, { startLine: 2 })).toEqual({ content: "café “5 €”\nend", totalLines: 3 });
    }
    expect(await replaceIn(chunks(bytes), "f", [{ target: "café", replacement: "thé" }])).toEqual(saved("thé"));
  });

  const CODE = "const total = items.reduce((sum, item) => sum + item.price, 0);\n".repeat(2000);

  it.each([
    ["windows-1254", "Günaydın, çalışma dosyası İstanbul'da\n"],
    ["windows-1251", "Привет, мир"],
    ["windows-1250", "Zażółć gęślą jaźń, była"],
    ["shift_jis", "こんにちは"],
    ["gbk", "你好世界"],
    ["windows-1252", "jäääär"],
    ["windows-1252", "naïve"],
    ["windows-1252", "£5"],
    ["windows-1252", "chaîne de caractères"],
    ["windows-1252", "\x1b[31mcafé\x1b[0m"],
    ["utf-8", "\x1b[31mred\x1b[0m"],
    ["utf-8", "BMI,âge"],
    ["utf-8", "a \uFFFD stays"],
  ])("reads %s: %j, alone and amid code", async (encoding, text) => {
    for (const whole of [text, `${CODE}${text}\n${CODE}`]) {
      const bytes = iconv.encode(whole, encoding);
      const parts = Array.from({ length: 1 + bytes.length / 4096 }, (_, at) =>
        bytes.subarray(4096 * at).subarray(0, 4096),
      );
      expect((await read(parts)).content).toBe(whole);
    }
  });

  it.each(["utf-32le", "utf-32be"])("reads %s", async (encoding) => {
    expect((await read([iconv.encode("\uFEFFhello", encoding)])).content).toBe("hello");
  });

  it("reads a character that lies across the end of the ASCII that was passed on", async () => {
    for (let length = 8188; length < 8194; length++) {
      const text = `${"x".repeat(length)}€${"y".repeat(8190)}`;
      expect((await read([text, "z"])).content).toBe(`${text}z`);
    }
  });

  it("reads and edits UTF-8 that is cut off, and keeps its last bytes", async () => {
    const cutOff = (word) => Buffer.from(`${word} 5 €`).subarray(0, -1);
    const replace = (target, replacement) => replaceIn(chunks(cutOff("café")), "f", [{ target, replacement }]);
    expect((await read([cutOff("café")])).content).toBe("café 5 \uFFFD");
    expect(await replace("café", "thé")).toEqual(cutOff("thé"));
    await expect(replace("\uFFFD", "€")).rejects.toMatchObject({ kind: "unsupported_encoding" });
  });

  it("tells a stray NUL from a binary file", async () => {
    expect((await read(["one\0two\n"])).content).toBe("one\0two\n");
    await expect(read(["\0asm\x01\0\0\0"])).rejects.toMatchObject({ kind: "binary" });
  });

  it("takes no binary file for text, even if its bytes are valid UTF-8 or UTF-16", async () => {
    const numbers = Uint16Array.from({ length: 60 }, (_, index) => (index % 8 === 0 ? 0 : 64 + index));
    const picture = Buffer.from("89504e470d0a1a0a00ff", "hex");
    for (const bytes of [Buffer.from("é\0\x01 compiled code"), Buffer.from(numbers.buffer), picture]) {
      await expect(read([bytes])).rejects.toMatchObject({ kind: "binary" });
    }
  });

  it("counts lines", async () => {
    expect(await read([""])).toEqual({ content: "", totalLines: 0 });
    expect(await read(["a\rb\r\nc\n"], { endLine: 2 })).toEqual({ content: "a\nb\n", totalLines: 3 });
    expect(await read(["a\n"], { startLine: 2 })).toEqual({ content: "", totalLines: 1 });
  });
});

describe("replacing", () => {
  it.each([
    ["a\r\nb\nc\r\nd\n", { target: "a\nb\nc", replacement: "1\n2\n3" }, "1\r\n2\n3\r\nd\n"],
    ["a\nb\r\nc", { target: "c", replacement: "1\n2" }, "a\nb\r\n1\r\n2"],
    ["a\nb\n", { target: "a\r\nb", replacement: "1\r\n$&" }, "1\n$&\n"],
    ["a\r\nb\r\n", { target: "\r\n", replacement: "\n", allowMultiple: true }, "a\nb\n"],
    ["a\r\na\r\na", { target: "a", replacement: "b", startLine: 2, endLine: 2 }, "a\r\nb\r\na"],
  ])("in %j, %j", async (text, item, expected) => {
    expect(await replaced(text, item)).toBe(expected);
  });

  it("says why it failed", async () => {
    await expect(replaced("a", { target: "b\n", replacement: "" })).rejects.toThrow("Target string not found: 'b\\n'");
    await expect(replaced("aa", { target: "a", replacement: "" })).rejects.toThrow("Found 2 occurrences");
    await expect(replaced([0x61, 0xe9], { target: "a", replacement: "→" })).rejects.toThrow("Windows-1252");
  });

  it("changes no byte when a text is replaced by itself", async () => {
    const property = fc.asyncProperty(textOf("a", "b", "\n", "\r\n", "\r"), textOf("a", "\n"), async (text, more) => {
      const target = `a${more.slice(0, 2)}`;
      const whole = `${text}${target}`;
      expect(await replaced(whole, { target, replacement: target, allowMultiple: true })).toBe(whole);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("keeps every byte outside the match, whatever the encoding and however the file is damaged", async () => {
    const words = textOf("café ", "ışık ", "мир ", "日本語", "€", "\uFFFD", "😀", "plain ", "\r\n", "\n", "\x1b[m");
    const encodings = [
      "utf-8",
      "utf-16le",
      "utf-16be",
      "windows-1252",
      "windows-1254",
      "windows-1251",
      "shift_jis",
      "gbk",
    ];
    const file = fc.record({
      encoding: fc.constantFrom(...encodings),
      bom: fc.constantFrom("", "\uFEFF"),
      start: words,
      end: words,
      junk: fc.oneof(fc.constant([]), fc.array(fc.integer({ min: 0x80, max: 0xff }), { maxLength: 4 })),
      isJunkFirst: fc.boolean(),
      lost: fc.nat(3),
    });
    let written = 0;
    const property = fc.asyncProperty(file, async ({ encoding, bom, start, end, junk, isJunkFirst, lost }) => {
      const saved = (word) => {
        const parts = [iconv.encode(bom + start, encoding), iconv.encode(`  ${word}    ${end}`, encoding)];
        const bytes = Buffer.concat(parts.toSpliced(isJunkFirst ? 1 : 2, 0, Buffer.from(junk)));
        return bytes.subarray(0, bytes.length - lost);
      };
      const result = await replaceIn(chunks(saved("OLD")), "f", [{ target: "OLD", replacement: "NEWER" }]).catch(
        (error) => expect(error.kind).toBeOneOf(["binary", "unsupported_encoding", "target_not_found"]),
      );
      if (!Buffer.isBuffer(result)) return;
      written++;
      expect(result).toEqual(saved("NEWER"));
    });
    const numRuns = Number(process.env.FUZZ_RUNS ?? 1000);
    await fc.assert(property, { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns });
    // Refusing every edit would damage nothing either.
    expect(written).toBeGreaterThan(numRuns / 2);
  });
});

describe("globs", () => {
  it.each([
    ["[a-c]?", "b😀", true],
    ["[!a-c]", "b", false],
    ["[]a]", "]", true],
    ["[a-]", "-", true],
    ["[!]", "[!]", true],
    ["{a,b}", "a", false],
    [`${"*a".repeat(500)}b`, "a".repeat(4000), false],
  ])("case %#", (glob, text, expected) => {
    expect(wildcard([glob])(text)).toBe(expected);
  });

  it("agree with the regex that they stand for", () => {
    const globs = fc.array(textOf("a", "/", "*", "?"), { minLength: 1, maxLength: 3 });
    const property = fc.property(globs, textOf("a", "b", "/"), (list, text) => {
      const regex = new RegExp(`^(${list.join("|").replaceAll("?", ".").replaceAll("*", ".*")})$`);
      expect(wildcard(list)(text)).toBe(regex.test(text));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
