// What a session is doing, for a list. Unlike a step, a glance waits only briefly, reads no output and tells the session's
// callers nothing. Where it cannot see in time that a program waits, it says `running`.
import { setTimeout as delay } from "node:timers/promises";
import type { SessionInfo } from "../protocol/replies.ts";
import type { Turn } from "../state/command.ts";
import { describeScreen } from "./replies/describe-screen.ts";
import { liveDirectory } from "./replies/report.ts";
import { askWatcher } from "./standing.ts";
import type { Sighting, StepSession } from "./step-session.ts";

/** How long a glance watches. Most verdicts take a moment, but a slow machine must not hold up a list for longer. */
const PATIENCE_MS = 600;
/** How long a glance watches after new output, which may be a question. It is short, since a server keeps printing. */
const AFTER_OUTPUT_MS = 250;
/** How long a full-screen program that was given no input still counts as waiting. htop wakes now and then. */
const WAKING_MS = 2000;

export type Glance = Pick<SessionInfo, "state" | "prompt" | "secret" | "fullscreen" | "live_cwd">;

export async function glance(session: StepSession): Promise<Glance> {
  const { commands, terminal } = session;
  const { turn } = commands;
  const sighting = turn && terminal.exitCode === undefined ? await watch(session, turn) : undefined;
  if (terminal.exitCode !== undefined) return { state: "exited" };
  const { cwd = commands.cwd, question } = (turn === commands.turn && sighting) || {};
  if (question) {
    const { prompt, secret, fullscreen } = question;
    return { state: "input", prompt, secret, fullscreen, live_cwd: cwd };
  }
  // Prompt hooks follow every command, and are no work of the caller's.
  const isBusy = commands.active !== undefined || session.shells?.isHooked === false;
  return { state: isBusy ? "running" : "idle", live_cwd: cwd };
}

async function watch(session: StepSession, turn: Turn): Promise<Sighting> {
  const { inputCount, lastOutputAt } = session.terminal;
  const now = performance.now();
  const earlier = session.sighting;
  const isCurrent = earlier?.turn === turn && earlier.inputCount === inputCount;
  const sighting = isCurrent ? earlier : { turn, inputCount, lastOutputAt, patientUntil: now + PATIENCE_MS };
  if (sighting.lastOutputAt !== lastOutputAt)
    sighting.patientUntil = Math.max(sighting.patientUntil, now + AFTER_OUTPUT_MS);
  sighting.lastOutputAt = lastOutputAt;
  session.sighting = sighting;
  sighting.pending ??= look(session, sighting)
    .catch(() => {})
    .finally(() => {
      sighting.pending = undefined;
    });
  const isSilent = (session.tty.system.silentMs ?? 0) > PATIENCE_MS;
  if (!isSilent) await Promise.race([sighting.pending, delay(2 * PATIENCE_MS, undefined, { ref: false })]);
  return sighting;
}

async function look(session: StepSession, sighting: Sighting): Promise<void> {
  const { commands, terminal, watcher } = session;
  // Until the shell has taken a command, it is only the shell's prompt that waits for input.
  const isOnItsWay = (): boolean => commands.active?.source === "run" && !commands.active.record;
  const mayBeWaiting = (): boolean => terminal.quietMs < 20 || (watcher.foreground?.job.wait ?? "none") !== "none";
  let verdict = isOnItsWay() ? undefined : await askWatcher(session);
  while (!verdict && commands.turn && mayBeWaiting() && performance.now() < sighting.patientUntil) {
    await delay(watcher.pauseMs);
    verdict = isOnItsWay() ? undefined : await askWatcher(session);
  }
  const seenAt = performance.now();
  const { question } = sighting;
  if (verdict) {
    const { prompt, secret, fullscreen } = describeScreen(terminal.screen, undefined, "input", await watcher.modes());
    sighting.question = { prompt, secret: secret || undefined, fullscreen, seenAt };
  } else if (!question?.fullscreen || !terminal.screen.isAlternate || seenAt - question.seenAt > WAKING_MS) {
    sighting.question = undefined;
  }
  sighting.cwd = await liveDirectory(session, watcher.foreground);
}
