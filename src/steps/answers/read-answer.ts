// A chat interface on the alternate screen prints no output: it redraws a window on its conversation. The start of a long
// answer has left that window by the time that it is complete, and if it came all at once it was never drawn at all.
//
// To piece the answer together from the frames would miss those lines, and to scroll would type keys that no caller has
// sent. So the terminal is made tall for a moment. The program then draws the whole answer, which is put in the log as
// output of its command.
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ChatMessage } from "../../state/state.ts";
import type { Step } from "../step.ts";
import type { StepSession } from "../step-session.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { STILL_MS } from "../verdict/facts.ts";
import { type ChatAnswer, findAnswer } from "./find-answer.ts";

/** A program takes longer to draw more rows, so a modest height is tried first. */
const HEIGHTS = [200, LIMITS.answerRows];
/** How long a program gets to draw itself at a new size. */
const REDRAW_MS = 10_000;
const IN_DOUBT = "[… the message is not on the screen, so this may not begin where its answer does …]";

/** Notes that `text`, about to be typed, may be a chat message. One character more likely answers a dialog. */
export function expectAnswer(session: StepSession, text: string, { enter }: { enter: boolean }): void {
  const { watcher, terminal, state } = session;
  const pid = watcher.foreground?.process.pid;
  const isAside = text.trim() === "" || (text.trim().length === 1 && state.now.typing.message?.pid === pid);
  if (!terminal.screen.isAlternate || isAside) return;
  const sign = findMessageField(terminal.screen.frame())?.sign;
  const sentAt = epochMs(performance.now());
  // A quick answer may be over before any look has seen work. A command such as /help is not repeated above its result.
  const isDue = enter && sign !== undefined && watcher.foreground?.job.isThreaded && !text.startsWith("/");
  // No screen can show more of the message than this.
  const kept = text.slice(0, LIMITS.answerRows * terminal.screen.size.cols);
  const message = { text: kept, sign, pid, sentAt, readAt: isDue ? undefined : sentAt, logged: [] };
  state.change({ type: "typing", facts: { message } });
}

/** For a program that wants input: whether it has been answering a message, and the log may lack some of that answer. */
export function isAnswerDue({ watcher, terminal, state }: StepSession): boolean {
  const { message } = state.now.typing;
  if (!message || message.pid !== watcher.foreground?.process.pid || !terminal.screen.isAlternate) return false;
  return message.readAt === undefined || epochMs(watcher.workedAt) > message.readAt;
}

/** Adds what is new in the answer to the log. If the step's time runs out first, the answer stays due for the next step. */
export async function readAnswer(step: Step): Promise<void> {
  const { session } = step;
  const read = async ({ mayResize }: { mayResize: boolean }): Promise<void> => {
    const { message } = session.state.now.typing;
    // Another step may have read the answer while this one waited for the keyboard.
    if (!message || !isAnswerDue(session)) return;
    const shown = findAnswer(session.terminal.screen.frame(), message);
    const answer = shown.isWhole || !mayResize ? shown : ((await lookTall(step, message)) ?? shown);
    if (answer.isWhole || step.timeLeftMs > 0) logAnswer(session, message, answer);
  };
  // No step may type while the screen is tall. A person who has control keeps their size.
  await session.keyboard
    .exclusively(step, () => read({ mayResize: true }))
    .catch(async (error: unknown) => {
      if (!(error instanceof TagentError)) throw error;
      if (error.code !== "busy") await read({ mayResize: false });
    });
}

function logAnswer({ watcher, log, state }: StepSession, message: ChatMessage, answer: ChatAnswer): void {
  // With neither an echo nor any work, the text was no message.
  const logged = answer.isWhole || epochMs(watcher.workedAt) >= message.sentAt ? answer.lines : message.logged;
  state.change({ type: "typing", facts: { message: { ...message, logged, readAt: epochMs(performance.now()) } } });
  const firstNew = logged.findIndex((line, index) => line !== message.logged[index]);
  if (firstNew < 0) return;
  const lines = [...(answer.isWhole ? [] : [IN_DOUBT]), ...logged.slice(firstNew)];
  log.append({ type: "answer", text: `${lines.join("\n")}\n` });
}

/** Finds the answer on a taller screen. The terminal gets its size back whatever happens. */
async function lookTall(step: Step, message: ChatMessage): Promise<ChatAnswer | undefined> {
  const { screen } = step.session.terminal;
  const size = screen.size;
  let rows = size.rows;
  let answer: ChatAnswer | undefined;
  try {
    for (const height of HEIGHTS) {
      if (height <= size.rows || answer?.isWhole || step.timeLeftMs <= 0) continue;
      rows = height;
      await redrawAt(step, rows, () => findAnswer(screen.frame(), message).isWhole);
      answer = findAnswer(screen.frame(), message);
    }
  } finally {
    // A caller may have set another size meanwhile.
    if (rows !== size.rows && screen.size.rows === rows) await redrawAt(step, size.rows, () => true);
  }
  return answer;
}

/** Resizes, and waits until the program has drawn and is at rest. While `isDrawn` is false, it waits longer. */
async function redrawAt(step: Step, rows: number, isDrawn: () => boolean): Promise<void> {
  const { terminal, watcher } = step.session;
  await step.session.resize({ rows, cols: terminal.screen.size.cols });
  const resizedAt = performance.now();
  const waitedMs = (): number => performance.now() - resizedAt;
  while (waitedMs() < REDRAW_MS && step.timeLeftMs > 0 && terminal.exitCode === undefined) {
    const hasReacted = terminal.lastOutputAt > resizedAt || waitedMs() > STILL_MS.patience;
    if (hasReacted && (await watcher.verdict()) && (isDrawn() || terminal.quietMs >= STILL_MS.guess)) return;
    await terminal.bell.next(Math.min(watcher.pauseMs, step.timeLeftMs), step.signal);
  }
}

/** A time by `performance.now()`, in a form that the next sidecar can compare with its own. */
function epochMs(at: number): number {
  return at === 0 ? 0 : performance.timeOrigin + at;
}
