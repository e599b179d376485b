import type { OpenLine } from "../../pty/reader/output-reader.ts";
import { withoutRightPrompt } from "../../pty/screen/right-prompt.ts";
import type { Typed } from "../../state/command.ts";
import {
  afterKernelEdits,
  afterRedraw,
  answerIn,
  type Field,
  isDrawnInto,
  isHead,
  isInPaste,
  isLeftOfTyped,
  isOneEntry,
  matchField,
  matchRow,
  newsIn,
  outputAfter,
  type Sighting,
} from "./field.ts";
import { type Prompt, squeeze } from "./prompt.ts";

/** Output that comes while an entry is typed can push its field down by this many lines. */
const MAX_DRIFT = 20;
/** Output can slip in between the typing and the kernel's echo, by this many lines. */
const MAX_KERNEL_DRIFT = 2;
/** How many sightings of a field, and how many fields of one line, are kept besides the first. */
const MAX_RECENT = 3;
/** How far above a hidden cursor a program may draw its field. */
const NEARBY_LINES = 12;
/** How many echoed lines are kept, to know them again when they are recalled from the history. */
const MAX_HISTORY = 50;
/** The keys that the kernel does not echo as `Typed` gives them: those that erase, and the end of input. */
const KERNEL_EDIT = /^\^[?WUD]$/;
/** A prompt library's border, and the answer beside it. */
const BORDERED = /^\s*[│┃|](?:\s+(.*))?$/s;

/**
 * Takes prompts and the echo of input out of output. It knows where each field stood and what it held, and drops a line
 * only if that explains the line's text. In doubt it leaves text in: a stray echo is better than lost output.
 *
 * Lines must come in order, and each only once. So lines that may still change go through a clone.
 */
export class EchoFilter {
  /** The lines above the cursor's in the latest reported prompt that had any. */
  lastHead: string[] = [];
  /** The fields that no line has shown yet, oldest first. */
  #fields: Field[] = [];
  /** The latest lines that were a prompt and its echo. */
  #history: string[] = [];
  /** A field that has begun, and the rest of its entry. */
  #wrapping: { field: Field; left: string } | undefined;
  /** A menu whose question has just passed, and whether that question was still open. */
  #menu: { field: Field; isOpen: boolean } | undefined;

  get isEmpty(): boolean {
    return this.#fields.length === 0 && !this.#wrapping && !this.#menu;
  }

  clone(): EchoFilter {
    const copy = new EchoFilter();
    copy.lastHead = this.lastHead;
    copy.#fields = this.#fields;
    copy.#history = this.#history;
    copy.#wrapping = this.#wrapping;
    copy.#menu = this.#menu;
    return copy;
  }

