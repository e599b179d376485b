import { z } from "zod";
import { CALL_STATES, type ShownResult } from "../protocol/chat-page.ts";

/** Loose, because some providers sign their calls and want the signature back. */
const toolCall = z.looseObject({
  id: z.string(),
  type: z.literal("function"),
  function: z.looseObject({ name: z.string(), arguments: z.string() }),
});

const messageSchema = z.discriminatedUnion("role", [
  z.object({ role: z.literal("system"), content: z.string() }),
  z.object({ role: z.literal("user"), content: z.string() }),
  z.object({
    role: z.literal("assistant"),
    content: z.string(),
    tool_calls: z.array(toolCall).optional(),
    // A reasoning model needs its reasoning back. These are OpenRouter's, DeepSeek's and Ollama's fields for it.
    reasoning_details: z.array(z.unknown()).optional(),
    reasoning_content: z.string().optional(),
    reasoning: z.string().optional(),
  }),
  z.object({ role: z.literal("tool"), tool_call_id: z.string(), content: z.string() }),
]);

/** Notes that are stored with a message, for people to see. They are never sent to a model. */
const notesSchema = z.object({
  shown: z
    .object({
      state: z.enum(CALL_STATES),
      text: z.string().optional(),
      exit_code: z.int().optional(),
      session: z.string().optional(),
    })
    .optional()
    .catch(undefined),
  ending: z
    .union([
      z.object({ kind: z.enum(["stopped", "round_limit"]) }),
      z.object({ kind: z.literal("failed"), error: z.string(), hint: z.string(), text: z.string() }),
    ])
    .optional()
    .catch(undefined),
});

export const storedMessageSchema = messageSchema.and(notesSchema);

export type StoredMessage = z.output<typeof storedMessageSchema>;
export type ToolCall = z.output<typeof toolCall>;
export type Message = z.output<typeof messageSchema>;
export type AssistantMessage = Extract<Message, { role: "assistant" }>;
export type ToolMessage = Extract<Message, { role: "tool" }>;

export interface ToolResult {
  success: boolean;
  output: string;
  /** What the chat page shows, where `success` and `output` do not say it all. */
  shown?: ShownResult | undefined;
}

export function withoutNotes({ shown: _shown, ending: _ending, ...message }: StoredMessage): Message {
  return message;
}

export function resultMessage(call: ToolCall, { success, output, shown }: ToolResult): StoredMessage {
  const content = JSON.stringify({ tool: call.function.name, success, output });
  return { role: "tool", tool_call_id: call.id, content, shown };
}

/** Parses a call's arguments, and throws unless they are a JSON object. Models may send no text for `{}`. */
export function parseArguments(text: string): Record<string, unknown> {
  const value: unknown = JSON.parse(text.trim() || "{}");
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw new TypeError("the arguments must be a JSON object");
  }
  return value as Record<string, unknown>;
}

/** Adds a result for each call that a crash left open, since providers refuse a history with an unanswered call. */
export function withEveryCallAnswered(messages: readonly StoredMessage[]): StoredMessage[] {
  const index = messages.findLastIndex(({ role }) => role !== "tool");
  const last = messages[index];
  const answered = messages.length - index - 1;
  const open = last?.role === "assistant" ? (last.tool_calls ?? []).slice(answered) : [];
  const output = "Interrupted: the agent stopped before it recorded a result. The call may have run.";
  return [...messages, ...open.map((call) => resultMessage(call, { success: false, output }))];
}
