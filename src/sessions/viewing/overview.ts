import { setTimeout as delay } from "node:timers/promises";
import type { SessionInfo } from "../../protocol/operations.ts";
import type { SessionOverview } from "../../protocol/page.ts";
import type { Command } from "../../shell/commands.ts";
import type { Session } from "../session.ts";

/** One container that answers slowly must not hold up the list. Its answer is used the next time. */
const PATIENCE_MS = 250;
/** A program such as htop wakes now and then while it waits. Unless it was given input, that is no change of state. */
const WAKING_MS = 2000;
const SHOWN_COMMAND_LENGTH = 500;

interface Look {
  pending?: Promise<void>;
  waiting?: { prompt: string; inputCount: number; seenAt: number };
}

const looks = new WeakMap<Command, Look>();

/** A session's record with its state. Only a session with an active command is looked at. */
export async function overviewOf(info: SessionInfo, session: Session | undefined): Promise<SessionOverview> {
  const { active, last } = session?.commands ?? {};
  const prompt = session && active ? await promptOf(session, active) : undefined;
  return {
    ...info,
    active_command: (info.active_command ?? active?.text)?.slice(0, SHOWN_COMMAND_LENGTH),
    state: info.exited ? "exited" : !active ? "idle" : prompt === undefined ? "running" : "input",
    prompt,
    history_version: `${last?.record?.id} ${last?.ended}`,
  };
}

/** Defined if the command waits for input. */
async function promptOf(session: Session, command: Command): Promise<string | undefined> {
  const look = looks.get(command) ?? {};
  looks.set(command, look);
  look.pending ??= askWatcher(session, command).then((prompt) => {
    const { inputCount } = session.terminal;
    const { waiting } = look;
    const seenAt = performance.now();
    if (prompt !== undefined) look.waiting = { prompt, inputCount, seenAt };
    else if (waiting?.inputCount !== inputCount || seenAt - waiting.seenAt > WAKING_MS) look.waiting = undefined;
    look.pending = undefined;
  });
  await Promise.race([look.pending, delay(PATIENCE_MS, undefined, { ref: false })]);
  return look.waiting?.prompt;
}

async function askWatcher({ watcher, terminal: { screen } }: Session, command: Command): Promise<string | undefined> {
  const verdict = await watcher.verdict().catch(() => undefined);
  // Before the command has begun and after it has ended, what waits is the shell's own prompt.
  if (!verdict || !command.record || command.isOver) return undefined;
  return screen.isAlternate ? "" : (screen.rows()[screen.cursor.y] ?? "").trim();
}