  /** Notes that a reply reports `prompt` as waiting. Returns the text of the prompt alone, if it is a new one. */
  ask(prompt: Prompt): string | undefined {
    this.#endPaste(prompt.line);
    this.#noteRecalledRows(prompt);
    const known = this.#fieldAt(prompt);
    if (!known && prompt.isOutput) return undefined;
    if (!known && prompt.head.length > 0) this.lastHead = prompt.head;
    const field = sighted(known ?? this.#createField(prompt), prompt);
    const items = prompt.isMenu ? prompt.below : [];
    this.#put({ ...field, items, isAsked: true, endsInControl: false, isEdited: false, mayHaveErased: false }, known);
    return known ? undefined : field.prompt.slice(prompt.head.length > 0 ? 0 : prompt.lead.length);
  }

  /** Notes input, which is typed while the screen shows `prompt`. */
  type({ text, byKernel, answersPrompt, pasted }: Typed, prompt: Prompt): void {
    this.#fields = this.#fields.map((field) => afterRedraw(field, prompt.line, prompt.text));
    // If a paste goes on in the same entry, its new row shows a continuation prompt.
    const last = this.#fields.at(-1);
    const isSameTurn = prompt.editorTurn !== undefined && prompt.editorTurn === last?.editorTurn;
    const goesOn = pasted && isSameTurn && last?.pasteEnd === Number.POSITIVE_INFINITY && prompt.line > last.line;
    this.#endPaste(prompt.line);
    this.#noteRecalledRows(prompt);
    const known = this.#fieldAt(prompt);
    const isAsked = answersPrompt || goesOn || prompt.isMenu || this.#carriedOver(prompt) !== undefined;
    // What a program has printed while it was not waiting is output.
    const unasked = { ...prompt, head: [], lead: prompt.text, before: prompt.text, after: "" };
    // So are the lines above the cursor's, unless a reply has given the same lines as a part of a prompt.
    const isHeadTold = prompt.head.every((line, index) => line === this.lastHead[index]);
    const start = !isAsked ? unasked : isHeadTold ? prompt : { ...prompt, head: [], lead: "" };
    let field = known ?? sighted({ ...this.#createField(start), isAsked }, start);
    // Text that a key has only added to the line may be output. A line that it has changed is an editor's.
    const hasChanged = field.endsInControl || !prompt.text.startsWith(field.sightings[0]?.text.trimEnd() ?? "");
    if (known && (answersPrompt || (known.isAsked && hasChanged))) field = sighted(field, prompt);
    const followsUnseenKey = field.endsInControl && !answersPrompt && prompt.text === field.textAtKey;
    const sightings = field.sightings.map((one) => ({ ...one, typed: one.typed + text }));
    this.#put(
      {
        ...field,
        sightings: byKernel && KERNEL_EDIT.test(text) ? afterKernelEdits(sightings) : sightings,
        byKernel,
        textAtKey: prompt.text,
        mayHaveErased: field.mayHaveErased || (field.endsInControl && !answersPrompt),
        pasted: field.pasted + (pasted ? squeeze(text) : ""),
        pasteEnd: pasted && text !== "" ? Number.POSITIVE_INFINITY : field.pasteEnd,
        endsInControl: text === "",
        isEdited: field.isEdited || (field.isAsked && followsUnseenKey && !byKernel && field.prompt.trim() !== ""),
      },
      known,
    );
  }

  /** The output on a line that shows a field, with its line end if it has one. Undefined for any other line. */
  filter(line: OpenLine): string | undefined {
    this.#fields = this.#fields.map((field) => afterRedraw(field, line.number, line.text));
    const output = this.#continue(line) ?? this.#begin(line);
    this.#fields = this.#fields.filter((field) => line.number < field.line + MAX_DRIFT);
    return output;
  }

  /** Takes the later rows of an entry or a menu. */
  #continue(line: OpenLine): string | undefined {
    const { text, number } = line;
    const [wrapping, menu] = [this.#wrapping, this.#menu];
    this.#wrapping = this.#menu = undefined;
    if (menu?.isOpen && menu.field.items[number - menu.field.line - 1] === text) {
      this.#menu = menu;
      return "";
    }
    if (menu && number === menu.field.line + 1 && BORDERED.test(text))
      return newsIn(menu.field, BORDERED.exec(text)?.[1] ?? "");
    if (!wrapping) return undefined;
    const { field } = wrapping;
    const left = matchRow(field, text, wrapping.left) ?? (isInPaste(field, line) ? wrapping.left : undefined);
    if (left === undefined) return undefined;
    // An editor may leave empty rows after a paste, down to `pasteEnd`. But a shell may replace a prompt of several lines
    // with a shorter one at the Enter. The entry then moves up, and those rows hold output.
    const mayPad = field.head.length === 0 && Number.isFinite(field.pasteEnd) && number < field.pasteEnd;
    const isLast = left === "" ? !mayPad : number === field.pasteEnd && left === wrapping.left;
    if (!isLast) this.#wrapping = { field, left };
    this.#fields = this.#fields.filter((other) => other.line !== number);
    return "";
  }

  #begin(line: OpenLine): string | undefined {
    const fields = this.#fields.toReversed();
    const leadOf = (field: Field): string =>
      line.number === topOf(field) && line.text.startsWith(field.lead) ? field.output : "";
    const shown = fields.find((field) => this.#takes(field, line));
    if (shown) return leadOf(shown);
    for (const field of fields.filter((one) => one.line === line.number)) {
      const answer = answerIn(field, line.text);
      const after = answer === undefined ? outputAfter(field, line.text, line.ended) : newsIn(field, answer);
      if (after === undefined) continue;
      if (answer === "" && field.isMenu) this.#menu = { field, isOpen: false };
      // Once an echo has come, the same text is output.
      if (answer !== undefined || !field.byKernel || !awaitsEcho(field, line.text)) this.#drop(field);
      return leadOf(field) + after;
    }
    return undefined;
  }

  /** Whether the line shows nothing but a part of `field`. */
  #takes(field: Field, line: OpenLine): boolean {
    const { text, number } = line;
    const offset = number - field.line;
    if (isDrawnInto(field, line)) return true;
    if (number < topOf(field)) return false;
    if (offset < 0 && isHead(field, text, offset)) return true;
    if (field.isMenu) {
      if (offset !== 0 || text !== field.sightings[0]?.text) return false;
      this.#menu = { field, isOpen: true };
      return true;
    }
    const left = offset > 0 ? matchMoved(field, line) : (matchField(field, line) ?? this.#matchEdited(field, line));
    if (left === undefined) return false;
    if (left !== "") this.#wrapping = { field, left };
    else if (!field.byKernel) this.#history = [...this.#history.slice(1 - MAX_HISTORY), text];
    this.#drop(field);
    return true;
  }

  /** Matches an entry that was not typed letter by letter: the end of a paste, or the result of a search in the history. */
  #matchEdited(field: Field, line: OpenLine): string | undefined {
    const { text } = line;
    if (field.pasteEnd > field.line && isInPaste(field, line)) return field.pasted;
    if (!text.startsWith(field.prompt)) return undefined;
    const entry = squeeze(text.slice(field.prompt.length));
    const wasFound = (other: Field): boolean =>
      other !== field && other.line === field.line && squeeze(other.sightings[0]?.text ?? "").endsWith(entry);
    if (field.prompt.trim() !== "" && this.#fields.some(wasFound)) return "";
    if (field.byKernel || !field.isAsked) return undefined;
    // Only a line editor puts text of its own into an entry. What follows the echo of a Ctrl+C is output even there.
    const isEditors = field.editorTurn === undefined ? this.#history.includes(text) : !entry.includes("^C");
    return (field.isEdited && isEditors) || (field.mayHaveErased && isLeftOfTyped(field, entry)) ? "" : undefined;
  }

  /** Notes that the latest paste has been drawn, and has left the cursor on `line`. */
  #endPaste(line: number): void {
    const ended = (field: Field): Field => (Number.isFinite(field.pasteEnd) ? field : { ...field, pasteEnd: line });
    this.#fields = this.#fields.map(ended);
    this.#wrapping &&= { ...this.#wrapping, field: ended(this.#wrapping.field) };
  }

  /** If a key has brought up an entry of several lines, as from the history, notes the lines above the cursor's. */
  #noteRecalledRows({ above, below, text, line, editorTurn }: Prompt): void {
    const field = this.#fields.at(-1);
    if (!field?.endsInControl || field.prompt.trim() === "") return;
    const rows = above.filter(({ number }) => number >= field.line);
    const [first] = rows;
    if (!first) return;
    const texts = rows.map((row) => withoutRightPrompt(row.text, field.prompt.length, field.cols));
    // A search has a field of its own just below, and the entry shows what it has found so far.
    const isSearch = line === field.line + 1 && below.length > 0 && editorTurn !== undefined;
    const isEdited = isSearch && editorTurn === field.editorTurn && first.text.startsWith(field.prompt);
    if (isEdited) this.#put({ ...field, isEdited }, field);
    else if (matchField(field, first) === undefined && isOneEntry(field, [...texts, text], editorTurn)) {
      const before = texts.join("");
      this.#put(
        { ...sighted(field, { before, after: "", text: before }), pasted: squeeze(before), pasteEnd: line - 1 },
        field,
      );
    }
  }

  /** The field that `prompt` is a later state of. */
  #fieldAt({ line, lead, before, text, isMenu }: Prompt): Field | undefined {
    return this.#fields.findLast((field) => {
      if (field.line !== line || (lead !== "" && lead !== field.lead)) return false;
      if (isMenu && field.isMenu) return answerIn(field, text) !== undefined;
      return before.startsWith(field.prompt) || text.startsWith(field.prompt);
    });
  }

  /** The prompt's own text, if it is the latest field drawn anew: on another line, or without its placeholder. */
  #carriedOver({ line, before }: Prompt): string | undefined {
    const last = this.#fields.at(-1);
    if (!last?.isAsked || last.prompt.trim() === "") return undefined;
    if (before.startsWith(last.prompt)) return last.prompt;
    const typed = last.sightings[0]?.typed ?? "";
    const own = before.slice(0, before.length - typed.length);
    return last.line === line && typed !== "" && before.endsWith(typed) && last.prompt.startsWith(own)
      ? own
      : undefined;
  }

  #createField(prompt: Prompt): Field {
    const { line, head, lead, before, text, isMenu, editorTurn, cols } = prompt;
    // The lead may be an earlier field, whose Enter has had no echo.
    const earlier = this.#fields.findLast((field) => field.isAsked && field.line === topOf(prompt));
    const output = (earlier && outputAfter(earlier, lead, false)) ?? lead;
    const nearby = prompt.isCursorHidden
      ? [...prompt.above.slice(-NEARBY_LINES), { number: line, text, ended: false }]
      : [];
    const keys = {
      byKernel: false,
      pasted: "",
      pasteEnd: 0,
      endsInControl: false,
      isEdited: false,
      mayHaveErased: false,
      textAtKey: "",
    };
    const place = { line, head, lead, output, nearby, isMenu, editorTurn, cols };
    return { ...place, prompt: this.#carriedOver(prompt) ?? before, isAsked: true, sightings: [], items: [], ...keys };
  }

  /** Adds `field` in place of `old`. */
  #put(field: Field, old: Field | undefined): void {
    const others = this.#fields.filter((other) => other !== old);
    const outdated = others.filter(({ line }) => line === field.line).slice(1, -MAX_RECENT);
    this.#fields = [...others.filter((other) => !outdated.includes(other)), field];
  }

  #drop(field: Field): void {
    this.#fields = this.#fields.filter((other) => other !== field);
  }
}

