import type { AgentReply } from "../protocol/chat.ts";
import type { TurnEnding } from "../protocol/chat-page.ts";
import { toTagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { cancellation } from "./cancellation.ts";
import type { Dialogue } from "./dialogue.ts";
import { complete } from "./model/complete.ts";
import type { PromptCount } from "./model/cut-prompt.ts";
import type { Endpoint } from "./model/endpoint.ts";
import { UnfinishedReply } from "./model/failure.ts";
import { definitionsOf } from "./tool.ts";
import { answerCall, type CallScope } from "./tool-call.ts";

export interface AgentTurn extends CallScope {
  endpoint: Endpoint;
  maxRounds: number;
}

/** Answers the dialogue's last message. If the turn ends without an answer, the dialogue keeps the reason. */
export async function runTurn(turn: AgentTurn, dialogue: Dialogue): Promise<AgentReply> {
  try {
    const reply = await runRounds(turn, dialogue);
    if (reply.stop === "round_limit") await dialogue.setEnding({ kind: "round_limit" });
    return reply;
  } catch (error) {
    if (error instanceof UnfinishedReply) turn.emit({ type: "text", text: dialogue.secrets.hide(error.text) });
    // A failure to store the ending is ignored, since the original error says more.
    await dialogue.setEnding(endingOf(error)).catch(() => {});
    throw error;
  }
}

/** Asks the model and runs its calls, in order, until it calls nothing or the rounds are used up. */
async function runRounds(turn: AgentTurn, dialogue: Dialogue): Promise<AgentReply> {
  const { secrets } = dialogue;
  const functions = definitionsOf(turn.tools);
  // The response holds the first reports that fit, and a count of the others.
  const reports: string[] = [];
  let [room, omitted]: [number, number] = [LIMITS.chatReportBytes, 0];
  const reply = (stop: AgentReply["stop"], text: string): AgentReply => ({
    response: [...reports, omitted > 0 ? `[Reports left out: ${omitted}]` : "", text]
      .filter((part) => part.trim())
      .map((part) => secrets.hide(part))
      .join("\n\n"),
    text,
    stop,
  });
  let previous: PromptCount | undefined;
  for (let round = 0; round < turn.maxRounds; round++) {
    const { message, prompt } = await complete(turn.endpoint, dialogue.context(), functions, turn.signal, previous);
    previous = prompt;
    for (const call of message.tool_calls ?? []) await secrets.learn(call, turn.tools);
    await dialogue.record(message);
    const text = secrets.hide(message.content);
    if (text.trim()) turn.emit({ type: "text", text });
    if (!message.tool_calls) return reply("done", text);
    for (const call of message.tool_calls) {
      const outcome = await answerCall(call, turn, secrets);
      await dialogue.record(outcome.message);
      room -= Buffer.byteLength(outcome.report);
      if (room >= 0) reports.push(outcome.report);
      else omitted++;
    }
    // Cancel only here, once every call has its result.
    if (turn.signal.aborted) throw cancellation();
  }
  return reply("round_limit", "");
}

function endingOf(error: unknown): TurnEnding {
  const { code, message, hint } = toTagentError(error);
  if (code === "cancelled") return { kind: "stopped" };
  return { kind: "failed", error: message, hint, text: error instanceof UnfinishedReply ? error.text : "" };
}
