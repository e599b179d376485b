// What a session's state needs when the session is restored.
import type { CommandRecord } from "../../log/history.ts";
import type { Command } from "../command.ts";
import type { SessionState } from "../state.ts";
import { takeOverJournal } from "./journal.ts";
import { update } from "./update.ts";

/** Adapts a saved state to this sidecar. Only what rests on the earlier one's clock, counters and screen is reset. */
export function takeOver({ terminal, line, commands, briefing, journal }: SessionState): void {
  takeOverJournal(journal, terminal.hasPendingInput);
  // Withheld input is queued again, so a further crash would lose it.
  update(terminal, { isTakenOver: true, hasPendingInput: terminal.unsentInput !== undefined, unsentInput: undefined });
  // The earlier sidecar may have typed something just before it died.
  update(line, { cleanAt: undefined });
  if (commands.active) update(commands.active, { createdAt: performance.now() });
  // The earlier sidecar's last reply may never have arrived, so the next screen is given whole.
  update(briefing, { screenRows: undefined, stepRows: undefined, greetedAt: undefined });
  if (briefing.answered) update(briefing.answered, { line: undefined });
}

export function startFresh(state: SessionState, record: CommandRecord | undefined, mayOweAnswer: boolean): void {
  update(state.briefing, { hasFreshShell: true, mayOweAnswer, personCommandId: record?.id ?? 0 });
  if (!record) return;
  const wasCutOff = record.exit_code === null;
  const last: Command = { phase: "ended", source: "run", text: record.command, named: true, createdAt: 0, record };
  update(state.commands, { last });
  // An answer that is meant for a command that was cut off must not reach the fresh shell.
  if (wasCutOff) update(state.briefing, { told: { turn: last, command: last } });
  else update(last, { isReported: true });
}
