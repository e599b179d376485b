// The key of the unsent messages. They may hold a password, so they are in storage that ends with the tab.
import { useLayoutEffect, useReducer } from "preact/hooks";
import { attempt, parseObject } from "../../protocol/attempt.ts";

const DRAFTS_KEY = "tagent.drafts.v1";

const drafts = new Map(parseObject<[string, string][]>(sessionStorage.getItem(DRAFTS_KEY) ?? undefined));
const changes = new EventTarget();

export function useDrafts(): ReadonlyMap<string, string> {
  const [, redraw] = useReducer((count: number, _event: Event) => count + 1, 0);
  useLayoutEffect(() => {
    changes.addEventListener("change", redraw);
    return () => changes.removeEventListener("change", redraw);
  }, []);
  return drafts;
}

export function setDraft(conversation: string, text: string): void {
  if (text === "") drafts.delete(conversation);
  else drafts.set(conversation, text);
  // A draft that is too large for the storage still lasts in memory until a reload.
  attempt(() => sessionStorage.setItem(DRAFTS_KEY, JSON.stringify([...drafts])));
  changes.dispatchEvent(new Event("change"));
}

/** Empties the draft at once, so that it cannot be sent twice, and puts it back if `send` fails. */
export async function sendDraft(conversation: string, send: (text: string) => Promise<unknown>): Promise<void> {
  const text = drafts.get(conversation) ?? "";
  if (text.trim() === "") return;
  setDraft(conversation, "");
  try {
    await send(text);
  } catch (error) {
    setDraft(conversation, text + (drafts.get(conversation) ?? ""));
    throw error;
  }
}
