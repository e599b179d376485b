import { attempt } from "../../protocol/attempt.ts";
import { type AssistantMessage, type Message, parseArguments, type ToolCall } from "../messages.ts";
import { type Endpoint, isOpenRouter } from "./endpoint.ts";

export interface FunctionDefinition {
  name: string;
  description?: string;
  /** A JSON Schema. */
  parameters?: Record<string, unknown>;
}

export interface ModelRequest {
  model: string;
  messages: Message[];
  tools?: { type: "function"; function: FunctionDefinition }[];
  tool_choice?: "auto";
  reasoning_effort?: "none";
  /** Sent only to OpenRouter. Other servers may refuse a field that they do not know. */
  provider?: { data_collection: "deny" };
}

interface Amendment {
  /** Matches the error of a provider that needs this amendment. */
  refusal: RegExp;
  amend(request: ModelRequest): ModelRequest;
}

/**
 * What one provider demands, another refuses. Rules based on model names would be unreliable and go stale, so a request
 * is amended only after a provider has said what is wrong with it. The first amendment that matches is used.
 */
export const AMENDMENTS: readonly Amendment[] = [
  // OpenAI's recent models take tools on this API only with reasoning turned off.
  {
    refusal: /set reasoning_effort to 'none'/,
    amend: (request) => ({ ...request, reasoning_effort: "none" }),
  },
  // DeepSeek wants the field even on messages that came without it, such as another model's.
  {
    refusal: /reasoning_content.*(must be passed back|is missing)|missing .?reasoning_content/i,
    amend: (request) => withAnswers(request, (answer) => ({ reasoning_content: "", ...answer })),
  },
  // The conversation began with another model, whose reasoning this one does not know or cannot verify.
  {
    refusal:
      /reasoning(_content|_details)?\W.*(unsupported|not permitted)|extra_forbidden.*reasoning|invalid\W+signature/is,
    amend: (request) =>
      withAnswers(request, ({ role, content, tool_calls }) => ({ role, content, ...(tool_calls && { tool_calls }) })),
  },
];

export function requestFor(
  { model, baseUrl, allowsDataCollection }: Endpoint,
  messages: readonly Message[],
  functions: readonly FunctionDefinition[],
): ModelRequest {
  const tools = functions.map((definition) => ({ type: "function" as const, function: definition }));
  const request: ModelRequest = {
    model,
    messages: [...messages],
    ...(tools.length > 0 && { tools, tool_choice: "auto" }),
    ...(isOpenRouter(baseUrl) && !allowsDataCollection && { provider: { data_collection: "deny" } }),
  };
  return withAnswers(request, (answer) => ({ ...answer, tool_calls: answer.tool_calls?.map(withReadableArguments) }));
}

function withAnswers(request: ModelRequest, change: (answer: AssistantMessage) => AssistantMessage): ModelRequest {
  const messages = request.messages.map((message) => (message.role === "assistant" ? change(message) : message));
  return { ...request, messages };
}

/**
 * Some servers refuse a history with broken arguments, so one bad call would end the conversation for good. The call's
 * result tells the model what was wrong.
 */
function withReadableArguments(call: ToolCall): ToolCall {
  const args = attempt(() => parseArguments(call.function.arguments)) ?? {};
  return Object.keys(args).length > 0 ? call : { ...call, function: { ...call.function, arguments: "{}" } };
}
