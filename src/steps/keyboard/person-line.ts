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
import type { Terminal } from "../../pty/terminal.ts";
import type { Turn } from "../../shell/command.ts";
import type { Commands } from "../../shell/commands.ts";
import { KEYS } from "../../shell/trigger.ts";
import { asksForPassword, findQuestion, mayAskForSecret, showsMenu } from "../verdict/cues.ts";
import type { Watcher } from "../verdict/watcher.ts";
import { blank, edit, type GrowingSecret, isBlankable, isSamePrompt } from "./hidden-answer.ts";

/** A program with its echo off asks for no password if it is only at work. On a slow machine, seeing which takes a while. */
const READING_MS = { atWork: 300, longest: 5000 };

/** The parts of a session that show what becomes of the keys. */
interface Surroundings {
  id: string;
  terminal: Terminal;
  commands: Commands;
  watcher: Watcher;
}

/** What has been typed at one prompt. A question that takes a single key is followed by another with no Enter between. */
interface Answer extends GrowingSecret {
  /** The screen before its first key. */
  frame: Frame;
  isHidden?: boolean;
}

/** What has been typed since the last Enter, as plain data. */
export interface PersonLineState {
  turn: Turn | undefined;
  frame: Frame;
  text: string;
  answer: Answer;
}

export class PersonLine {
  state: PersonLineState | undefined;

  /** Comes before the keys are typed. */
  async note(session: Surroundings, keys: string): Promise<void> {
    const { terminal, commands } = session;
    await terminal.screen.settled();
    const frame = terminal.screen.frame();
    const { turn } = commands;
    if (!this.state || this.state.turn !== turn) this.state = { turn, frame, text: "", answer: { frame, text: "" } };
    const line = this.state;
    if (!isSamePrompt(line.answer.frame, frame)) line.answer = { frame, text: "" };
    const { answer } = line;
    const before = answer.text;
    line.text = edit(line.text, keys);
    answer.text = edit(answer.text, keys);
    if (turn && isBlankable(answer.text)) answer.isHidden ??= await isHidden(session, answer.frame, before);
    if (answer.isHidden) blank(terminal, answer);
    const end = line.text.lastIndexOf("\n");
    // Other output may have come in the middle of a password and passed for a new prompt, or the program was slow to read.
    const isSettled = answer.isHidden && line.text === answer.text;
    if (turn && end >= 0 && !isSettled && isBlankable(line.text) && (await isHidden(session)))
      terminal.redact(line.text.trimEnd());
    if (end < 0 && !/[\x03\x1a\x1c]$/.test(keys)) return;
    const text = line.text.slice(end + 1);
    this.state = text === "" ? undefined : { turn, frame, text, answer: { frame, text } };
  }

  /** A caller has typed, so the line is no longer the person's. */
  forget(): void {
    this.state = undefined;
  }

  /** Throws if text typed now would be joined to what the person has left. A line that the shell refused is erased. */
  async requireFinished(session: Surroundings): Promise<void> {
    const { line, shells } = session.commands;
    if (line.holdsRefused && shells?.top.trigger === "key") session.watcher.type(KEYS.clear, { wakes: true });
    const { state } = this;
    if (!state) return;
    await session.terminal.screen.settled();
    const frame = session.terminal.screen.frame();
    if (!(await isUnfinished(session, state, frame))) return;
    const message = `A person has left input without pressing Enter. The line is ${quote(cursorText(frame))}`;
    const hint = `Nothing was typed. \`press ${handleOf(session)} Ctrl+U\` erases it in most programs, and \`press ${handleOf(session)} Enter\` submits it.`;
    throw new TagentError("unfinished_input", message, hint);
  }
}

/**
 * Whether a program reads without showing what is typed. In raw mode only the program knows, so there the screen at the
 * `start` must have asked for a secret, and must not have come to show what has been `typed` since.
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

/** A shell's prompt in a directory named `keys` asks for none. */
function asksForSecret(frame: Frame): boolean {
  return asksForPassword(frame) || (mayAskForSecret(frame) && !/[$#%>]\s*$/.test(findQuestion(frame)?.text ?? ""));
}

async function isUnfinished(session: Surroundings, line: PersonLineState, frame: Frame): Promise<boolean> {
  const { text, answer } = line;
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
