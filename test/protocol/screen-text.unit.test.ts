import { expect, test } from "vitest";
import { compactScreen } from "../../src/protocol/screen-text.ts";

const screen = (...rows: string[]) => rows.join("\n");

test("a dialog loses its margin, its long rules and its empty rows", () => {
  const row = (text: string) => `${" ".repeat(30)}│${text.padEnd(40)}│   `;
  const rule = (left: string, right: string) => `${" ".repeat(30)}${left}${"─".repeat(40)}${right}`;
  const dialog = screen(
    "",
    "",
    rule("┌", "┐"),
    row("  «a Apples»"),
    ...Array(9).fill(row("")),
    rule("└", "┘"),
    " ",
    "",
  );
  expect(compactScreen(dialog)).toBe(screen("┌───┐", "│  «a Apples» │", "│ │ [9 rows]", "└───┘"));
});

test("an editor keeps its text exactly: indentation, empty lines, repeated lines and columns", () => {
  const indented = `${" ".repeat(40)}deep`;
  const text = ["", "", indented, "", "", "", "", ...Array(20).fill("}"), "name        size     date"];
  expect(compactScreen(screen(...text, ...Array(12).fill("~   "), `"a.py" 9L${" ".repeat(80)}1,1   All`))).toBe(
    screen(...text, "~ [12 rows]", '"a.py" 9L    1,1   All'),
  );
});