function awaitsEcho({ sightings }: Field, text: string): boolean {
  return !sightings.some(({ before, typed }) => typed !== "" && text.startsWith(before + typed));
}

function topOf({ line, head }: Field | Prompt): number {
  return line - head.length;
}

function sighted(field: Field, { before, after, text }: Pick<Prompt, "before" | "after" | "text">): Field {
  const left = text.trimEnd();
  // Text that has been erased does not come back. If the line shows it again, it is the start of some output.
  const isErased = (old: Sighting): boolean => old.before.trimEnd() !== left && old.before.startsWith(left);
  const kept = field.sightings.filter((old) => old === field.sightings.at(-1) || !isErased(old));
  const sightings = [{ before, after, text, typed: "" }, ...kept];
  return { ...field, sightings: sightings.toSpliced(MAX_RECENT, Math.max(0, sightings.length - MAX_RECENT - 1)) };
}

/** Matches a field that output has pushed down. Only its exact text counts there. */
function matchMoved(field: Field, line: OpenLine): "" | undefined {
  const shown = squeeze(line.text);
  const isKernels = field.byKernel && line.number <= field.line + MAX_KERNEL_DRIFT;
  if (isKernels && field.sightings.some(({ typed }) => typed !== "" && squeeze(typed) === shown)) return "";
  const hasPrompt = field.isAsked && field.prompt.trim() !== "";
  return hasPrompt && matchField(field, line, { exactly: true }) === "" ? "" : undefined;
}
