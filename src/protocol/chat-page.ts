// What the web page knows of a conversation. The server works on a message whether or not the page stays open, so the
// page holds no state of its own: it asks for the transcript again and again.

/** The routes that exist for the chat page. Each takes a POST with `conversation`. */
export const CHAT_PAGE_ROUTES = {
  transcript: "/v1/chat/page/transcript",
  /** Also takes `message` and `approval`. With no message, the agent resumes the unanswered one. */
  send: "/v1/chat/page/send",
  stop: "/v1/chat/page/stop",
} as const;

/** How a call ended. `running` and `input` mean that the call has returned while its command goes on. */
export const CALL_STATES = ["done", "failed", "running", "input", "denied", "refused", "stopped"] as const;
export type CallState = (typeof CALL_STATES)[number];

/** A call's result as a person is shown it. */
export interface ShownResult {
  state: CallState;
  /** Shown in place of the output, if the output is worded for the model. */
  text?: string | undefined;
  exit_code?: number | undefined;
  /** The terminal session in which the call worked. */
  session?: string | undefined;
}

/** Why the agent stopped before its answer. `text` is as much of the answer as the model had written. */
export type TurnEnding =
  { kind: "stopped" | "round_limit" } | { kind: "failed"; error: string; hint: string; text: string };

export interface CallItem {
  kind: "call";
  tool: string;
  /** JSON, unless the model got it wrong. */
  arguments: string;
  /** Absent until the call has ended. */
  result?: ShownResult | undefined;
}

export type ChatItem = { kind: "user"; text: string } | { kind: "assistant"; text: string } | CallItem | TurnEnding;

/** The first call that has no result yet. */
export interface LiveCall {
  /** Present while the call waits for `POST /v1/chat/approvals/<id>`. `arguments` hides only the call's own secret. */
  approval?: { id: string; arguments: string } | undefined;
  session?: string | undefined;
  /** The end of the call's output so far. */
  text: string;
}

export interface TranscriptReply {
  ok: true;
  model: string;
  /** Says what the user has to set, if no model is set up. */
  missing?: string | undefined;
  working: boolean;
  revision: string;
  /** Left out if the request's `revision` is still the current one. */
  items?: ChatItem[] | undefined;
  live?: LiveCall | undefined;
}
