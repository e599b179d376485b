// How calls enter and leave the journal. `steps/journal.ts` explains what it is for.
import type { JournalChange } from "../change.ts";
import type { JournalState } from "../state.ts";
import { update } from "./update.ts";

/** Callers repeat at once, so an earlier sidecar's call that is this old has no caller any more. */
const REPEAT_WITHIN_MS = 120_000;
/** How many ids of finished calls are kept, in case a reply never reached its caller. */
const FINISHED_KEPT = 16;

export function applyToJournal(journal: JournalState, change: JournalChange): void {
  const { entries, finished, typist } = journal;
  switch (change.type) {
    case "call_began": {
      const others = entries.filter(({ id, expiresAt = Infinity }) => id !== change.entry.id && expiresAt > Date.now());
      update(change.entry, { expiresAt: undefined });
      update(journal, { entries: [...others, change.entry] });
      break;
    }
    case "call_has_keyboard":
      update(journal, { typist: change.entry });
      break;
    case "call_types": {
      const entry = change.entry ?? typist;
      if (entry) update(entry, { isTyping: true });
      break;
    }
    case "call_typed":
      update(change.entry, { isTyping: false, progress: change.progress });
      break;
    case "call_answered":
      update(change.entry, { reply: change.reply });
      break;
    case "call_finished":
      update(journal, {
        entries: entries.filter((entry) => entry !== change.entry),
        finished: [...finished.slice(1 - FINISHED_KEPT), change.entry.id],
      });
      break;
  }
}

/**
 * Keeps an earlier sidecar's calls, for their callers to repeat. If queued input was lost, no call can be sure that
 * what it typed has arrived.
 */
export function takeOverJournal(journal: JournalState, hasLostInput: boolean): void {
  update(journal, { typist: undefined });
  for (const entry of journal.entries) {
    update(entry, {
      isTyping: entry.isTyping || (hasLostInput && entry.progress?.hasTyped),
      expiresAt: entry.expiresAt ?? Date.now() + REPEAT_WITHIN_MS,
    });
  }
}
