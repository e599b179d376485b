// Waits for a program that draws its own interface to act on text, before the Enter that follows it.
import { setTimeout as delay } from "node:timers/promises";
import type { Frame } from "../../pty/screen/frame.ts";
import type { StepSession } from "../step-session.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { findQuestion, hasSelection, showsMenu } from "../verdict/cues.ts";
import { hasTimerSoon } from "../verdict/facts.ts";
import { isIgnoredByMenu, type Menu, menuOn } from "./menus.ts";

/** How long a program gets to take one piece of input before the next is typed regardless. */
export const TAKE_MS = { starting: 20_000, paste: 10_000, reading: 2000, busy: 20 };
/** Chat interfaces take an Enter that follows a burst of keys within about 150 ms for part of a paste. */
const AFTER_BURST_MS = 200;
/** How long a program that has taken a key gets to show its reaction, on this machine and behind a relay. */
export const REACTION_MS = { near: 60, far: 600 };

export interface Typing {
  session: StepSession;
  signal: AbortSignal | undefined;
  /** Whether the command or program that gets the input has ended. */
  isGone(): boolean;
  /** Types keys whose echo has been announced already. */
  type(keys: string): void;
}

/** The cursor's line, counted from the start of the session. */
export function rowOf({ top, cursorLine }: Frame): number {
  return top + cursorLine;
}

/** Types keys into an editor, and returns the screen once the editor has drawn them, or plainly will not. */
export async function show(typing: Typing, keys: string): Promise<Frame> {
  const { session, signal, isGone } = typing;
  const { terminal, watcher } = session;
  const before = terminal.screen.frame();
  if (keys === "" || isGone()) return before;
  const isRelayed = watcher.isFar || (await watcher.isAtRelay());
  typing.type(keys);
  await watcher.awaitReading(TAKE_MS.paste, isGone, signal);
  // An editor may read on before it draws, and draw in several pieces. Behind a relay, only the pause shows its end.
  for (const deadline = performance.now() + TAKE_MS.paste; ; await terminal.bell.next(watcher.pauseMs, signal)) {
    await terminal.screen.settled();
    const frame = terminal.screen.frame();
    const hasMoved = frame.beforeCursor !== before.beforeCursor || rowOf(frame) !== rowOf(before);
    const { job } = (await watcher.look()) ?? {};
    const drawnMs = isRelayed ? AFTER_BURST_MS : job?.wait === "read" && !job.isThreaded ? 0 : REACTION_MS.near;
    const pauseMs = hasMoved && !frame.isCursorHidden ? drawnMs : isRelayed ? TAKE_MS.reading : REACTION_MS.far;
    if (isGone() || performance.now() > deadline || (terminal.quietMs >= pauseMs && (await watcher.isReading())))
      return terminal.screen.frame();
  }
}

/**
 * Waits for a program that draws an interface around its text field to act on the text. A picker filters its list, and
 * an early Enter would pick from the old list. Returns whether the program has such an interface.
 */
export async function awaitInterface(typing: Typing, before: Frame): Promise<boolean> {
  const { watcher, terminal } = typing.session;
  const isChat = before.takesPastes && (before.isAlternate || showsMenu(before));
  const isSearching = (showsMenu(before) || findQuestion(before)?.isSigned) && hasTimerSoon(watcher.foreground?.job);
  const hasList = hasSelection(before) || before.lines.length > before.cursorLine + 1;
  if (!(isChat || before.isAlternate || hasList || isSearching)) return false;
  if (findMessageField(before)) await awaitShown(typing, before);
  const takenAt = performance.now();
  while (!typing.isGone() && performance.now() - takenAt < TAKE_MS.reading && !(await watcher.verdict())) {
    await terminal.bell.next(watcher.pauseMs, typing.signal);
  }
  if (isChat)
    await delay(Math.max(0, takenAt + AFTER_BURST_MS - performance.now()), undefined, { signal: typing.signal });
  return true;
}

/**
 * Waits until a chat shows the typed text. One that is still starting reads keys on one thread and acts on them later
 * on another, so it would get the text and the Enter as one burst.
 */
async function awaitShown(typing: Typing, before: Frame): Promise<void> {
  const { watcher, terminal } = typing.session;
  const startedAt = performance.now();
  for (let busyAt = startedAt; !typing.isGone(); ) {
    const { job } = (await watcher.look()) ?? {};
    await terminal.screen.settled();
    const now = performance.now();
    if (job?.hasBusyThread || job?.wait === "none") busyAt = now;
    const isAtRest = job?.wait !== "none" && !job?.isThreaded;
    const isShown = terminal.screen.frame().lines.join("\n") !== before.lines.join("\n");
    if (isShown || isAtRest || now - busyAt > TAKE_MS.reading || now - startedAt > TAKE_MS.starting) return;
    await terminal.bell.next(watcher.pauseMs, typing.signal);
  }
}

/** Whether a menu has not taken the line, even after a moment more. */
export async function staysIgnored(typing: Typing, line: string, before: Menu): Promise<boolean> {
  const { terminal } = typing.session;
  const isIgnored = async (): Promise<boolean> => {
    await terminal.screen.settled();
    return !typing.isGone() && isIgnoredByMenu(line, before, menuOn(terminal.screen));
  };
  if (!(await isIgnored())) return false;
  await terminal.bell.until(() => terminal.hasReacted, REACTION_MS.far, typing.signal);
  return isIgnored();
}
