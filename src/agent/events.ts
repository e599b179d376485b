/** One call of a tool. */
export interface CallView {
  /** Never repeats, as providers' ids do, so a late approval cannot reach another call. */
  id: string;
  /** The provider's id, which the history holds. */
  tool_call_id: string;
  tool: string;
  /** The model's own text: escape it for a page or a terminal. */
  display: string;
}

/** Each `call` is followed by at most one `approval`, any `output`, and exactly one `result`, all with its `id`. */
export type AgentEvent =
  | { type: "text"; text: string }
  | ({ type: "call" } & CallView)
  | ({ type: "approval" } & CallView)
  | { type: "output"; id: string; text: string }
  | { type: "result"; id: string; success: boolean; output: string };

/** Only `true` lets the call run. */
export type Approve = (call: CallView, signal: AbortSignal) => boolean | Promise<boolean>;
