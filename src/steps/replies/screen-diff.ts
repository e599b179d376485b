import type { StepReply } from "../../protocol/replies.ts";
import type { StepSession } from "../step-session.ts";

type Rows = Pick<StepReply, "screen" | "marked_screen" | "changed" | "cursor">;

/**
 * Notes the full screen that a reply shows, if it shows one. With `isWanted`, gives the fields that stand in for that
 * screen: the rows that differ from the last step's. A row also differs if only its highlight has moved.
 */
export function diffScreen({ terminal, briefing }: StepSession, isFullscreen: boolean, isWanted: boolean): Rows {
  const marked = isFullscreen ? terminal.screen.rows({ marked: true }).map((text) => text.trimEnd()) : [];
  const before = briefing.swap("stepRows", marked);
  if (!isFullscreen || !isWanted) return {};
  const plain = terminal.screen.rows().map((text) => text.trimEnd());
  const rows = [...marked.keys()].filter((row) => !before || marked[row] !== (before[row] ?? ""));
  const numbered = (texts: string[]): string => rows.map((row) => `${row}: ${texts[row]}`).join("\n");
  return {
    screen: numbered(plain),
    marked_screen: numbered(marked) === numbered(plain) ? undefined : numbered(marked),
    // Many keys only move the cursor.
    cursor: terminal.screen.isCursorHidden ? undefined : terminal.screen.cursor,
    changed: rows.map((row) => ({ row, text: plain[row] ?? "" })),
  };
}
