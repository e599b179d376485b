import { useEffect, useReducer } from "preact/hooks";
import type { ChatEvent, MessageRequest } from "../../protocol/chat.ts";
import { TagentError } from "../../protocol/errors.ts";
import { request } from "../api.ts";
import { type ChatItem, withEvent } from "./transcript.ts";

const ROUND_LIMIT = "The agent has used all its rounds for this message. Ask it to go on.";

/** The last message that this page sent to a conversation. */
export interface SentMessage {
  /** While the agent works: the whole conversation. After that, the server's history has it. */
  items?: ChatItem[];
  cancel: AbortController;
  error?: unknown;
  note?: string;
}

/** Outside any view, since ending a request cancels its message, and a person may look at a terminal meanwhile. */
const turns = new Map<string, SentMessage>();
const changes = new EventTarget();

export function useTurn(conversation: string): SentMessage | undefined {
  const [, redraw] = useReducer((count: number, _event: Event) => count + 1, 0);
  useEffect(() => {
    changes.addEventListener("change", redraw);
    return () => changes.removeEventListener("change", redraw);
  }, []);
  return turns.get(conversation);
}

export function forgetTurn(conversation: string): void {
  turns.get(conversation)?.cancel.abort();
  turns.delete(conversation);
}

/** Never rejects: a failure becomes the turn's `error`. */
export async function sendMessage(
  message: MessageRequest & { conversation: string },
  before: ChatItem[],
): Promise<void> {
  const turn: SentMessage = { cancel: new AbortController() };
  const show = (items: ChatItem[] | undefined): void => {
    turn.items = items;
    changes.dispatchEvent(new Event("change"));
  };
  turns.set(message.conversation, turn);
  show([...before, { kind: "user", text: message.message }]);
  try {
    const response = await request("/message", { body: { ...message, stream: true }, signal: turn.cancel.signal });
    for await (const event of eventsOf(response)) {
      if (event.type === "error") throw new TagentError(event.code, event.details ?? event.error, event.hint);
      if (event.type !== "reply") show(withEvent(turn.items ?? [], event));
      else if (event.stop === "round_limit") turn.note = ROUND_LIMIT;
    }
  } catch (error) {
    if (turn.cancel.signal.aborted) turn.note = "Stopped.";
    else turn.error = error;
  }
  show(undefined);
}

async function* eventsOf(response: Response): AsyncGenerator<ChatEvent> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}
