import { Pattern } from "../../patterns/pattern.ts";
import { TagentError } from "../../protocol/errors.ts";
import type { StepReply } from "../../protocol/replies.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import { isOver } from "../../state/command.ts";
import type { Answered } from "../../state/state.ts";
import { describeScreen } from "../replies/describe-screen.ts";
import { askWatcher } from "../standing.ts";
import type { Step } from "../step.ts";
import { findQuestion } from "../verdict/cues.ts";
import { STILL_MS } from "../verdict/facts.ts";

/** How long to wait for the prompt: longer than it takes to find any waiting program. */
const PATIENCE_MS = STILL_MS.patience + 1000;
const MAX_QUOTED_LENGTH = 400;

/** Throws unless a command waits for input, at a prompt or a menu that matches `source`. */
export async function requirePrompt(step: Step, source: string): Promise<void> {
  const pattern = new Pattern(source);
  const { session, signal } = step;
  const { keyboard, commands, terminal, watcher, briefing } = session;
  const turn = keyboard.intended?.turn ?? commands.turn;
  const deadline = performance.now() + Math.min(PATIENCE_MS, Math.max(step.timeLeftMs, STILL_MS.guess));
  const isGone = (): boolean => !turn || isOver(turn) || terminal.exitCode !== undefined;
  let isWaiting = false;
  while (!isWaiting && !isGone() && performance.now() < deadline) {
    isWaiting = (await askWatcher(session)) !== undefined;
    if (!isWaiting) await terminal.bell.next(watcher.pauseMs, signal);
  }
  if (isGone()) throw unexpected("No command is waiting for input", "`wait` tells how the last one ended.");

  const frame = terminal.screen.frame();
  const question = findQuestion(frame);
  if (!isWaiting)
    throw unexpected(
      `The command is not waiting for input. It shows ${quote(question?.text)}`,
      "`wait` returns when it does.",
    );
  const view = describeScreen(terminal.screen, undefined, "input", await watcher.modes());
  const shown = frame.isAlternate ? view.screen : openPart(frame, view, briefing.now.answered);
  if ((await pattern.match([shown ?? ""], signal)).length > 0 && !isGone()) return;
  throw unexpected(`The prompt does not match. It is ${quote(shown)}`, "Check that the answer fits this question.");
}

/** The part of the screen with the open question. Questions that have been answered still show, and must not match. */
function openPart(
  frame: Frame,
  { screen, prompt }: Pick<StepReply, "screen" | "prompt">,
  answered: Answered = { line: -1, text: "" },
): string {
  const { line = 0, text = "" } = findQuestion(frame) ?? {};
  const answeredLine =
    answered.line === undefined
      ? frame.lines.findLastIndex((each) => each.includes(answered.text))
      : answered.line - frame.top;
  if (screen !== undefined)
    return frame.lines.slice(answeredLine < line ? Math.max(0, answeredLine + 1) : 0).join("\n");
  // After a one-key or hidden answer, the next question may follow on the same line.
  const rest = answeredLine === line && text.startsWith(answered.text) ? text.slice(answered.text.length) : "";
  return /\p{L}.*[?:>\])]$/u.test(rest) ? rest : prompt || text;
}

function unexpected(message: string, hint: string): TagentError {
  return new TagentError("unexpected_prompt", message, `Nothing was typed. ${hint}`);
}

function quote(text = ""): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `…${text.slice(-MAX_QUOTED_LENGTH)}` : text);
}
