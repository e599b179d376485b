import type { CallView } from "../protocol/chat.ts";

export type { AgentEvent, AgentReply, CallView } from "../protocol/chat.ts";

/** Only `true` lets the call run. */
export type Approve = (call: CallView, signal: AbortSignal) => boolean | Promise<boolean>;
