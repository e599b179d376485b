// Moves a command through its phases, and writes its start and its end to the log and the history.
import type { CommandRecord } from "../../log/history.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Command, hasReached, type Phase, type Turn } from "../command.ts";
import type { Effects } from "./effects.ts";
import { update } from "./update.ts";

/** Moves a turn to `phase`. A turn that is already past that phase stays where it is. */
export function advance(turn: Turn, phase: Phase): void {
  if (!hasReached(turn, phase)) update(turn, { phase });
}

/** Starts the command's record. From here on, the log's output is the command's. */
export function openRecord(
  { log, history }: Effects,
  command: Command,
  { id, ...place }: Pick<CommandRecord, "id" | "cwd" | "shell" | "by_person" | "size">,
): void {
  const after_seq = log.append({ type: "command", id, command: command.text });
  const unfinished = { exit_code: null, started_at: Date.now(), duration_ms: null };
  const record = { id, command: command.text, ...place, ...unfinished, after_seq };
  update(command, { record });
  advance(command, "running");
  history.record(record);
}

/** From here on, the log's output is no longer the command's. */
export function endOutput({ log }: Effects, { record }: Command): void {
  if (record) update(record, { last_seq: record.last_seq ?? log.lastSeq });
}

export function closeRecord(effects: Effects, command: Command, exitCode: number | null): void {
  const { record } = command;
  advance(command, "ended");
  if (!record) return;
  endOutput(effects, command);
  update(record, { exit_code: exitCode, duration_ms: Date.now() - record.started_at });
  effects.log.append({ type: "done", id: record.id, exit_code: exitCode });
  effects.history.record(record);
}

/** Gives a command the text that the shell has reported, which may differ from what the keys or the echo suggested. */
export function rename({ history }: Effects, command: Command, text: string): void {
  if (command.named || !command.record || command.text === shorten(text)) return;
  update(command, { text: shorten(text) });
  update(command.record, { command: command.text });
  history.record(command.record);
}

export function shorten(text: string): string {
  return text.length > LIMITS.recordedCommandLength ? `${text.slice(0, LIMITS.recordedCommandLength)}…` : text;
}
