// A screen as a step prints it. Much of a typical screen is padding, which costs a model as much as words do. So the
// padding goes, while every word, every row's order and the indentation of text stay. `screen` has the exact rows.

const BOX = "\u2500-\u257f";
const STARTS_WITH_BORDER = new RegExp(`^ *[${BOX}]`);
/** A row that only fills space: an editor's `~`, or the empty inside of a box. */
const FILLER = new RegExp(`^[ ~${BOX}]+$`);
const LONG_RULE = /([─━═])\1{7,}/g;
const SPACE_BEFORE_BORDER = new RegExp(` {2,}(?=[${BOX}]$)`);
/** Wider than the gap between a table's columns, and at the start of a row deeper than any indentation. */
const WIDE_GAP = /(?<=\S) {32,}|^ {64,}/g;
const MIN_REPEATS = 3;

export function compactScreen(screen: string): string {
  const rows = screen.split("\n").map((row) => row.trimEnd());
  const shown = rows.filter((row) => row !== "");
  // A dialog is centred, and its margin carries no information.
  const isDialog = shown.length > 0 && shown.every((row) => STARTS_WITH_BORDER.test(row));
  const margin = isDialog ? Math.min(...shown.map((row) => row.search(/\S/))) : 0;
  const used = rows.slice(isDialog ? rows.indexOf(shown[0] ?? "") : 0, rows.findLastIndex(Boolean) + 1);
  const short = used.map((row) =>
    row.slice(margin).replace(LONG_RULE, "$1$1$1").replace(SPACE_BEFORE_BORDER, " ").replace(WIDE_GAP, "    "),
  );
  return countFillers(short).join("\n");
}

function countFillers(rows: readonly string[]): string[] {
  const runs: { row: string; count: number }[] = [];
  for (const row of rows) {
    const last = runs.at(-1);
    if (last?.row === row && FILLER.test(row)) last.count++;
    else runs.push({ row, count: 1 });
  }
  return runs.flatMap(({ row, count }) => {
    const counted = `${row} [${count} rows]`;
    return count >= MIN_REPEATS && counted.length < count * (row.length + 1) ? counted : Array(count).fill(row);
  });
}
