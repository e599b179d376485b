import type { Frame } from "../../pty/screen/frame.ts";

// Reads a screen as a person would: does it ask something? The kernel often says only that a program *would* take a
// key, which is as true of a test watcher or a spinner as of a prompt. These patterns tell them apart. They describe
// conventions that prompts share, never one program.

/**
 * From weak to strong:
 * - `hint`: something that may be a question, but that programs at work show too.
 * - `label`: text such as `Name: `, which a status line may resemble.
 * - `question`: a line editor's field, a question on the line above, a list of choices, or a request for a password.
 * - `prompt`: the cursor stands behind an unmistakable prompt, such as `>>> ` or `Sure? [y/N] `.
 * - `fullscreen`: something is drawn on the alternate screen.
 */
export const CUES = ["none", "hint", "label", "question", "prompt", "fullscreen"] as const;
export type Cue = (typeof CUES)[number];

/** A question mark near the end, a choice of letters, or a request for a key. */
const ASKS =
  /\?(?:\s(?!for |to ).{0,60})?$|[？؟].{0,60}$|[[(（](?:\p{L}{1,6}[/|])+\p{L}{1,6}[\])）]|\b(?:press|hit) (?:(?:a|any) key|\W?enter|\W?return)\b/iu;
/** Like `ASKS`, but at the end of a line, so that the question has not been answered. */
const ENDS_ASKING =
  /(?:[?？؟]|[[(（](?:\p{L}{1,6}[/|])+\p{L}{1,6}[\])）]|\? [[(].*[\])])\s?[:：]?$|^\W*(?:press|hit) (?:(?:a|any) key|\W?enter|\W?return)\b|^\W*(?:please|enter|type|choose|select)\b.*:$/iu;
