import { randomUUID } from "node:crypto";
import type { OpenAI } from "openai";
import { z } from "zod";
import { attempt } from "../protocol/attempt.ts";
import { messageOf, TagentError } from "../protocol/errors.ts";
import { KIB, LIMITS, MIB } from "../protocol/limits.ts";
import { cancellation } from "./cancellation.ts";
import type { Endpoint } from "./endpoint.ts";
import { type AssistantMessage, type Message, parseArguments, type ToolCall } from "./messages.ts";

/** A proxy's error may be a whole page. */
const REASON_LENGTH = KIB;

export interface FunctionDefinition {
  name: string;
  description?: string;
  /** A JSON Schema. */
  parameters?: Record<string, unknown>;
}

export interface Completion {
  /** The first choice, as the provider sent it. */
  choice: OpenAI.ChatCompletion.Choice;
  /** Its message, in the form that a history keeps. */
  message: AssistantMessage;
}

/** Compatible servers bend the format: they leave out ids, and send arguments as objects or text in parts. */
const sentCall = z.looseObject({
  id: z.string().nullish(),
  function: z.looseObject({ name: z.string(), arguments: z.unknown().optional() }),
});
const sentMessage = z.object({
  content: z.union([z.string(), z.array(z.object({ text: z.string().optional() }))]).nullish(),
  refusal: z.string().nullish(),
  tool_calls: z.array(sentCall).nullish(),
});
/** OpenRouter sends its 200 early, and reports a later failure in the body. */
const sentError = z.object({ error: z.object({ code: z.unknown().optional(), message: z.string() }) });

/** Asks the model once. Nothing is retried: the SDK's pause between tries has no bound and cannot be cancelled. */
export async function complete(
  endpoint: Endpoint,
  messages: readonly Message[],
  functions: readonly FunctionDefinition[],
  signal: AbortSignal,
): Promise<Completion> {
  if (endpoint.missing) {
    throw new TagentError("model_not_configured", `No model is set up. ${endpoint.missing}`, endpoint.missing);
  }
  const { OpenAI, APIError } = await import("openai");
  const deadline = AbortSignal.timeout(LIMITS.modelReplyMs);
  const tools = functions.map((definition) => ({ type: "function" as const, function: { ...definition } }));
  let reply: OpenAI.ChatCompletion;
  try {
    // The SDK insists on a key, but `fetchFrom` decides which one is sent.
    const options = { baseURL: endpoint.baseUrl, apiKey: "unused", fetch: fetchFrom(endpoint), maxRetries: 0 };
    reply = await new OpenAI({ ...options, logLevel: "off" }).chat.completions.create(
      {
        model: endpoint.model,
        messages: messages.map(withReadableArguments),
        ...(tools.length > 0 && { tools, tool_choice: "auto" }),
      },
      { signal: AbortSignal.any([signal, deadline]) },
    );
  } catch (error) {
    if (signal.aborted) throw cancellation();
    if (deadline.aborted) throw failure(endpoint, `no reply within ${LIMITS.modelReplyMs / 1000} s`);
    throw failure(endpoint, rootReason(error), error instanceof APIError ? error.status : undefined);
  }
  return readReply(endpoint, reply);
}

/** Replaces the SDK's headers, which it fills from OPENAI_* variables whoever the provider is, and bounds the reply. */
function fetchFrom({ apiKey }: Endpoint): typeof fetch {
  const headers = {
    accept: "application/json",
    "content-type": "application/json",
    ...(apiKey && { authorization: `Bearer ${apiKey}` }),
  };
  return async (url, init) => {
    const response = await fetch(url, { ...init, headers });
    let bytes = 0;
    const bounded = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk: Uint8Array, controller: TransformStreamDefaultController<Uint8Array>): void {
        bytes += chunk.length;
        if (bytes > LIMITS.modelReplyBytes) throw new Error(`the reply is over ${LIMITS.modelReplyBytes / MIB} MiB`);
        controller.enqueue(chunk);
      },
    });
    return new Response(response.body?.pipeThrough(bounded), response);
  };
}

/** Some servers refuse a history with broken arguments, so one bad call would end the conversation for good. */
function withReadableArguments(message: Message): Message {
  if (message.role !== "assistant" || !message.tool_calls) return message;
  // The call's result tells the model what was wrong.
  const readable = (call: ToolCall): ToolCall => {
    const args = attempt(() => parseArguments(call.function.arguments)) ?? {};
    return Object.keys(args).length > 0 ? call : { ...call, function: { ...call.function, arguments: "{}" } };
  };
  return { ...message, tool_calls: message.tool_calls.map(readable) };
}

function readReply(endpoint: Endpoint, reply: Partial<OpenAI.ChatCompletion> | undefined): Completion {
  const choice = reply?.choices?.[0];
  const reported = (sentError.safeParse(reply).data ?? sentError.safeParse(choice).data)?.error;
  if (reported) throw failure(endpoint, reported.message, Number(reported.code));
  if (!choice) throw failure(endpoint, "the reply holds no completion");
  const parsed = sentMessage.safeParse(choice.message);
  if (!parsed.success) throw failure(endpoint, `the reply is malformed: ${z.prettifyError(parsed.error)}`);
  const { content, refusal, tool_calls: calls } = parsed.data;
  if (calls && calls.length > LIMITS.toolCallsPerReply) {
    throw failure(endpoint, `the reply has over ${LIMITS.toolCallsPerReply} tool calls`);
  }
  const text = Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : content;
  const message: AssistantMessage = { role: "assistant", content: text || refusal || "" };
  if (calls?.length) message.tool_calls = readCalls(calls);
  return { choice, message };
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

/** `fetch` says only "fetch failed"; what happened is at the end of the chain. */
function rootReason(error: unknown): string {
  return (error instanceof Error && error.cause !== undefined && rootReason(error.cause)) || messageOf(error);
}

/** It carries no `cause`: providers quote the key in their errors, and causes get logged. */
function failure({ apiKey, baseUrl, model }: Endpoint, reason: string, status?: number): TagentError {
  const withoutKey = apiKey ? reason.replaceAll(apiKey, "[key]") : reason;
  const shown = withoutKey.replace(/(?<=:\/\/)[^\s/@]+@/g, "").slice(0, REASON_LENGTH);
  const server = URL.canParse(baseUrl) ? new URL(baseUrl).host : "an invalid URL";
  const subject = `The model ${model} at ${server}`;
  if (status === 429) {
    const hint = "Wait and send the message again, or choose another model.";
    return new TagentError("model_rate_limited", `${subject} is over its rate limit: ${shown}`, hint);
  }
  const refused = status === 401 || status === 403;
  const hint = refused ? "Check the provider's API key." : "Check the base URL and the model's name, and try again.";
  return new TagentError("model_failed", `${subject} failed: ${shown}`, hint);
}
