import type { Terminal as Emulator, IBufferCell, IBufferLine } from "@xterm/headless";
import type { Highlight } from "../../protocol/terminal.ts";
import { advance } from "../reader/cells.ts";
import { withoutRightPrompt } from "./right-prompt.ts";

// What programs say through the style of their letters, and plain text therefore loses: a menu's cursor that is only a
// brighter or coloured item, and a suggestion in grey that nobody has typed.

/** What may stand before an item's label: a border, a pointer, a radio button or a check box. */
const LEAD = /^(?:[[(][ xX*✓✔•][\])]|[^\p{L}\p{N}])*(?=[\p{L}\p{N}])/u;
const ITEM_SIGN = /[❯›▸▶➤→»●○◉◯◻◼☐☑⬡⬢]|[[(][ xX*✓✔•][\])]/u;
/** Points at one item. The others have only space there. */
const POINTER = /[❯›>▸▶➤→»]/;
/** What may follow a label that is emphasised as a whole: a gap, a border or a hint. */
const AFTER_LABEL = /^(?:\s*$| {2}|\s*[│┃(]|\s+[-–—·]\s)/;
/** Begins a question. A question is often aligned with its menu's items, but is not one of them. */
const QUESTION_SIGN = /^\s*[?◆◇√]/;
/** An inline menu is the last thing drawn, but for a border or a line of help. */
const ROWS_BELOW_MENU = 2;

interface Item {
  row: number;
  col: number;
  line: IBufferLine;
  /** What stands before the label. */
  lead: string;
  /** 0 is faint, 1 plain, and 2 coloured, bold or underlined. */
  emphasis: number;
}

/** In each list of aligned items, the one that has more emphasis than all the others. */
export function findEmphasised(emulator: Emulator, isCursorHidden: boolean): Highlight[] {
  const { active } = emulator.buffer;
  const lines = Array.from({ length: emulator.rows }, (_, row) => active.getLine(active.baseY + row));
  const lastRow = lines.findLastIndex((line) => line?.translateToString().trim());
  const isMenu = (list: Item[], item: Item): boolean => {
    const others = list.filter((other) => other !== item);
    if (POINTER.test(item.lead) && others.every(({ lead }) => !POINTER.test(lead) && !/[<+-]/.test(lead))) return true;
    // Syntax colours pick out a word, and a menu a whole item.
    if (!isWhollyEmphasised(item)) return false;
    const hasSigns = list.some(({ lead }) => ITEM_SIGN.test(lead));
    // Without signs, any aligned lines of a log would pass for a list.
    const isLast = lastRow - (list.at(-1)?.row ?? 0) <= ROWS_BELOW_MENU;
    if (isCursorHidden) return hasSigns || isLast || active.type === "alternate";
    // Editors and pagers show the cursor, and their text may have lists too. A form puts the cursor into the item's box.
    if (active.type === "alternate")
      return active.cursorY === item.row && /[[(]/.test(item.line.getCell(active.cursorX - 1)?.getChars() ?? "");
    const isAbovePrompt = active.cursorX > 0 && active.cursorY > (list.at(-1)?.row ?? 0);
    return hasSigns ? !isAbovePrompt : isLast && item.col > 0 && active.cursorX === 0;
  };
  return findLists(lines).flatMap((list) => {
    const [first, second] = list.toSorted((one, other) => other.emphasis - one.emphasis);
    if (!first || !second || first.emphasis === second.emphasis || !isMenu(list, first)) return [];
    return [{ row: first.row, col: first.col, text: labelOf(first) }];
  });
}

/**
 * The faint text that ends the cursor's row, such as a placeholder. Most programs put the cursor at its start. Faint
 * text before the cursor counts only if it does not end as a prompt or a default in brackets does.
 */
export function findSuggestion(emulator: Emulator): string {
  const { active } = emulator.buffer;
  const line = active.getLine(active.baseY + active.cursorY);
  if (!line) return "";
  const text = line.translateToString(false);
  const cursor = line.translateToString(false, 0, active.cursorX).length;
  const end = line.length - advance(0, text.slice(withoutRightPrompt(text, cursor, emulator.cols).length));
  let start = end;
  for (let cell = line.getCell(start - 1); cell; cell = line.getCell(--start - 1)) {
    // A program that draws its own cursor puts it on the suggestion's first letter.
    const isCursor = start - 1 === active.cursorX && (cell.isInverse() || !cell.isBgDefault());
    if (start === 0 || (cell.getChars().trim() && !isCursor && !isFaint(cell))) break;
  }
  const after = line.translateToString(true, Math.max(start, active.cursorX), end).trim();
  if (after !== "" || start === 0) return after;
  const before = line.translateToString(false, start, active.cursorX);
  return /[\p{L}\p{N}]$/u.test(before) ? before.replace(/^[^\p{L}\p{N}]+/u, "") : "";
}

function findLists(lines: (IBufferLine | undefined)[]): Item[][] {
  const lists: Item[][] = [];
  for (const [row, line] of lines.entries()) {
    const item = line && readItem(line, row);
    if (!item) continue;
    const above = lists.at(-1)?.at(-1);
    if (above?.row === row - 1 && above.col === item.col) lists.at(-1)?.push(item);
    else lists.push([item]);
  }
  return lists;
}

function readItem(line: IBufferLine, row: number): Item | undefined {
  const lead = LEAD.exec(line.translateToString(true))?.[0];
  if (lead === undefined || QUESTION_SIGN.test(lead)) return undefined;
  let col = 0;
  for (let length = 0; length < lead.length || line.getCell(col)?.getWidth() === 0; col++) {
    const cell = line.getCell(col);
    length += cell?.getWidth() === 0 ? 0 : cell?.getChars().length || 1;
  }
  return { row, col, line, lead, emphasis: emphasisOf(line.getCell(col)) };
}

/** The label ends where the emphasis changes, since a hint may follow it. */
function labelEnd({ line, col, emphasis }: Item): number {
  let end = col;
  for (let cell = line.getCell(end); cell; cell = line.getCell(++end)) {
    if (cell.getChars().trim() && emphasisOf(cell) !== emphasis) break;
  }
  return end;
}

function isWhollyEmphasised(item: Item): boolean {
  const { line, col } = item;
  const rest = line.translateToString(true, col).slice(labelOf(item).length);
  return AFTER_LABEL.test(rest) || emphasisOf(line.getCell(labelEnd(item))) === 0;
}

function labelOf(item: Item): string {
  const { line, col } = item;
  return (
    line
      .translateToString(true, col, labelEnd(item))
      .split(/ {2}|[│┃]/)[0]
      ?.trimEnd() ?? ""
  );
}

function emphasisOf(cell: IBufferCell | undefined): number {
  if (!cell || isFaint(cell)) return 0;
  const isWhite = cell.isFgDefault() || (cell.isFgPalette() && cell.getFgColor() === 7);
  return isWhite && !cell.isBold() && !cell.isUnderline() ? 1 : 2;
}

/** Dimmed, or in a grey that is clearly darker than ordinary text. */
function isFaint(cell: IBufferCell): boolean {
  const colour = cell.getFgColor();
  if (cell.isDim()) return true;
  if (cell.isFgPalette()) return [8, 59, 102].includes(colour) || (colour >= 232 && colour <= 248);
  const channels = [colour >> 16, (colour >> 8) & 0xff, colour & 0xff];
  return cell.isFgRGB() && Math.max(...channels) < 180 && Math.max(...channels) - Math.min(...channels) < 40;
}
