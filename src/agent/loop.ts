import type { AgentReply } from "../protocol/chat.ts";
import { LIMITS } from "../protocol/limits.ts";
import { cancellation } from "./cancellation.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Message } from "./messages.ts";
import { complete } from "./model.ts";
import { definitionsOf } from "./tool.ts";
import { answerCall, type CallScope } from "./tool-call.ts";

export interface AgentTurn extends CallScope {
  endpoint: Endpoint;
  maxRounds: number;
  /** What the model is shown of the conversation now. */
  context(): Message[];
  record(message: Message): Promise<void>;
}

/** Asks the model and runs its calls, in order, until it calls nothing or the rounds are used up. */
export async function runTurn(turn: AgentTurn, content: string): Promise<AgentReply> {
  const functions = definitionsOf(turn.tools);
  // The response holds the first reports that fit, and a count of the others.
  const reports: string[] = [];
  let [room, omitted]: [number, number] = [LIMITS.chatReportBytes, 0];
  const reply = (stop: AgentReply["stop"], text: string): AgentReply => ({
    response: [...reports, omitted > 0 ? `[Reports left out: ${omitted}]` : "", text]
      .filter((part) => part.trim())
      .join("\n\n"),
    text,
    stop,
  });
  await turn.record({ role: "user", content });
  for (let round = 0; round < turn.maxRounds; round++) {
    const { message } = await complete(turn.endpoint, turn.context(), functions, turn.signal);
    await turn.record(message);
    if (message.content.trim()) turn.emit({ type: "text", text: message.content });
    if (!message.tool_calls) return reply("done", message.content);
    for (const call of message.tool_calls) {
      const outcome = await answerCall(call, turn);
      await turn.record(outcome.message);
      room -= Buffer.byteLength(outcome.report);
      if (room >= 0) reports.push(outcome.report);
      else omitted++;
    }
    // Only now, when every call has its result.
    if (turn.signal.aborted) throw cancellation();
  }
  return reply("round_limit", "");
}