/** How the prompt of a shell or a REPL ends. */
const PROMPT_SIGN = /[>$#%❯›‣»→λ＞]\s*$/;
/** The prompt of a debugger or a pager. */
const NAMED_PROMPT = /^\s*\(+\S+\)+ $|--More--|\(END\)/;
const LABEL_ENDING = /[:：）】]\s*$|[\])] $/;
/** A percentage, a bar, a count, or trailing dots. */
const PROGRESS = /(?:^|[\s[(|])\d+(?:\.\d+)? ?%|[#=]{4}|[█▓▒░━]{2}|\d+ ?\/ ?\d+[\])]?\s*$|(?:\.{2}|…)\s*$/;
/** A line that begins as `Fetching packages: ` does. So do some questions, so this only makes a guess wait longer. */
const GERUND = /^\W*\p{L}{2,}ing\b/iu;
/** How far above the cursor a question may stand, when a build keeps its status below it. */
const STATUS_LINES = 5;
const SPINNER = /\s[|/\\\-◐◓◑◒\u2800-\u28ff]\s*$/;

/** Prompt libraries put one of these signs before the question that is open. `? for help` is not one. */
const OPEN_QUESTION = /^\s{0,3}[?◆]\s+(?!for |to )\S/;
const REJECTED_ANSWER = /^▲\s+\S/;
const CLOSED_QUESTION = /^\s*[◇✔✓√]/;
const EMPTY_CHOICE = /[○◯◻☐⬡]\s+\S|[[(] [\])]\s+\S/;
const KEY_HELP =
  /[↑↓].{0,3}[↑↓]|arrow.keys|(?:enter|return|space|⏎|↵)>?(?: to)? (?:select|submit|confirm|toggle|choose)/i;
const BOXED_FIELD = /^\s*[│┃║]\s*(?:[>❯›]\s.*|.*[?:](?:\s.*)?)[│┃║]$/;
/** Several choices on one line, each with its key in brackets, as in `(a)bort (c)ontinue`. */
const KEYED_CHOICES = /(?:^|\s)[[(]\p{L}[\])]\p{L}{2}.*\s[[(]\p{L}[\])]\p{L}{2}/u;
const KEY_OFFER = /\b(?:press|hit) \S{1,8} (?:to|for) /i;
const POINTER = /^[\s│┃]*[❯›>▸▶➤→»]\s+(?=\S)/;
const BORDER = /^[\s\u2500-\u257f]*$/;

/** Inside a box, a row with nothing but the field's own filling, after at most a label. */
const EMPTY_FIELD = /^\s*[│┃](?:[^│┃]*:)?[\s│┃_*]*[│┃]$/;
const NAMES_PASSWORD =
  /\b(?:pass ?(?:word|phrase|code)|pin)(?: (?:for|of|to|again)\b(?:[^:]|:\S)*| ?[([].*[\])])?\s*[:：?？›‣»…·]?$/i;
/** Labels such as `Deploy token:` ask for a secret too, but `Name of the secret:` and `Make a new token?` do not. */
const NAMES_TOKEN = /^(?!.*\b(?:name|id|path|type|file)\b).*\b(?:token|secret(?: access)?(?: key)?|api.key)\s*[:：]?$/i;
/** The word for a password or a passphrase in other languages. It may stand anywhere in the label. */
const NAMES_PASSWORD_ABROAD =
  /密[码碼]|口令|パス(?:ワード|フレーズ)|暗証番号|비밀 ?번호|암호|парол|лозинк|κωδικ|(?:كلمة|رمز) (?:ال)?(?:مرور|سر)|گذرواژه|סיסמ|पासवर्ड|รหัสผ่าน|mật khẩu|pass?wort|kennwort|(?:mot|phrase) de passe|phrase secrète|contrase[ñn]a|contrasenya|\bsenha|palavra-passe|wachtwoord|lösenord|passord|adgangskode|salasana|hasło|\bheslo|jelsz[óa]|şifre|\bparol[aă]|lozink|kata sandi/iu;
const NAMES_SECRET = /pass ?(?:word|phrase|code)|secret|token|\b(?:pin|key|otp)\b/i;
const MASK = /\s*(?:[*•▪●]+[_█]?|\[input is (?:masked|hidden)\]|[›‣»…·])$/;

export interface Question {
  text: string;
  /** The question's index in the frame's lines. */
  line: number;
  /** Whether the line has a prompt library's sign for an open question. */
  isSigned: boolean;
}

export function findCue(frame: Frame): Cue {
  if (frame.isAlternate) return frame.lines.some(Boolean) ? "fullscreen" : "none";
  const text = frame.beforeCursor;
  if (asks(text) || isCommandPrompt(frame)) return "prompt";
  const isField = frame.takesPastes || (frame.isCursorPlaced && !frame.isCursorHidden && text.trim() !== "");
  if (isField || asksAbove(frame) || offersChoices(frame)) return "question";
  if (isLabel(text)) return asksForPassword(frame) ? "question" : "label";
  if (text.trim() !== "" && !PROGRESS.test(text)) return "hint";
  return hasSelection(frame) || lastLines(frame, 3).some((line) => KEY_OFFER.test(line)) ? "hint" : "none";
}

export function asks(text: string): boolean {
  return ASKS.test(text.trimEnd());
}

/** Whether a line asks, and names the keys that answer. */
export function offersKeys(line: string): boolean {
  return /[?？].{0,120}(?:[[(]\w+[/|]\w|[[(]\w[\])]\w|\by(?:es)?\b.{0,40}\bno?\b)|press (?:a|any) key/i.test(line);
}

/** The prompt of a shell, a REPL, a debugger or a pager. */
export function isCommandPrompt({ beforeCursor }: Frame): boolean {
  return (endsInPromptSign(beforeCursor) || NAMED_PROMPT.test(beforeCursor)) && !PROGRESS.test(beforeCursor);
}

export function endsInPromptSign(text: string): boolean {
  return PROMPT_SIGN.test(text);
}

/** Whether `text` ends as only a shell's prompt does. A database's `=#` does not. */
export function isShellPrompt(text: string): boolean {
  return /(?<![=-])[$#%] $/.test(text);
}

/** Whether the last line reads like a report of work under way. */
export function namesWork(frame: Frame): boolean {
  const [line = ""] = lastLines(frame, 1);
  return GERUND.test(line) || PROGRESS.test(line);
}

/** Whether the program draws more than a line of text with the cursor at its end, so that a caller needs the screen. */
export function showsMenu(frame: Frame): boolean {
  return frame.isCursorHidden || frame.lines.length > frame.cursorLine + 1 || hasSelection(frame);
}

/** Whether a screen that keeps changing asks something. Only what is next to the cursor counts: the rest may be old. */
export function asksWhileMoving(frame: Frame): boolean {
  const text = (frame.lines[frame.cursorLine] ?? "").replace(SPINNER, "");
  return (
    !frame.isAlternate &&
    (ASKS.test(text) || (/[:：]$/.test(text) && isLabel(text) && !GERUND.test(text)) || asksAbove(frame))
  );
}

/** The line that poses the open question: the nearest one with a prompt library's sign, or else the cursor's. */
export function findQuestion(frame: Frame): Question | undefined {
  const { lines, cursorLine, beforeCursor, isCursorHidden } = frame;
  const signed = beforeCursor.trim() && !isCursorHidden ? -1 : openQuestionLine(frame);
  const line = signed >= 0 ? signed : lines.findLastIndex((text, index) => index <= cursorLine && !BORDER.test(text));
  return line < 0 ? undefined : { text: lines[line] ?? "", line, isSigned: signed >= 0 };
}

/** Whether the wording asks for a password. In raw mode the program controls the echo, so nothing else shows that. */
export function asksForPassword(frame: Frame): boolean {
  if (!frame.isAlternate && lastLines(frame, 3).some((line) => EMPTY_CHOICE.test(line))) return false;
  const text = fieldLabel(frame);
  const label = text.replace(MASK, "").replace(MASK, "");
  const isAbroad = NAMES_PASSWORD_ABROAD.test(label) && !ASKS.test(label) && (/[:：]$/.test(label) || label !== text);
  return (
    NAMES_PASSWORD.test(label) || NAMES_TOKEN.test(label) || isAbroad || /\[input is (?:masked|hidden)\]/.test(text)
  );
}

/** A looser test than `asksForPassword`, for when the caller has already said that the answer is a secret. */
export function mayAskForSecret(frame: Frame): boolean {
  const label = fieldLabel(frame);
  // A shell's prompt in a directory named `secrets` asks for none.
  return (NAMES_SECRET.test(label) || NAMES_PASSWORD_ABROAD.test(label)) && !/[$#%>]$/.test(label);
}

/** The label of the field at the cursor. In a dialog box it is the nearest text above. An editor has none. */
export function fieldLabel(frame: Frame): string {
  const { lines, cursorLine, beforeCursor } = frame;
  if (!frame.isCursorHidden && EMPTY_FIELD.test(lines[cursorLine] ?? "")) {
    const above = lines.slice(Math.max(0, cursorLine - 4), cursorLine + 1).findLast((line) => /\p{L}/u.test(line));
    return (above ?? "").replace(/^[\s│┃]+|[\s│┃_*]+$/g, "");
  }
  if (!frame.isAlternate) return findQuestion(frame)?.text ?? "";
  return endsAtCursor(frame) && /[:：]\s*$/.test(beforeCursor) ? beforeCursor.trim() : "";
}

/** Whether one item of a list at the bottom of the frame is singled out, by a highlight or a pointer. */
export function hasSelection({ lines, highlighted, cursorLine, beforeCursor }: Frame): boolean {
  // Above a prompt, a pointer is ordinary output, such as a debugger's current line.
  const isPointedAt = (line: string, index: number): boolean =>
    (beforeCursor.trim() === "" || index > cursorLine) && POINTER.test(line);
  const labelColumn = (line = ""): number => line.search(/[\p{L}\p{N}]/u);
  return lines.some((line, index) => {
    if (!highlighted.includes(index) && !isPointedAt(line, index)) return false;
    const isListed = [lines[index - 1], lines[index + 1]].some((other) => labelColumn(other) === labelColumn(line));
    const gaps = lines.slice(index, cursorLine).filter((between) => between === "").length;
    return isListed && gaps <= (lines[cursorLine] ? 0 : 1);
  });
}

/** Whether the program shows a list to choose from. */
export function showsChoices(frame: Frame): boolean {
  const isChoice = (line: string): boolean => EMPTY_CHOICE.test(line) || KEY_HELP.test(line);
  // On a full screen, the cursor may rest anywhere.
  const list = frame.isAlternate ? { ...frame, cursorLine: 0, beforeCursor: "" } : frame;
  return hasSelection(list) || (frame.isCursorHidden && lastLines(frame, 3).some(isChoice));
}

/** The lines that may be the selected item of a list. */
export function selectedLines({ lines, highlighted }: Frame): string[] {
  return lines.filter((line, index) => highlighted.includes(index) || POINTER.test(line) || /^[\s│┃]*● /.test(line));
}

/** Whether a full screen shows a terminal in which a command is at work: no prompt, and nothing below but a status bar. */
export function looksBusy(frame: Frame): boolean {
  return frame.isAlternate && endsAtCursor(frame) && cueInPane(frame) === "none";
}

/** The same for a pane in a border or among others. `prompt` is the shell's prompt at which the command was typed. */
export function runsCommandInPane(frame: Frame, prompt: string | undefined): boolean {
  const isTypedLine = (line: string, index: number): boolean =>
    index < frame.cursorLine && line.startsWith(prompt ?? "\n");
  return frame.isAlternate && !frame.isCursorHidden && frame.lines.some(isTypedLine) && cueInPane(frame) === "none";
}

/** Whether the cursor stands behind the prompt that was `answered`, perhaps with another number in it. */
export function repeatsPrompt({ beforeCursor, isAlternate }: Frame, answered = ""): boolean {
  const form = (text: string): string => text.trim().replace(/\d+/g, "0");
  return !isAlternate && form(answered) !== "" && form(beforeCursor) === form(answered) && !PROGRESS.test(beforeCursor);
}

/** Whether a full screen ends in a line such as `Loading...`. */
export function isLoading(frame: Frame): boolean {
  const [line = ""] = lastLines(frame, 1);
  return frame.isAlternate && GERUND.test(line) && /\.{3}|…/.test(line);
}

function cueInPane(frame: Frame): Cue {
  const inside = (text: string): string => text.replace(/[│┃]/g, " ");
  const lines = frame.lines.slice(0, frame.cursorLine + 1).map((line) => inside(line).trimEnd());
  const beforeCursor = inside(frame.beforeCursor);
  return findCue({ ...frame, lines, beforeCursor, isAlternate: false, takesPastes: false, isCursorPlaced: false });
}

/** Whether two lines pose the same question, whatever signs, spinners and answers stand around it. */
export function isSameQuestion(old: string | undefined, now: string | undefined): boolean {
  return old !== undefined && now !== undefined && wording(now).startsWith(wording(old));
}

function wording(text: string): string {
  const question = text.split(/[?:›‣»…](?:\s|$)|[？：]/).find((part) => /\p{L}/u.test(part)) ?? "";
  return question.replace(/[^\p{L}\p{N}]/gu, "");
}

function endsAtCursor({ lines, cursorLine, beforeCursor, isCursorHidden }: Frame): boolean {
  const isLastText = lines[cursorLine] === beforeCursor.trimEnd() && !lines.slice(cursorLine + 1, -1).some(Boolean);
  return isLastText && !isCursorHidden;
}

function isLabel(text: string): boolean {
  return LABEL_ENDING.test(text) && !PROGRESS.test(text);
}

/** Whether a line ends in a question, with nothing below it but the cursor's line and a few lines of status. */
function asksAbove({ lines, cursorLine }: Frame): boolean {
  const near = lines.slice(Math.max(0, cursorLine - STATUS_LINES), cursorLine);
  const above = near.findLast((line) => /^\s*[\p{L}\p{N}│]/u.test(line) || ENDS_ASKING.test(line));
  return [above, lines[cursorLine]].some((line = "") => ENDS_ASKING.test(line) && !CLOSED_QUESTION.test(line));
}

function offersChoices(frame: Frame): boolean {
  const isChoice = (line: string): boolean => EMPTY_CHOICE.test(line) || KEY_HELP.test(line) || BOXED_FIELD.test(line);
  if (KEYED_CHOICES.test(lastLines(frame, 1).join(""))) return true;
  return openQuestionLine(frame) >= 0 || (frame.isCursorHidden && lastLines(frame, 3).some(isChoice));
}

/** The line of the open question, or -1. A question is open while all below it is indented or boxed, as choices are. */
function openQuestionLine({ lines }: Frame): number {
  const isFramed = lines.findLast(Boolean)?.startsWith("└");
  const line = lines.findLastIndex((text) => OPEN_QUESTION.test(text) || (isFramed && REJECTED_ANSWER.test(text)));
  const below = lines.slice(line + 1).filter(Boolean);
  const belongs = (text: string): boolean => /^[\s│┃└╰❯›>»▸→↑↓●○◉◯✔✓(]/.test(text) || KEY_HELP.test(text);
  return line >= 0 && below.filter((text) => !belongs(text)).length <= (below.some(belongs) ? 1 : 0) ? line : -1;
}

function lastLines({ lines }: Frame, count: number): string[] {
  return lines.filter((line) => !BORDER.test(line)).slice(-count);
}
