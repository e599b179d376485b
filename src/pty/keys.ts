import { TagentError } from "../protocol/errors.ts";
import type { InputModes } from "./screen/screen.ts";

const SHIFT = 1;
const ALT = 2;
const CTRL = 4;
const MODIFIERS = new Map(
  Object.entries({ shift: SHIFT, s: SHIFT, alt: ALT, meta: ALT, option: ALT, a: ALT, m: ALT }).concat(
    Object.entries({ ctrl: CTRL, control: CTRL, c: CTRL }),
  ),
);

const table = (entries: Record<string, string>): Map<string, string> => new Map(Object.entries(entries));
const CHARACTERS = table({ enter: "\r", tab: "\t", escape: "\x1b", space: " ", backspace: "\x7f" });
const CURSOR_KEYS = table({ up: "A", down: "B", right: "C", left: "D", home: "H", end: "F" });
const FIRST_FUNCTION_KEYS = table({ f1: "P", f2: "Q", f3: "R", f4: "S" });
// biome-ignore format: a table
const NUMBERED_KEYS = table({
  insert: "2", delete: "3", pageup: "5", pagedown: "6",
  f5: "15", f6: "17", f7: "18", f8: "19", f9: "20", f10: "21", f11: "23", f12: "24",
});
/** Other spellings, among them those of tmux and of browsers. */
// biome-ignore format: a table
const ALIASES = table({
  return: "enter", cr: "enter", esc: "escape", bs: "backspace", bspace: "backspace",
  del: "delete", dc: "delete", ins: "insert", ic: "insert",
  pgup: "pageup", ppage: "pageup", pgdn: "pagedown", pgdown: "pagedown", npage: "pagedown",
  arrowup: "up", arrowdown: "down", arrowleft: "left", arrowright: "right",
});
const CONTROL_OF_SYMBOL = table({ " ": "\x00", "2": "\x00", "6": "\x1e", "/": "\x1f", "-": "\x1f", "?": "\x7f" });
/** A named key's sequence or a control character. Line ends are text, and so is a tab, unless it ends the input. */
const RAW_KEY = /\x1b(?:\[[\d;]*[A-Z~]|O[A-DFHP-S])|[\0-\x08\x0b\x0c\x0e-\x1f\x7f]|\t(?=\t{0,2}$)/g;
const KEY_RUN = new RegExp(`((?:${RAW_KEY.source})+)`);

/** The bytes that an xterm sends for a key such as `Down`, `Ctrl+C`, `M-x` or `q`. */
export function encodeKey(name: string, modes: Pick<InputModes, "applicationCursor">): string {
  const { key, modifiers } = splitModifiers(name);
  const bytes = encodeSequence(key, modifiers, modes) ?? encodeCharacter(CHARACTERS.get(key) ?? key, modifiers);
  if (bytes !== undefined) return bytes;
  const hint = "Keys are like Enter, Escape, Tab, Down, PageUp, F5, Ctrl+C, Alt+x or one character; `send` types text.";
  throw new TagentError("unknown_key", `Unknown key: ${name}`, hint);
}

/** Raw input as the text to type and the keys to press, in order. A line end at the end of a text is its Enter. */
export function splitKeys(input: string): ({ text: string; enter: boolean } | { keys: string[] })[] {
  const names = new Map<string, string>();
  for (const key of [...CURSOR_KEYS.keys(), ...FIRST_FUNCTION_KEYS.keys(), ...NUMBERED_KEYS.keys(), "tab"]) {
    for (const name of ["", "Shift+", "Alt+", "Ctrl+"].map((modifier) => modifier + key)) {
      for (const applicationCursor of [false, true]) names.set(encodeKey(name, { applicationCursor }), name);
    }
  }
  return input.split(KEY_RUN).flatMap<ReturnType<typeof splitKeys>[number]>((part, index) => {
    if (index % 2 === 1) return { keys: (part.match(RAW_KEY) ?? []).flatMap((key) => names.get(key) ?? [...key]) };
    const text = part.replace(/\r\n$|[\r\n]$/, "");
    return part === "" ? [] : { text, enter: text !== part };
  });
}

/** Press and release of the left button at a cell, counted from 0. */
export function encodeClick(col: number, row: number, modes: InputModes): Buffer {
  if (modes.mouse === "none") {
    throw new TagentError("no_mouse", "The program does not track the mouse", "Use `press` to move and choose.");
  }
  const both = modes.mouse === "clicks";
  if (modes.sgrMouse) {
    const position = `\x1b[<0;${col + 1};${row + 1}`;
    return Buffer.from(`${position}M${both ? `${position}m` : ""}`);
  }
  if (Math.max(col, row) > 222) {
    const message = "The program's mouse protocol cannot reach past column or row 222";
    throw new TagentError("invalid_argument", message, "Make the terminal smaller, or use `press`.");
  }
  const event = (button: number): number[] => [0x1b, 0x5b, 0x4d, 32 + button, 33 + col, 33 + row];
  return Buffer.from([...event(0), ...(both ? event(3) : [])]);
}

function splitModifiers(name: string): { key: string; modifiers: number } {
  let key = name.replace(/^\^(?=.$)/, "C-").replace(/^b(ack)?tab$/i, "S-Tab");
  let modifiers = 0;
  for (;;) {
    const [, prefix = "", rest = ""] = /^([a-z]+)[-+](.+)$/is.exec(key) ?? [];
    const modifier = MODIFIERS.get(prefix.toLowerCase());
    if (modifier === undefined) break;
    modifiers |= modifier;
    key = rest;
  }
  if ([...key].length > 1) key = key.toLowerCase().replace(/(?<=^page|^arrow)[-_ ]/, "");
  return { key: ALIASES.get(key) ?? key, modifiers };
}

function encodeSequence(key: string, modifiers: number, modes: { applicationCursor: boolean }): string | undefined {
  const parameter = modifiers ? `;${modifiers + 1}` : "";
  const number = NUMBERED_KEYS.get(key);
  if (number) return `\x1b[${number}${parameter}~`;
  const letter = CURSOR_KEYS.get(key) ?? FIRST_FUNCTION_KEYS.get(key);
  if (!letter) return undefined;
  if (modifiers) return `\x1b[1${parameter}${letter}`;
  return modes.applicationCursor || FIRST_FUNCTION_KEYS.has(key) ? `\x1bO${letter}` : `\x1b[${letter}`;
}

function encodeCharacter(character: string, modifiers: number): string | undefined {
  if ([...character].length !== 1) return undefined;
  let bytes: string | undefined = character;
  if (modifiers & SHIFT) bytes = character === "\t" ? "\x1b[Z" : character.toUpperCase();
  if (modifiers & CTRL) bytes = withControl(bytes);
  return bytes !== undefined && modifiers & ALT ? `\x1b${bytes}` : bytes;
}

function withControl(character: string): string | undefined {
  if (/^[@-_a-z]$/.test(character)) return String.fromCharCode(character.charCodeAt(0) & 0x1f);
  if (character === "\x7f") return "\b";
  return character < " " ? character : CONTROL_OF_SYMBOL.get(character);
}
