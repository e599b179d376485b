// A field is a prompt together with what is entered at it. These functions say whether a line of output shows a field.
// They compare text without its whitespace.
import { advance } from "../../pty/reader/cells.ts";
import type { OpenLine } from "../../pty/reader/output-reader.ts";
import { withoutRightPrompt } from "../../pty/screen/right-prompt.ts";
import { MAX_PROMPT_LENGTH, type Prompt, squeeze } from "./prompt.ts";

/** No continuation prompt, or prompt that is drawn anew, is longer. */
const MAX_MARGIN = 80;
/** What may follow an entry on its line: the echo of a control key, a sign for a wrapped row, or a hidden answer's mask. */
const TRAILER = /^(?:\^[@-_]|[\\↩⏎]|[*•●▪]+)?$/;
/** What line editors put around the rows of a paste: a continuation prompt such as `...`, and a wrapping backslash. */
const ROW_DECORATION = /^\W{1,12}|\\$/g;
/** The short prompt that some shells leave in place of the full one. An arrow such as `=>` introduces a result. */
const TRANSIENT_PROMPT = /^(?:[^\p{L}\p{N}]|.*[^=-][❯➜λ$#%>])$/u;
/** With no entry beside it, a lone sign may be a line of output. These are only ever prompts. */
const BARE_PROMPT = /^[❯➜λ]$/;
/** A prompt library's sign, and the question up to its hint, its default or its answer. */
const QUESTION = /^\s*([^\p{L}\p{N}\s]\s+)?(\p{L}.*?)(?:(?<=[?:？：])(?=\s|$)|(?=\s+[[(›‣»…·])|\s*$)/u;
const HINT = /^\s*(?:\([^)]*\)|\[[^\]]*\]|([›‣»…·:])(?=\s|$))/;

/** The field as it was seen at one moment, and the text that has been typed since. */
export interface Sighting extends Pick<Prompt, "before" | "after" | "text"> {
  typed: string;
}

export interface Field extends Pick<Prompt, "line" | "head" | "lead" | "isMenu" | "editorTurn" | "cols"> {
  /** The part of `lead` that is output. */
  output: string;
  /** Whether the program was waiting. Otherwise the input was typed ahead, and `prompt` is only its latest output. */
  isAsked: boolean;
  /** If the cursor is hidden, the lines on which the program may draw the entry. */
  nearby: OpenLine[];
  /** What stood before the cursor when nothing had been entered. */
  prompt: string;
  /** The latest comes first. An echo may lag, so any of them may be the one that the line goes on from. */
  sightings: Sighting[];
  /** The items of a menu, if a reply has shown them. */
  items: string[];
  byKernel: boolean;
  /** The text of the pastes. */
  pasted: string;
  /** The cursor's line once a paste has been drawn. Infinite until then. */
  pasteEnd: number;
  /** Whether the last key was one that edits or submits, and has no echo of its own. */
  endsInControl: boolean;
  /** Whether such a key has come between others since the last reply. */
  mayHaveErased: boolean;
  /** The line as it stood when the last key was typed. */
  textAtKey: string;
  /** Whether such a key had shown no effect when the next was typed. In a line editor, the entry may then be any text. */
  isEdited: boolean;
}

/**
 * If `text` shows the field, returns the part of the entry that is left for the following rows. Otherwise undefined.
 * The prompt may have been drawn anew in another form.
 */
export function matchField(field: Field, line: OpenLine, { exactly = false } = {}): string | undefined {
  const prompt = squeeze(field.prompt);
  const isFull = advance(0, line.text) >= field.cols - 2;
  const mayGoOn = isFull || !line.ended || field.pasted !== "";
  for (const shown of readings(field, line.text)) {
    const isSame = shown.startsWith(prompt);
    const margins = isSame ? [prompt.length] : exactly || !field.isAsked ? [] : marginsOf(shown, prompt, true);
    for (const sighting of field.sightings) {
      const [entry, after] = [entryOf(field, sighting), squeeze(sighting.after)];
      if (!isSame && entry === "" && line.number >= field.line && !BARE_PROMPT.test(shown)) continue;
      for (const margin of margins) {
        const rest = shown.slice(margin);
        const left = matchEntry(rest, entry, after);
        if (left === "" || (left && mayGoOn && (rest !== "" || (isSame && !line.ended)))) return left;
        // Some editors scroll a long entry sideways, with a sign at the edge.
        if (isFull && isSame && entry.includes(rest.replace(ROW_DECORATION, "") || "\n")) return "";
      }
    }
  }
  return undefined;
}

/** The field as it is once its line reads `text`. An editor that redraws the line wipes out the output before its prompt. */
export function afterRedraw(field: Field, number: number, text: string): Field {
  const { lead, head, line, prompt, sightings } = field;
  const strip = (old: string): string => (old.startsWith(lead) ? old.slice(lead.length) : old);
  if (number !== line || head.length > 0 || text.startsWith(lead) || !text.startsWith(strip(prompt))) return field;
  const stripped = sightings.map((one) => ({ ...one, before: strip(one.before), text: strip(one.text) }));
  return { ...field, lead: "", output: "", prompt: strip(prompt), sightings: stripped };
}

/** The first sighting, with and without its erasing keys carried out. The kernel does that only in line mode. */
export function afterKernelEdits(sightings: Sighting[]): Sighting[] {
  const first = sightings.at(-1) as Sighting;
  const entry: string[] = [];
  const isWord = (key: string): boolean => /^[\p{L}\p{N}_]$/u.test(key);
  for (const key of first.typed.match(/\^[?-_]|./gsu) ?? []) {
    if (key === "^?") entry.pop();
    else if (key === "^U") entry.length = 0;
    else if (key === "^W") {
      entry.length = entry.findLastIndex(isWord) + 1;
      entry.length = entry.findLastIndex((one) => !isWord(one)) + 1;
    } else if (key !== "^D") entry.push(key);
  }
  return [{ ...first, typed: entry.join("") }, first];
}

/** Whether erasing some of what was typed leaves `entry`. */
export function isLeftOfTyped(field: Field, entry: string): boolean {
  return field.sightings.some((sighting) => {
    let found = 0;
    for (const character of entryOf(field, sighting)) if (entry.startsWith(character, found)) found += character.length;
    return found === entry.length;
  });
}

/** Whether a program that hides the cursor has put the typed text into one of the lines that it had drawn. */
export function isDrawnInto({ nearby, sightings }: Field, { number, text }: OpenLine): boolean {
  const old = squeeze(nearby.find((line) => line.number === number)?.text ?? "");
  const shown = squeeze(text);
  return sightings.some((sighting) => {
    const typed = squeeze(sighting.typed);
    if (old === "" || typed === "" || old === shown) return false;
    // Only a cursor and a border may follow the typed text.
    const tail = Math.max(0, shown.length - typed.length - 2);
    const found = shown.slice(tail).lastIndexOf(typed);
    const start = found < 0 ? -1 : tail + found;
    const rest = shown.slice(start + typed.length).replace(/^[█_]/, "");
    return start > 0 && old.startsWith(shown.slice(0, start)) && old.endsWith(rest) && rest.length <= 1;
  });
}

/** Like `matchField`, for a later row of an entry of which `left` is still to come. */
export function matchRow(field: Field, text: string, left: string): string | undefined {
  const rests = withAndWithoutTabs(text).flatMap((shown) => {
    const margins = [0, ...marginsOf(shown, squeeze(field.prompt), false)];
    return margins.map((margin) => matchEntry(shown.slice(margin), left, ""));
  });
  return rests.find((rest) => rest !== undefined && rest !== left);
}

/** Whether a line is some row of a paste. An editor shows only the end of an entry that is taller than the screen. */
export function isInPaste({ line, prompt, pasted, pasteEnd }: Field, { number, text }: OpenLine): boolean {
  const row = number === line && text.startsWith(prompt) ? text.slice(prompt.length) : text;
  const isPasted = (shown: string): boolean => pasted.includes(shown.replace(ROW_DECORATION, ""));
  return number >= line && number <= pasteEnd && withAndWithoutTabs(row).some(isPasted);
}

/** Whether `lines` are one entry at the field's prompt. The last is the cursor's line in the editor's turn `turn`. */
export function isOneEntry({ prompt, editorTurn }: Field, lines: string[], turn: number | undefined): boolean {
  const [first = "", ...rows] = lines;
  const letters = lettersOf(prompt);
  const marginOf = (line: string): string => lettersOf(line.slice(0, prompt.length));
  const isLikePrompt = (line: string): boolean => letters !== "" && marginOf(line) === letters;
  if (!(first.startsWith(prompt) || isLikePrompt(first)) || rows.some((row) => row.startsWith(prompt))) return false;
  if (turn !== undefined && turn === editorTurn) return true;
  // Otherwise only continuation prompts of the same width tell that the editor is still at the same entry.
  const hasMargins = rows.every((row) => marginOf(row) === "" || isLikePrompt(row));
  return hasMargins && rows.at(-1)?.slice(prompt.length).trim() !== "";
}

/** If `text` is the field's question as a prompt library draws it once it is answered, returns the answer. */
export function answerIn({ prompt, sightings, isAsked }: Field, text: string): string | undefined {
  // The time for finding the question and its hints grows with the square of their length.
  if (sightings.some((one) => one.text.length > MAX_PROMPT_LENGTH) || prompt.length > MAX_PROMPT_LENGTH)
    return undefined;
  const [, sign, question] = (isAsked && QUESTION.exec(prompt)) || [];
  const start = question ? text.indexOf(question) : -1;
  if (!question || start < 0 || !/^\s*(?:[^\p{L}\p{N}\s]\s+)?$/u.test(text.slice(0, start))) return undefined;
  const isQuestion = /[?:？：]$/.test(question) ? sign !== undefined || start > 0 : /^[?◆]/.test(sign ?? "");
  if (!isQuestion) return undefined;
  let answer = text.slice(start + question.length);
  // An answer may be in brackets too, so only brackets that the question had are a hint.
  const isHint = ([hint, separator]: RegExpExecArray): boolean =>
    separator !== undefined || sightings.some((one) => one.text.includes(hint));
  for (let hint = HINT.exec(answer); hint && isHint(hint); hint = HINT.exec(answer))
    answer = answer.slice(hint[0].length);
  return answer.trim();
}

/** The output in a prompt library's `answer`. That is nothing if the answer was typed, and all of it if it was picked. */
export function newsIn(field: Field, answer: string): string {
  const shown = squeeze(answer);
  const isTyped = (sighting: Sighting): boolean => {
    const entry = entryOf(field, sighting);
    // In a menu, the keys that have erased a part of the entry leave no trace.
    const isSame = shown === entry || (field.isMenu && entry.length > 1 && shown.endsWith(entry));
    return entry !== "" && (isSame || /^(?:yes|no|true|false)$/i.test(shown));
  };
  return TRAILER.test(shown) || field.sightings.some(isTyped) ? "" : `${answer}\n`;
}

/** The output that follows the field on its line, as after a key that has no echo. Undefined if the line is another. */
export function outputAfter({ sightings, byKernel, isAsked }: Field, text: string, ended: boolean): string | undefined {
  const starts = sightings.flatMap(({ before, after, typed }) => [
    before + after,
    before + (byKernel ? typed : ""),
    before,
  ]);
  const [start] = starts.filter((one) => one !== "" && text.startsWith(one)).sort((a, b) => b.length - a.length);
  if (start === undefined) return undefined;
  return isAsked && text === start ? "" : text.slice(start.length) + (ended ? "\n" : "");
}

/** Whether `text` is the line of the prompt's head that stands `offset` lines from the field. */
export function isHead({ head, cols }: Field, text: string, offset: number): boolean {
  // A clock or a counter in the prompt may have gone on.
  const form = (line: string): string => squeeze(withoutRightPrompt(line, 0, cols)).replace(/\d+/g, "0");
  return form(text) === form(head.at(offset) ?? "");
}

function entryOf({ prompt }: Field, { before, typed }: Sighting): string {
  return squeeze(before.slice(prompt.length) + typed);
}

/** `text` as it is, and without its right-hand prompt. */
function readings({ prompt, cols }: Field, text: string): string[] {
  return [...new Set([text, withoutRightPrompt(text, prompt.trimEnd().length, cols)])].flatMap(withAndWithoutTabs);
}

/** `text` without whitespace. Some editors draw a tab as `^I`, so it is also given without those. */
function withAndWithoutTabs(text: string): string[] {
  const shown = squeeze(text);
  return shown.includes("^I") ? [shown, shown.replaceAll("^I", "")] : [shown];
}

/** Compares `shown` with `entry` and what stood `after` the cursor, which may be a suggestion that has gone. */
function matchEntry(shown: string, entry: string, after: string): string | undefined {
  if (!shown.startsWith(entry)) {
    const row = entry.startsWith(shown) ? shown : shown.replace(/[\\↩⏎]$/, "");
    return entry.startsWith(row) ? entry.slice(row.length) : undefined;
  }
  const rest = shown.slice(entry.length);
  return TRAILER.test(rest) || after.startsWith(rest.replace(/\^[@-_]$/, "")) ? "" : undefined;
}

/** The lengths of those beginnings of `shown` that could be another form of `prompt`, or a continuation prompt. */
function marginsOf(shown: string, prompt: string, isFirstRow: boolean): number[] {
  const letters = lettersOf(prompt);
  const lengths = Array.from({ length: Math.min(shown.length, MAX_MARGIN) }, (_, index) => index + 1);
  return lengths.filter((length) => {
    const margin = shown.slice(0, length);
    if (letters !== "" && lettersOf(margin) === letters) return !/[\p{L}\p{N}]$/u.test(margin);
    return isFirstRow ? TRANSIENT_PROMPT.test(margin) : /^[^\p{L}\p{N}]{1,12}$/u.test(margin);
  });
}

function lettersOf(text: string): string {
  return text.replace(/\P{L}+/gu, "");
}
