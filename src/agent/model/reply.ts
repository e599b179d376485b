import { randomUUID } from "node:crypto";
import type { OpenAI } from "openai";
import { z } from "zod";
import { parseObject } from "../../protocol/attempt.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { AssistantMessage, ToolCall } from "../messages.ts";
import type { Endpoint } from "./endpoint.ts";
import { failure, type ProviderError, readError } from "./failure.ts";

export interface Completion {
  /** The first choice, as the provider sent it. */
  choice: OpenAI.ChatCompletion.Choice;
  /** That choice's message, in the form that a history keeps. */
  message: AssistantMessage;
}

/** The values of `finish_reason` that say that the model has finished, as OpenAI and compatible servers spell them. */
const FINISHED = /^(stop|stop_sequence|eos|eos_token|end_turn|completed?|tool_calls?|tool_use|function_call)$/i;
const CALLED = /^(tool|function)_/i;

/** Every other `finish_reason` is a failure. These get a specific message; the last two are DeepSeek's. */
const EXPLAINED = new Map<string, ProviderError>([
  ["error", { reason: "the provider broke off its reply" }],
  [
    "length",
    {
      reason: "the reply was cut off at the model's length limit",
      hint: "Ask for less at a time. If the model's context is small, lower TAGENT_AGENT_CONTEXT_SIZE.",
    },
  ],
  ["content_filter", { reason: "the provider's content filter cut the reply", hint: "Reword the message." }],
  ["insufficient_system_resource", { reason: "the provider ran short of resources, and broke off its reply" }],
  ["aborted", { reason: "the provider broke off its reply" }],
]);

/** Compatible servers bend the format: they leave out ids, and send arguments as objects or text in parts. */
const sentCall = z.looseObject({
  id: z.string().nullish(),
  function: z.looseObject({ name: z.string(), arguments: z.unknown().optional() }),
});
const sentText = z.object({
  content: z.union([z.string(), z.array(z.object({ text: z.string().optional() }))]).nullish(),
  refusal: z.string().nullish(),
});
const sentMessage = sentText.extend({
  tool_calls: z.array(sentCall).nullish(),
  reasoning_details: z.array(z.unknown()).optional().catch(undefined),
  reasoning_content: z.string().optional().catch(undefined),
  reasoning: z.string().optional().catch(undefined),
});

/** Parses a reply. Throws if the model did not finish, since the reply's tool calls may then be cut short too. */
export function readReply(endpoint: Endpoint, body: string): Completion {
  const choice = parseObject<Partial<OpenAI.ChatCompletion>>(body)?.choices?.[0];
  if (!choice) throw failure(endpoint, { reason: "the reply holds no completion", hint: "Check the base URL." });
  const content = textOf(sentText.safeParse(choice.message).data ?? {});
  const unfinished = readError(choice) ?? whyUnfinished(choice, content);
  if (unfinished) throw failure(endpoint, unfinished, content);
  const parsed = sentMessage.safeParse(choice.message);
  if (!parsed.success) throw failure(endpoint, { reason: `the reply is malformed: ${z.prettifyError(parsed.error)}` });
  const { tool_calls: calls, reasoning_details, reasoning_content, reasoning } = parsed.data;
  if (calls && calls.length > LIMITS.toolCallsPerReply) {
    throw failure(endpoint, { reason: `the reply has over ${LIMITS.toolCallsPerReply} tool calls` });
  }
  const message: AssistantMessage = { role: "assistant", content };
  if (calls?.length) message.tool_calls = readCalls(calls);
  if (reasoning_content !== undefined) message.reasoning_content = reasoning_content;
  // OpenRouter sends both fields, and `reasoning_details` includes the text of `reasoning`.
  if (reasoning_details?.length) message.reasoning_details = reasoning_details;
  else if (reasoning) message.reasoning = reasoning;
  return { choice, message };
}

function whyUnfinished(choice: OpenAI.ChatCompletion.Choice, content: string): ProviderError | undefined {
  const hasCalls = Boolean(choice.message?.tool_calls?.length);
  const isEmpty = !hasCalls && content.trim() === "";
  // OpenRouter may give `stop` for Gemini's MALFORMED_FUNCTION_CALL, so the native reason is checked too. Providers
  // have too many words for success to list, so a reason that is not in capitals is checked only for an empty reply.
  const native = String((choice as { native_finish_reason?: unknown }).native_finish_reason ?? "");
  const reasons = [choice.finish_reason, (isEmpty || /^[A-Z_]+$/.test(native)) && native].filter(Boolean).map(String);
  const bad = reasons.find((reason) => !FINISHED.test(reason));
  if (bad) return EXPLAINED.get(bad) ?? { reason: `the model did not finish its reply (${bad})` };
  if (!hasCalls && CALLED.test(choice.finish_reason)) return { reason: "the reply ends in a tool call, but has none" };
  // Some servers give no reason at all.
  return isEmpty && reasons.length === 0 ? { reason: "the reply is empty, and does not say why" } : undefined;
}

function textOf({ content, refusal }: z.output<typeof sentText>): string {
  return (Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : content) || refusal || "";
}

function readCalls(calls: readonly z.output<typeof sentCall>[]): ToolCall[] {
  const taken = new Set<string>();
  return calls.map((call) => {
    const id = call.id && !taken.has(call.id) ? call.id : `call_${randomUUID().replaceAll("-", "")}`;
    taken.add(id);
    const sent = call.function.arguments ?? {};
    const text = typeof sent === "string" ? sent : JSON.stringify(sent);
    return { ...call, id, type: "function", function: { ...call.function, arguments: text } };
  });
}
