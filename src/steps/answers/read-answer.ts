// A chat interface on the alternate screen prints no output: it redraws a window on its conversation. The start of a long
// answer has left that window by the time that it is complete, and if it came all at once it was never drawn at all.
//
// To piece the answer together from the frames would miss those lines, and to scroll would type keys that no caller has
// sent. So the terminal is made tall for a moment. The program then draws the whole answer, which is put in the log as
// output of its command.
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { StepSession } from "../step-session.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { STILL_MS } from "../verdict/verdict.ts";
import { type Answer, findAnswer, type Message } from "./find-answer.ts";

/** A program takes longer to draw more rows, so a modest height is tried first. */
const HEIGHTS = [200, LIMITS.answerRows];
/** How long a program gets to draw itself at a new size. */
const REDRAW_MS = 10_000;
const IN_DOUBT = "[… the message is not on the screen, so this may not begin where its answer does …]";

interface Exchange extends Message {
  pid: number | undefined;
  sentAt: number;
  /** When the answer was last read, as before a question in the middle of it, and what it had then. */
  readAt?: number;
  told: readonly string[];
  reading?: Promise<void>;
}

const exchanges = new WeakMap<StepSession, Exchange>();

/** A step is about to type `text`, which may be a message. One character is more likely the answer to a dialog. */
export function expectAnswer(session: StepSession, text: string, { enter }: { enter: boolean }): void {
  const { watcher, terminal } = session;
  const pid = watcher.foreground?.process.pid;
  const isAside = text.trim() === "" || (text.trim().length === 1 && exchanges.get(session)?.pid === pid);
  if (!terminal.screen.isAlternate || isAside) return;
  const sign = findMessageField(terminal.screen.frame())?.sign;
  const sentAt = performance.now();
  // A quick answer may be over before any look has seen work. A command such as /help is not repeated above its result.
  const isDue = enter && sign !== undefined && watcher.foreground?.job.isThreaded && !text.startsWith("/");
  exchanges.set(session, { text, sign, pid, sentAt, readAt: isDue ? undefined : sentAt, told: [] });
}

/**
 * The program wants input. If it has been answering a message, this adds what is new in the answer to the log. It says
 * whether it has, since the program may have moved on meanwhile.
 */
export async function readAnswer(session: StepSession): Promise<boolean> {
  const { watcher, terminal } = session;
  const exchange = exchanges.get(session);
  if (!exchange || exchange.pid !== watcher.foreground?.process.pid || !terminal.screen.isAlternate) return false;
  const isDue = exchange.readAt === undefined || watcher.workedAt > exchange.readAt;
  if (!isDue && !exchange.reading) return false;
  // Another step may have begun it, and must not be shown the tall screen.
  exchange.reading ??= logAnswer(session, exchange).finally(() => {
    exchange.readAt = performance.now();
    exchange.reading = undefined;
  });
  await exchange.reading;
  return true;
}

async function logAnswer(session: StepSession, exchange: Exchange): Promise<void> {
  const shown = findAnswer(session.terminal.screen.frame(), exchange);
  const answer = shown.isWhole ? shown : ((await lookTall(session, exchange)) ?? shown);
  // With neither an echo nor any work, the text was no message.
  if (!answer.isWhole && session.watcher.workedAt < exchange.sentAt) return;
  const firstNew = answer.lines.findIndex((line, index) => line !== exchange.told[index]);
  exchange.told = answer.lines;
  if (firstNew < 0) return;
  const lines = [...(answer.isWhole ? [] : [IN_DOUBT]), ...answer.lines.slice(firstNew)];
  session.log.append({ type: "answer", text: `${lines.join("\n")}\n` });
}

/** Undefined if a person has the keyboard, or the session has ended. No step types meanwhile. */
async function lookTall(session: StepSession, message: Message): Promise<Answer | undefined> {
  const { screen } = session.terminal;
  let answer: Answer | undefined;
  const look = async (): Promise<void> => {
    const size = screen.size;
    let rows = size.rows;
    try {
      for (rows of HEIGHTS.filter((height) => height > size.rows)) {
        await redrawAt(session, rows, () => findAnswer(screen.frame(), message).isWhole);
        answer = findAnswer(screen.frame(), message);
        if (answer.isWhole) break;
      }
    } finally {
      // A caller may have set another size meanwhile.
      if (rows !== size.rows && screen.size.rows === rows) await redrawAt(session, size.rows, () => true);
    }
  };
  await session.exclusively(0, undefined, look).catch((error: unknown) => {
    if (!(error instanceof TagentError)) throw error;
  });
  return answer;
}

/** Resizes, and waits until the program has drawn and is at rest. Unless `isDrawn`, it gets longer to draw more. */
async function redrawAt(session: StepSession, rows: number, isDrawn: () => boolean): Promise<void> {
  const { terminal, watcher } = session;
  await session.resize({ rows, cols: terminal.screen.size.cols });
  const resizedAt = performance.now();
  const waitedMs = (): number => performance.now() - resizedAt;
  while (waitedMs() < REDRAW_MS && terminal.exitCode === undefined) {
    const hasReacted = terminal.lastOutputAt > resizedAt || waitedMs() > STILL_MS.patience;
    if (hasReacted && (await watcher.verdict()) && (isDrawn() || terminal.quietMs >= STILL_MS.guess)) return;
    await terminal.bell.next(watcher.pauseMs);
  }
}
