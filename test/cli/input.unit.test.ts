import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { unescapeInput } from "../../src/cli/escapes.ts";
import { decodeRequest, encodeReply } from "../../src/cli/fast-path.ts";
import { encodeKey } from "../../src/pty/keys.ts";
import { FUZZ } from "../support/splitting.ts";

const NORMAL = { applicationCursor: false };

test.each(
  Object.entries({
    ...{
      ENTER: "\r",
      esc: "\x1b",
      Down: "\x1b[B",
      F1: "\x1bOP",
      f5: "\x1b[15~",
      "Page-Up": "\x1b[5~",
      Backspace: "\x7f",
    },
    ...{
      "Ctrl+C": "\x03",
      "c-c": "\x03",
      "^D": "\x04",
      "Ctrl+Space": "\0",
      "Alt+x": "\x1bx",
      "M-X": "\x1bX",
      "C-M-a": "\x1b\x01",
    },
    ...{
      "Shift+Tab": "\x1b[Z",
      "Ctrl+Left": "\x1b[1;5D",
      "Shift+F5": "\x1b[15;2~",
      Q: "Q",
      "+": "+",
      "Alt+-": "\x1b-",
      é: "é",
    },
  }),
)("the key %s is %j", (name, bytes) => {
  expect(encodeKey(name, NORMAL)).toBe(bytes);
});

test("cursor keys follow the terminal's mode", () => {
  expect(encodeKey("Down", { applicationCursor: true })).toBe("\x1bOB");
});

test("any key name gives a few bytes or the error unknown_key", () => {
  const part = fc.oneof(
    fc.constantFrom("Ctrl", "C", "alt", "S", "+", "-", "F1", "Tab", "constructor", "__proto__"),
    fc.string({ maxLength: 2 }),
  );
  fc.assert(
    fc.property(fc.array(part, { maxLength: 5 }), (parts) => {
      let bytes: string;
      try {
        bytes = encodeKey(parts.join(""), NORMAL);
      } catch (error) {
        return error.code === "unknown_key";
      }
      return bytes.length > 0 && bytes.length <= 8;
    }),
    FUZZ,
  );
});

test("write's escapes can spell any text", () => {
  const text = fc.string({ unit: fc.constantFrom("\\", "n", "x", "4", "1", "\n", "\x1b", "é", "$&") });
  fc.assert(
    fc.property(
      text,
      (plain) =>
        unescapeInput(plain.replaceAll("\\", "\\\\").replaceAll("\n", "\\n").replaceAll("é", "\\xE9")) === plain,
    ),
    FUZZ,
  );
});

test("the launcher's request keeps any arguments apart", () => {
  const word = fc.string({ unit: "binary" }).filter((text) => !text.includes("\0"));
  fc.assert(
    fc.property(word, fc.array(word), (home, args) => {
      expect(decodeRequest(Buffer.from([`HOME=${home}`, "", ...args, ""].join("\0")))).toEqual({
        env: { HOME: home },
        args,
      });
    }),
    FUZZ,
  );
});

test("bash gets any text back out of a reply", () => {
  const texts = fc.sample(
    fc.string({ unit: fc.constantFrom("\\", "c", "0", "7", "\0", "\x01", "\x7f", "%", "\n", " ", "😀") }),
    FUZZ,
  );
  const replies = texts.map((text) => encodeReply({ status: 0, stdout: text, stderr: "|" })).join("");
  const reader = `while read -r _ length; do read -r -N "$length" out; read -r -d '' _; read -r -d '' err; printf %b "$out" "$err"; done`;
  expect(
    execFileSync("bash", ["-c", reader], { input: replies, env: { ...process.env, LC_ALL: "C" } }).toString(),
  ).toBe(texts.map((text) => `${text}|`).join(""));
});
