// A person's keys go straight to the terminal, but two things have to be known about the line that they are typing.
//
// It may be a password, which is then blanked out of later output. That has to be arranged before the program has the
// last key, and a program that counts digits waits for no Enter. So the text so far is the secret, key after key.
//
// It may be unfinished when they hand the keyboard back. A caller's answer would then be joined to it. No key erases a
// line in every program, and the person may have meant it to stay, so the caller is refused and decides.
import { TagentError } from "../../protocol/errors.ts";
import { handleOf, quote } from "../../protocol/step-text.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import { KEYS } from "../../shell/trigger.ts";
import type { PersonLine, PromptInput } from "../../state/state.ts";
import { asksForPassword, mayAskForSecret, showsMenu } from "../verdict/cues.ts";
import { blank, edit, isBlankable, isSamePrompt } from "./hidden-answer.ts";
import type { Surroundings } from "./surroundings.ts";

/**
 * How long to wait for a program with its echo off to read. One that stays at work is not asking for a password. On a
 * slow machine, it takes a while to see which it is.
 */
const READING_MS = { atWork: 300, longest: 5000 };

/** Call this before a person's keys are typed. */
export async function notePersonKeys(session: Surroundings, keys: string): Promise<void> {
  const { terminal, commands, state } = session;
  await terminal.screen.settled();
  const frame = terminal.screen.frame();
  const { turn } = commands;
  const newLine = (text: string): PersonLine => ({ turn, frame, text, atPrompt: { frame, text } });
  const { personLine: open } = state.now.typing;
  const line = open && open.turn === turn ? open : newLine("");
  const before = isSamePrompt(line.atPrompt.frame, frame) ? line.atPrompt : { frame, text: "" };
  const text = edit(line.text, keys);
  let atPrompt: PromptInput = { ...before, text: edit(before.text, keys) };
  const keep = (personLine: PersonLine | undefined): void => state.change({ type: "typing", facts: { personLine } });
  // The look at the program may never return, and the keys are then typed all the same.
  keep({ ...line, text, atPrompt });
  if (turn && isBlankable(atPrompt.text) && atPrompt.isHidden === undefined)
    atPrompt = { ...atPrompt, isHidden: await isHidden(session, before.frame, before.text) };
  if (atPrompt.isHidden) atPrompt = blank(state, atPrompt);
  const end = text.lastIndexOf("\n");
  // Other output may have come in the middle of a password and passed for a new prompt, or the program was slow to read.
  const isSettled = atPrompt.isHidden && text === atPrompt.text;
  if (turn && end >= 0 && !isSettled && isBlankable(text) && (await isHidden(session)))
    state.change({ type: "secrets", add: [text.trimEnd()] });
  const rest = text.slice(end + 1);
  if (end < 0 && !/[\x03\x1a\x1c]$/.test(keys)) keep({ ...line, text, atPrompt });
  else keep(rest === "" ? undefined : newLine(rest));
}

/** Throws if text typed now would be joined to what a person has left. A line that the shell has refused is erased. */
export async function requireFinishedLine(session: Surroundings): Promise<void> {
  const { line, shells } = session.commands;
  const holdsRefused = line.isRefused && !line.hasTyped;
  if (holdsRefused && shells?.top.trigger === "key") session.watcher.type(KEYS.clear, { wakes: true });
  const { personLine } = session.state.now.typing;
  if (!personLine) return;
  await session.terminal.screen.settled();
  const frame = session.terminal.screen.frame();
  if (!(await isUnfinished(session, personLine, frame))) return;
  const message = `A person has left input without pressing Enter. The line is ${quote(cursorText(frame))}`;
  const hint = `Nothing was typed. \`press ${handleOf(session)} Ctrl+U\` erases it in most programs, and \`press ${handleOf(session)} Enter\` submits it.`;
  throw new TagentError("unfinished_input", message, hint);
}

/**
 * Whether a program reads without showing what is typed. In raw mode only the program knows, so the screen decides:
 * `start` must have asked for a secret, and `typed` must not have appeared since.
 */
async function isHidden({ watcher, terminal }: Surroundings, start?: Frame, typed = ""): Promise<boolean> {
  const mayHide = async (): Promise<boolean> => {
    const modes = await watcher.modes();
    if (!modes || modes.echo || modes.canonical) return modes?.echo === false;
    await terminal.screen.settled();
    const count = ({ lines }: Frame): number => (typed === "" ? 0 : lines.join("\n").split(typed).length);
    return start !== undefined && asksForSecret(start) && count(terminal.screen.frame()) <= count(start);
  };
  await watcher.look();
  const patientUntil = performance.now() + READING_MS.atWork;
  const isAtWork = (): boolean => watcher.foreground?.job.wait === "none" && performance.now() > patientUntil;
  return (await mayHide()) && (await watcher.awaitReading(READING_MS.longest, isAtWork)) && mayHide();
}

/** Whether the prompt asks for a secret. */
function asksForSecret(frame: Frame): boolean {
  return asksForPassword(frame) || mayAskForSecret(frame);
}

async function isUnfinished(session: Surroundings, line: PersonLine, frame: Frame): Promise<boolean> {
  const { text, atPrompt: answer } = line;
  const isSameTurn = line.turn === session.commands.turn;
  // A single key may have been a whole answer.
  const isText = [...text].length > 1;
  if (frame.isAlternate) return text !== "" && (frame.beforeCursor.endsWith(text) || asksForPassword(frame));
  if (isText && frame.beforeCursor.endsWith(text)) return true;
  if (!isSameTurn || (text === "" && showsMenu(frame))) return false;
  if (cursorLine(frame) === cursorLine(line.frame) && cursorText(frame) !== cursorText(line.frame)) return true;
  const isAtPrompt = answer.text !== "" && isSamePrompt(answer.frame, frame);
  await session.watcher.look();
  if ((await session.watcher.modes())?.canonical) return isText || isAtPrompt;
  // The program hides the text, or has not shown it yet.
  return isAtPrompt && (asksForSecret(answer.frame) || (isText && !showsMenu(frame)));
}

function cursorLine({ top, cursorLine }: Frame): number {
  return top + cursorLine;
}

function cursorText({ lines, cursorLine }: Frame): string {
  return lines[cursorLine] ?? "";
}
