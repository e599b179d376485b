// What the web page knows of a conversation. The server works on a message whether or not the page stays open, so the
// page holds no state of its own: it asks for the transcript again and again.

/** The routes that exist for the chat page. Each takes a POST with `conversation`. */
export const CHAT_PAGE_ROUTES = {
  transcript: "/v1/chat/page/transcript",
  /** With `message` and `approval`. With no message, it goes on with the one that is unanswered. */
  send: "/v1/chat/page/send",
  stop: "/v1/chat/page/stop",
} as const;

/** How a call ended. With `running` and `input`, it has returned while its command goes on. */
export const CALL_STATES = ["done", "failed", "running", "input", "denied", "refused", "stopped"] as const;
export type CallState = (typeof CALL_STATES)[number];

/** A call's result as a person is shown it. */
export interface ShownResult {
  state: CallState;
  /** In place of the output, where that is worded for the model. */
  text?: string | undefined;
  exit_code?: number | undefined;
  /** The terminal session that it worked in. */
  session?: string | undefined;
}

/** Why the agent stopped before its answer. `text` is as much of that as the model had written. */
export type TurnEnding =
  { kind: "stopped" | "round_limit" } | { kind: "failed"; error: string; hint: string; text: string };

export interface CallItem {
  kind: "call";
  tool: string;
  /** JSON, unless the model got it wrong. */
  arguments: string;
  /** Absent until it has ended. */
  result?: ShownResult | undefined;
}

export type ChatItem = { kind: "user"; text: string } | { kind: "assistant"; text: string } | CallItem | TurnEnding;

/** The first call that has no result yet. */
export interface LiveCall {
  /** Present while it waits for `POST /v1/chat/approvals/<id>`. Only its own secret is hidden in these arguments. */
  approval?: { id: string; arguments: string } | undefined;
  session?: string | undefined;
  /** The end of its output so far. */
  text: string;
}

export interface TranscriptReply {
  ok: true;
  model: string;
  /** Present if no model is set up: what to set. */
  missing?: string | undefined;
  working: boolean;
  revision: string;
  /** Left out if the request's `revision` is still the current one. */
  items?: ChatItem[] | undefined;
  live?: LiveCall | undefined;
}
