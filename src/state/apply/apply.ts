import { LIMITS } from "../../protocol/limits.ts";
import type { Change } from "../change.ts";
import type { SessionState } from "../state.ts";
import { Cycle } from "./cycle.ts";
import type { Effects } from "./effects.ts";
import { applyToJournal } from "./journal.ts";
import { startFresh, takeOver } from "./restoring.ts";
import { addShell, dropIfTop, updateTop } from "./shells.ts";
import { update } from "./update.ts";

/** The one function that changes a session's state. It waits for nothing, so no other code sees a change half made. */
export function apply(state: SessionState, change: Change, effects: Effects): void {
  const { terminal, commands, line, briefing } = state;
  const cycle = new Cycle(state, effects);
  const recorded = (text: string): string => effects.blank(text).slice(0, LIMITS.recordedCommandLength);
  switch (change.type) {
    case "launched":
      update(terminal, { program: change.program });
      break;
    case "resized":
      effects.log.append({ type: "resize", ...change.size });
      update(terminal, { size: change.size });
      break;
    case "output":
      cycle.output(change.data);
      break;
    case "mark":
      cycle.mark(change.mark);
      break;
    case "exited":
      update(terminal, { end: change.end });
      cycle.finishAll(change.end.code);
      break;
    case "keys":
      cycle.keys(change.text, change.name, change.byPerson === true);
      break;
    case "input_queue":
      update(terminal, { hasPendingInput: change.isPending });
      break;
    case "input_withheld":
      update(terminal, { unsentInput: change.input, hasPendingInput: false });
      break;
    case "secrets": {
      const kept = state.secrets.filter((secret) => secret !== change.remove);
      update(state, { secrets: [...new Set([...kept, ...(change.add ?? [])])] });
      effects.setSecrets(state.secrets);
      break;
    }
    case "forwards":
      update(state, { forwards: change.ports });
      break;

    case "command_opened":
      cycle.open(change.source, change.text);
      break;
    case "command_abandoned":
      cycle.finish(null);
      break;
    case "command_guarded":
      update(change.command, { isGuarded: true });
      break;
    case "repl_command":
      update(commands, { replCommand: change.text === undefined ? undefined : recorded(change.text) });
      break;
    case "own_command":
      update(commands, { ownCommand: recorded(change.text) });
      break;
    case "prompt_seen":
      cycle.notePrompt();
      break;
    case "question_seen":
      if (!commands.active && !line.isDrawn) cycle.beginInterlude();
      break;
    case "line_clean":
      update(line, { cleanAt: change.at });
      break;
    case "shell_added":
      addShell(state, change.shell);
      break;
    case "shell_dropped":
      dropIfTop(state, change.shell);
      break;
    case "shell_starting":
      cycle.finish(null);
      cycle.beginInterlude();
      break;
    case "shell_returned":
      cycle.noteReturnTo(change.shell);
      break;
    case "shell_identified":
      if (state.shells.at(-1)?.pid === change.pid) updateTop(state, { image: change.image });
      break;

    case "replied": {
      const { command, turn } = change;
      if (command && !turn) update(command, { isReported: true });
      update(briefing, { told: turn && { turn, command } });
      break;
    }
    case "briefed":
      update(briefing, change.facts);
      break;
    case "bookmarked":
      update(change.command, { bookmark: change.bookmark });
      break;
    case "output_taken":
      update(terminal, { readSeq: effects.log.lastSeq });
      break;
    case "typing":
      update(state.typing, change.facts);
      break;

    case "taken_over":
      effects.setSecrets(state.secrets);
      takeOver(state);
      break;
    case "gap":
      cycle.noteGap(change.latest);
      break;
    case "fresh_shell":
      startFresh(state, change.last, change.mayOweAnswer);
      break;
    default:
      applyToJournal(state.journal, change);
  }
  update(terminal, { lastSeq: effects.log.lastSeq });
}
