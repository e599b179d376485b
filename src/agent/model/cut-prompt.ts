// Ollama drops the start of a prompt that is longer than the model's context, and answers as if nothing had happened.
// The only sign is that the reply counts too few prompt tokens. tagent has no tokenizer, so it compares that count with
// the fewest tokens that the text can have.

import { z } from "zod";
import { parseObject } from "../../protocol/attempt.ts";
import type { Message } from "../messages.ts";
import type { Endpoint } from "./endpoint.ts";
import { failure } from "./failure.ts";
import type { ModelRequest } from "./request.ts";

/** A token holds at most one word, or three digits. Punctuation is not counted, since it may share a word's token. */
const AT_LEAST_A_TOKEN = /[\p{L}\p{M}]{1,16}|\p{N}{1,3}/gu;
/** Ollama's smallest default context is 2,048 tokens, and a cut keeps half. A lower count is a proxy's placeholder. */
const SMALLEST_CUT = 1000;
const OLLAMA = "fp_ollama";

const tokens = z.number().catch(0);
const counted = z.object({
  system_fingerprint: z.unknown().optional(),
  usage: z.object({
    prompt_tokens: tokens,
    // Some gateways leave these cached tokens out of `prompt_tokens`.
    cache_read_input_tokens: tokens,
    cache_creation_input_tokens: tokens,
    prompt_tokens_details: z.object({ cached_tokens: tokens }).catch({ cached_tokens: 0 }),
  }),
});

/** How many tokens a server counted in a request with these messages. */
export interface PromptCount {
  tokens: number;
  messages: readonly Message[];
}

/** Throws if the reply shows that the model has read only a part of the request. */
export function requireWholePrompt(
  endpoint: Endpoint,
  { messages, tools = [] }: ModelRequest,
  body: string,
  previous: PromptCount | undefined,
): PromptCount | undefined {
  const { usage, system_fingerprint: server } = counted.safeParse(parseObject(body)).data ?? {};
  if (!usage || usage.prompt_tokens < SMALLEST_CUT) return undefined;
  const cached = usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
  const read = usage.prompt_tokens + (server === OLLAMA ? 0 : cached + usage.prompt_tokens_details.cached_tokens);
  const whole = fewestTokens([...tools.map((tool) => tool.function.description ?? ""), ...textsOf(messages)]);
  // A router may pass two requests to providers that count differently, so only Ollama's counts are compared.
  const isContinued = server === OLLAMA && previous?.messages.every((it, at) => it.content === messages[at]?.content);
  const grown =
    previous && isContinued ? previous.tokens + fewestTokens(textsOf(messages.slice(previous.messages.length))) : 0;
  const least = Math.max(whole, grown);
  if (read >= least) return { tokens: read, messages };
  // The remedy is in the message, since `/message` passes on no hint.
  throw failure(endpoint, {
    reason:
      `the server cut the prompt to ${read} of at least ${least} tokens, so the model may not have seen the task. ` +
      "Give it a larger context, as with OLLAMA_CONTEXT_LENGTH=32768, or lower TAGENT_AGENT_CONTEXT_SIZE",
    hint: "Allow 3 bytes of TAGENT_AGENT_CONTEXT_SIZE for each token of the context, less 9 KB and room for the reply.",
  });
}

/** The model's own messages are left out, because a chat template may drop parts of them. */
function textsOf(messages: readonly Message[]): string[] {
  return messages.flatMap(({ role, content }) => (role === "assistant" ? [] : content));
}

function fewestTokens(texts: readonly string[]): number {
  return texts.join(" ").match(AT_LEAST_A_TOKEN)?.length ?? 0;
}
