import { TagentError } from "../../protocol/errors.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import { SILENT, unlessSilent } from "../../runtime/silence.ts";
import type { LineModes } from "../../runtime/tty.ts";
import {
  asksForPassword,
  fieldLabel,
  findQuestion,
  isCommandPrompt,
  mayAskForSecret,
  offersKeys,
  showsChoices,
} from "../verdict/cues.ts";
import { edit, isBlankable, noteCallerKeys } from "./hidden-answer.ts";
import { BACKSPACE } from "./line-editors.ts";
import { show, type Typing } from "./reactions.ts";
import type { Surroundings } from "./surroundings.ts";

const MASKS = /[*•▪●]/g;

/** Whether the answer to this prompt is hidden or masked. In raw mode only the wording tells. */
export function hidesAnswer(frame: Frame, modes: LineModes | undefined): boolean {
  return modes !== undefined && !modes.echo && (modes.canonical || asksForPassword(frame));
}

/** Whether input that is typed now would be hidden or masked. A program that has its echo off while it works asks for nothing. */
export function hidesInput({ terminal, commands, watcher }: Surroundings, modes: LineModes | undefined): boolean {
  if (!commands.turn || modes?.echo !== false) return false;
  const frame = terminal.screen.frame();
  return hidesAnswer(frame, modes) && (watcher.foreground?.job.wait !== "none" || mayAskForSecret(frame));
}

/** Whether a program has shown a mask for each character of `text`. That tells a secret whatever the prompt's wording. */
export function isMasked(text: string, before: Frame, after: Frame): boolean {
  const masksIn = (shown: string): number => shown.match(MASKS)?.length ?? 0;
  const added = masksIn(after.lines.join("")) - masksIn(before.lines.join(""));
  return added >= [...text].length && !after.lines.some((line) => line.includes(text));
}

/** Call this before keys are typed without a step. It looks at the program to learn whether they are a secret. */
export async function noteRawInput(session: Surroundings, keys: string): Promise<void> {
  const { terminal, commands, watcher, tty } = session;
  const look = async (): Promise<LineModes | undefined> => {
    await Promise.all([watcher.look(), terminal.screen.settled()]);
    return watcher.modes();
  };
  // Keys such as Ctrl+C must not wait for a look. They can only end or edit an answer that is already a secret.
  if (edit("", keys).trim() === "") return noteCallerKeys(session, keys, commands.turn !== undefined);
  const modes = commands.turn && (await unlessSilent(tty.system, look(), () => true));
  const isHidden = modes === SILENT ? asksForPassword(terminal.screen.frame()) : hidesInput(session, modes);
  noteCallerKeys(session, keys, isHidden);
}

/** Throws where it is known that a secret would show. */
export function requireHidden({ terminal, commands }: Surroundings, modes: LineModes): void {
  if (!commands.turn || modes.echo || (!modes.canonical && takesCommands(terminal.screen.frame()))) throw echoOn();
}

/**
 * In raw mode the program decides what to echo. So unless it asks for a secret, and that could be blanked out of an echo,
 * the first character is typed alone. Throws if it shows. Returns what is left to type.
 */
export async function tryFirstCharacter(typing: Typing, secret: string): Promise<string> {
  const before = typing.session.terminal.screen.frame();
  const [first = ""] = secret;
  if (!/\S/.test(first) || ((asksForPassword(before) || mayAskForSecret(before)) && isBlankable(secret))) return secret;
  const after = await show(typing, first);
  const countIn = ({ lines }: Frame): number => lines.join("").split(first).length;
  // The character may have replaced a placeholder.
  const isAtCursor = after.beforeCursor.endsWith(first) && after.beforeCursor !== before.beforeCursor;
  if (typing.isGone() || first.match(MASKS) || !(isAtCursor || countIn(after) > countIn(before)))
    return secret.slice(first.length);
  await show(typing, BACKSPACE);
  throw echoOn();
}

function echoOn(): TagentError {
  const hint = "Wait for the password prompt, or have the program read it hidden, as `read -s` does.";
  return new TagentError("echo_on", "The terminal would show the secret, so it was not typed", hint);
}

/** Whether this is a shell, a REPL, an editor or a question for one key. There even the first character would do harm. */
function takesCommands(frame: Frame): boolean {
  if (asksForPassword(frame) || mayAskForSecret(frame)) return false;
  if (frame.isAlternate) return fieldLabel(frame) === "";
  const { text = "", isSigned } = findQuestion(frame) ?? {};
  return offersKeys(text) || showsChoices(frame) || (isCommandPrompt(frame) && !isSigned);
}
