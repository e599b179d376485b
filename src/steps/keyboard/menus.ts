import type { Frame } from "../../pty/screen/frame.ts";
import type { Screen } from "../../pty/screen/screen.ts";
import { findMessageField } from "../verdict/chat-cues.ts";
import { mayAskForSecret, selectedLines, showsChoices } from "../verdict/cues.ts";

/** The selected button of a dialog box, such as `<Yes>`. */
const BUTTON = /^(<.+>|\[.+\])$/;
const SELECTION_SIGNS = /[\s❯›>▸▶➤→»●○◉◯]/g;

/** A frame with its highlights, even on a full screen. `spans` holds the highlighted texts. */
export interface Menu extends Frame {
  spans: string[];
}

export function menuOn(screen: Screen): Menu {
  return { ...screen.frame({ hasHighlights: true }), spans: screen.highlights().map(({ text }) => text.trim()) };
}

/**
 * Whether a menu has not taken `text` as a choice or a search, so that an Enter would pick an item that nobody meant.
 * Keys such as j and k inside a word may have moved the selection, but that does not count as a choice.
 */
export function isIgnoredByMenu(text: string, before: Menu, after: Menu): boolean {
  const isMenu = showsChoices(before) || before.spans.some((span) => BUTTON.test(span));
  if (text === "" || !isMenu || mayAskForSecret(before) || findMessageField(before)) return false;
  const wanted = wordsOf(text);
  if (wanted !== "" && namesSelection(wanted, after)) return false;
  const isOneKey = new Set(text).size === 1 || /^\d+$/.test(text);
  if (isOneKey || wanted === "") return JSON.stringify(before) === JSON.stringify(after);
  const [old, now] = [before, after].map(({ lines }) => lines.join("").replace(SELECTION_SIGNS, ""));
  return old === now;
}

/** Whether the selected item is `wanted`, or is the only one that begins so. An item's number may be left out. */
function namesSelection(wanted: string, frame: Menu): boolean {
  const labelsOf = (line: string): string[] => [wordsOf(line), wordsOf(line).replace(/^\d+ /, "")];
  const selected = selectedLines(frame);
  if ([...selected, ...frame.spans].some((line) => labelsOf(line).includes(wanted))) return true;
  const [only, other] = frame.lines.filter((line) => labelsOf(line).some((label) => label.startsWith(wanted)));
  return only !== undefined && other === undefined && selected.includes(only);
}

function wordsOf(line: string): string {
  return (line.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
}
