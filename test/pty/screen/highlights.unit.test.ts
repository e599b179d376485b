import { expect, test } from "vitest";
import { Screen } from "../../../src/pty/screen/screen.ts";

const [FULL, HIDDEN, HOME] = ["\x1b[?1049h", "\x1b[?25l", "\x1b[H"];
const green = (text: string): string => `\x1b[32m${text}\x1b[m`;
const onYellow = (text: string): string => `\x1b[43m${text}\x1b[m`;

test.each<[string, string, string[]]>([
  ["a keyword in an editor", `${FULL}${green("import")} os\ntotal = 1\nshow(total)${HOME}`, []],
  ["a keyword in a viewer that hides the cursor", `${FULL}${HIDDEN}${green("import")} os\ntotal = 1`, []],
  ["a check list in an editor", `${FULL}- [ ] one\n- [x] ${green("two")}\n- [ ] three${HOME}`, []],
  ["quoted mail in a pager", `${FULL}> one\n> ${green("two")}\n> three\n:`, []],
  ["quoted mail above a prompt", `> one\n> ${green("two")}\n> three\n>>> `, []],
  ["a diff", `${FULL}< old\n${green("> new")}\n:`, []],
  ["a key in a YAML list", `${FULL}  - ${green("name")}: a\n  - plain${HOME}`, []],
  ["a marked word in a comment", `${FULL}x = 1\n# ${onYellow("NOTE")} more${HOME}`, []],
  ["an editor's selection", `${FULL}x = ${onYellow("one + two")} + 3\x1b[1;13H`, ["one + two"]],
  ["a menu with a pointer", `${FULL}  fig\n> ${green("kiwi")}\n  lime\nfind: `, ["kiwi"]],
  ["a menu in colour alone", `${FULL}${HIDDEN}fig\n${green("kiwi")} (ripe)\nlime`, ["kiwi"]],
  ["a form with the cursor in a box", `${FULL}[ ] fig\n[ ] ${green("kiwi")}\x1b[2;2H`, ["kiwi"]],
  ["a numbered menu that shows the cursor", `${FULL}1. ${onYellow("fig")}\n2. kiwi\n`, ["fig"]],
  ["buttons", `${FULL}Save? ${onYellow("<Yes>")} <No>\n`, ["<Yes>"]],
])("the highlights of %s", async (_name, drawing, texts) => {
  const screen = new Screen({ rows: 10, cols: 40 }, { reply() {}, pause() {}, resume() {} });
  screen.write(Buffer.from(drawing.replaceAll("\n", "\r\n")));
  await screen.settled();
  expect(screen.highlights().map(({ text }) => text)).toEqual(texts);
});
