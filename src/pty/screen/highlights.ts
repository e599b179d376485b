import type { Terminal as Emulator, IBufferCell, IBufferLine } from "@xterm/headless";
import type { Highlight } from "../../protocol/terminal.ts";

const DEFAULT_GROUND = "default";

/** Neighbouring cells of a row that share a background. */
interface Run extends Highlight {
  ground: string;
  cells: number;
}

/** The spans of text whose background is not that of the screen or of a dialog on it. */
export function findHighlights(emulator: Emulator, isCursorHidden: boolean): Highlight[] {
  const runs = findRuns(emulator);
  const surfaces = findSurfaces(runs, emulator.rows * emulator.cols);
  // A dialog may mark its selection with the colour of the screen behind it.
  const isIsland = ({ row, col, cells, ground }: Run): boolean => {
    const around = [
      groundAt(emulator, row - 1, col),
      groundAt(emulator, row + 1, col),
      groundAt(emulator, row, col - 1),
    ];
    return (
      ground !== DEFAULT_GROUND &&
      col + cells < emulator.cols &&
      around.every((other) => other !== undefined && other !== ground)
    );
  };
  const { type, cursorX, cursorY } = emulator.buffer.active;
  const atCursor = runs.filter(
    ({ row, col, cells }) => row === cursorY && col <= cursorX + 1 && cursorX <= col + cells,
  );
  // An editor or a pager shows the cursor, and what is selected there reaches the cursor.
  const isSyntax = (run: Run): boolean =>
    type === "alternate" &&
    !isCursorHidden &&
    !atCursor.some(({ ground }) => ground === run.ground) &&
    isWordInText(emulator, run, surfaces);
  return runs
    .filter((run) => run.text.trim() !== "" && (!surfaces.has(run.ground) || isIsland(run)) && !isSyntax(run))
    .map(({ row, col, text }) => ({ row, col: col + text.length - text.trimStart().length, text: text.trim() }));
}

/** The text of `line`, with «» around each of its highlights. */
export function markRow(line: IBufferLine, highlights: readonly Highlight[]): string {
  let text = line.translateToString(true);
  for (const highlight of highlights.toReversed()) {
    const start = line.translateToString(false, 0, highlight.col).length;
    text = `${text.slice(0, start)}«${highlight.text}»${text.slice(start + highlight.text.length)}`;
  }
  return text;
}

/** Whether a run is a coloured piece of running text, such as a marked word in a comment, and not an item or a button. */
function isWordInText(
  emulator: Emulator,
  { row, col, cells, text, ground }: Run,
  surfaces: ReadonlySet<string>,
): boolean {
  const { active } = emulator.buffer;
  const line = active.getLine(active.baseY + row);
  const page = groundAt(emulator, row, emulator.cols - 1) ?? "";
  const around = [groundAt(emulator, row, col - 1) ?? page, groundAt(emulator, row, col + cells)];
  if (!line || !surfaces.has(page) || around.some((other) => other !== page)) return false;
  if (ground === "inverse" || text !== text.trim() || /^[<[].*[>\]]$/.test(text)) return false;
  const [before, after] = [line.translateToString(false, 0, col), line.translateToString(true, col + cells)];
  // A number, a pointer or a box may stand before an item, and a border after it.
  const isItem = /^[^\p{L}#/"]*$/u.test(before) && !/^ ?[^\s│┃|]/.test(after);
  return !isItem && (/\S ?$/.test(before) || /^ ?\S/.test(after));
}

function findRuns(emulator: Emulator): Run[] {
  const buffer = emulator.buffer.active;
  const cell = buffer.getNullCell();
  const runs: Run[] = [];
  for (let row = 0; row < emulator.rows; row++) {
    const line = buffer.getLine(buffer.baseY + row);
    let run: Run | undefined;
    for (let col = 0; col < emulator.cols && line?.getCell(col, cell); col++) {
      if (cell.getWidth() === 0) continue;
      const ground = groundOf(cell);
      if (run?.ground !== ground) {
        run = { row, col, text: "", ground, cells: 0 };
        runs.push(run);
      }
      run.text += cell.getChars() || " ";
      run.cells++;
    }
  }
  return runs;
}

function groundAt({ buffer: { active }, rows }: Emulator, row: number, col: number): string | undefined {
  const cell = row >= 0 && row < rows ? active.getLine(active.baseY + row)?.getCell(col) : undefined;
  return cell && groundOf(cell);
}

function groundOf(cell: IBufferCell): string {
  if (cell.isInverse()) return cell.isFgDefault() ? "inverse" : `${cell.isFgRGB()}:${cell.getFgColor()}`;
  return cell.isBgDefault() ? DEFAULT_GROUND : `${cell.isBgRGB()}:${cell.getBgColor()}`;
}

/**
 * The backgrounds that are surfaces rather than highlights. A surface covers much of the screen, or has most of the
 * text on it over several rows, as in a dialog. The default background needs to cover far less.
 */
function findSurfaces(runs: readonly Run[], area: number): Set<string> {
  const usage = new Map<string, { cells: number; letters: number; rows: Set<number> }>();
  let allLetters = 0;
  for (const run of runs) {
    const use = usage.get(run.ground) ?? { cells: 0, letters: 0, rows: new Set<number>() };
    const letters = run.text.replaceAll(" ", "").length;
    use.cells += run.cells;
    use.letters += letters;
    use.rows.add(run.row);
    usage.set(run.ground, use);
    allLetters += letters;
  }
  const surfaces = [...usage].filter(
    ([ground, { cells, letters, rows }]) =>
      cells > area / (ground === DEFAULT_GROUND ? 10 : 3) || (letters > allLetters / 2 && rows.size >= 4),
  );
  return new Set(surfaces.map(([ground]) => ground));
}
