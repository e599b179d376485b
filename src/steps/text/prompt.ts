import type { Listing, OpenLine, OutputReader } from "../../pty/reader/output-reader.ts";
import { withoutRightPrompt } from "../../pty/screen/right-prompt.ts";
import { findQuestion } from "../verdict/cues.ts";

/** A longer line is output that happens to lack its line end. */
export const MAX_PROMPT_LENGTH = 1000;
/** How many lines of a prompt may stand above the cursor's. */
const MAX_HEAD_LINES = 3;

/** The place at which a program takes input, as it stands at one moment. */
export interface Prompt {
  /** The number of the cursor's line, or of a menu's question. */
  line: number;
  /** The prompt's earlier lines, if it has several. */
  head: string[];
  /** The start of the prompt's first line, where output without a line end has come before the prompt. */
  lead: string;
  /** The line up to the cursor, and from the cursor on. A right-hand prompt is in neither. */
  before: string;
  after: string;
  /** The whole line. */
  text: string;
  /** The lines above, for an entry of several lines. */
  above: OpenLine[];
  /** The lines below, down to the last that has text: a toolbar, completions, or a menu's items. */
  below: string[];
  /** Whether the line is the question of a menu, whose cursor is hidden and may be anywhere. */
  isMenu: boolean;
  isCursorHidden: boolean;
  /** See `OutputReader.editorTurn`. */
  editorTurn: number | undefined;
  /** Whether the line is too long for a prompt. */
  isOutput: boolean;
  cols: number;
}

/** `last` is the previous prompt. */
export function findPrompt(reader: OutputReader, last: { text: string; head: string[] }): Prompt {
  const listing = reader.list();
  const { cols } = reader.size;
  const question = reader.isCursorHidden ? findMenuQuestion(listing, reader) : undefined;
  const { number, text } = question ?? listing.cursor;
  const above = listing.lines.filter((line) => line.number < number);
  const below = listing.lines.filter((line) => line.number > number).map((line) => line.text);
  below.length = below.findLastIndex((line) => line.trim() !== "") + 1;
  const before = question ? text : reader.beforeCursor;
  const start = question ? {} : (findOpening(reader, above, listing.cursor) ?? findRepeat(last, above, before));
  return {
    line: number,
    head: [],
    lead: "",
    ...start,
    before,
    after: withoutRightPrompt(text, before.length, cols).slice(before.length),
    text,
    above,
    below,
    isMenu: question !== undefined,
    isCursorHidden: reader.isCursorHidden,
    editorTurn: reader.editorTurn,
    isOutput: text.length > MAX_PROMPT_LENGTH,
    cols,
  };
}

/** The prompt as a reply gives it. */
export function promptText({ head, lead, before, after }: Prompt): string {
  const whole = [...head, (before + after).slice(-MAX_PROMPT_LENGTH)].map((line) => line.trimEnd()).join("\n");
  // The lead is left out, unless only one character would remain: after `> `, the `shop` of `shop> ` may be no output.
  const own = whole.startsWith(lead) && whole.slice(lead.length).trim().length > 1 ? whole.slice(lead.length) : whole;
  return own.replace(/^\n+|\n+$/g, "");
}

type Start = Partial<Pick<Prompt, "head" | "lead">>;

/** The prompt's start, if a line editor has marked it and has drawn nothing but the prompt since. */
function findOpening(reader: OutputReader, above: OpenLine[], cursor: OpenLine): Start | undefined {
  const { opening } = reader;
  if (!opening || opening.text.trim() === "") return undefined;
  const lines = [...above.slice(-MAX_HEAD_LINES), cursor];
  const first = lines.findIndex(({ id }) => id === opening.id);
  if (first < 0 || !lines[first]?.text.startsWith(opening.earlier)) return undefined;
  const head = lines.slice(first, -1).map(({ text }) => text);
  const printed = (opening.earlier + opening.text).split("\n");
  const isAsPrinted = head.every((line, index) => squeeze(line) === squeeze(printed[index] ?? ""));
  return isAsPrinted ? { head, lead: opening.earlier } : undefined;
}

/** The prompt's start, as far as the previous prompt tells it. */
function findRepeat(last: { text: string; head: string[] }, above: OpenLine[], before: string): Start {
  const head = above.slice(above.length - last.head.length).map(({ text }) => text);
  if (head.length > 0 && head.join("\n") === last.head.join("\n")) return { head };
  if (last.text.trim() === "" || before.startsWith(last.text) || !before.endsWith(last.text)) return {};
  const lead = before.slice(0, -last.text.length);
  // `>> ` may follow `> `, and `Repeat password: ` may follow `password: `.
  return !/[\p{L}\p{N}]/u.test(lead) || /[:?]\s*$/.test(last.text) ? {} : { lead };
}

/** The line of a prompt library's open question. It must be on the screen, since the reply shows its items only there. */
function findMenuQuestion({ lines, cursor }: Listing, { size }: OutputReader): OpenLine | undefined {
  let rows = 0;
  const isOffScreen = ({ text }: OpenLine): boolean => {
    rows += Math.ceil(text.length / size.cols) || 1;
    return rows > size.rows;
  };
  const shown = lines.slice(lines.findLastIndex(isOffScreen) + 1);
  const question = findQuestion({
    lines: shown.map(({ text }) => text.trimEnd()),
    cursorLine: shown.findIndex(({ id }) => id === cursor.id),
    beforeCursor: "",
    isCursorHidden: true,
    isAlternate: false,
    takesPastes: false,
    highlighted: [],
    top: 0,
  });
  return question?.isSigned ? shown[question.line] : undefined;
}

/** Removes all whitespace, since line editors turn tabs into spaces, indent and pad. */
export function squeeze(text: string): string {
  return text.replace(/\s+/g, "");
}
