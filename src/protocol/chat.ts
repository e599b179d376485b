// The chat routes' wire types. They import nothing at run time, so that the web page can use them.
import type { ErrorCode } from "./errors.ts";

/** The body of `POST /message`. */
export interface MessageRequest {
  message: string;
  /** Default "default". `GET /history` and `POST /clear` take it too, in the query or the body. */
  conversation?: string;
  model?: string;
  max_rounds?: number;
  /** Each call that types, starts or ends something waits for `POST /v1/chat/approvals/<id>`. */
  approval?: boolean;
  /** The reply is one `ChatEvent` a line (application/x-ndjson), and ends with a `reply` or an `error`. */
  stream?: boolean;
}

/** One call of a tool. */
export interface CallView {
  /** Unique, unlike providers' ids, so that a late approval cannot reach another call. */
  id: string;
  /** The provider's id, which the history holds. */
  tool_call_id: string;
  tool: string;
  /** The call in words. The text comes from the model, so escape it for a page or a terminal. */
  display: string;
}

export interface CallToApprove extends CallView {
  /** The arguments as JSON, with any password replaced by "[secret]". */
  arguments: string;
}

/** Each `call` is followed by at most one `approval`, any `output`, and exactly one `result`, all with its `id`. */
export type AgentEvent =
  | { type: "text"; text: string }
  | ({ type: "call" } & CallView)
  | ({ type: "approval" } & CallView)
  /** A terminal tool sends no `text` before its result. It names the `session` that has its output instead. */
  | { type: "output"; id: string; text: string; session?: string | undefined }
  | { type: "result"; id: string; success: boolean; output: string };

export interface AgentReply {
  /** Each call's report and then the model's last text, with blank lines between. */
  response: string;
  /** The model's last text alone. Empty at the round limit. */
  text: string;
  stop: "done" | "round_limit";
}

/** The body of a failure of `/message`, `/history` or `/clear`. */
export interface ChatFailure {
  error: string;
  details?: string;
}

export type ChatEvent =
  AgentEvent | ({ type: "reply" } & AgentReply) | ({ type: "error"; code: ErrorCode; hint: string } & ChatFailure);

export interface ConversationSummary {
  name: string;
  /** The start of the first message, unless someone has chosen a title. */
  title: string;
  /** Whether someone has chosen the title. */
  titled?: boolean | undefined;
  created_at: string;
  updated_at: string;
}

/** `GET /v1/chat/conversations`, latest first. `DELETE` there, with `?conversation=<name>`, removes one. */
export interface ConversationsReply {
  ok: true;
  conversations: ConversationSummary[];
}

/** The body of `POST /v1/chat/title`. An empty title restores the one taken from the first message. */
export interface TitleRequest {
  conversation: string;
  title: string;
}

export interface PendingCall extends CallToApprove {
  conversation: string;
}

/** `GET /v1/chat/approvals`: the calls that wait, oldest first. */
export interface ApprovalsReply {
  ok: true;
  approvals: PendingCall[];
}

/** The body of `POST /v1/chat/approvals/<id>`. */
export interface ApprovalRequest {
  approved: boolean;
}
