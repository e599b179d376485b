import { TagentError } from "../../protocol/errors.ts";
import type { Message } from "../messages.ts";
import { type PromptCount, requireWholePrompt } from "./cut-prompt.ts";
import type { Endpoint } from "./endpoint.ts";
import { failure, REASON_LENGTH } from "./failure.ts";
import { post } from "./post.ts";
import { type Completion, readReply } from "./reply.ts";
import { AMENDMENTS, type FunctionDefinition, requestFor } from "./request.ts";

const BAD_REQUEST = [400, 422];

/**
 * Asks the model for one reply. A refused request is sent again if one of the `AMENDMENTS` can mend it. `previous` is the
 * `prompt` that the last round of the same turn returned.
 */
export async function complete(
  endpoint: Endpoint,
  messages: readonly Message[],
  functions: readonly FunctionDefinition[],
  signal: AbortSignal,
  previous?: PromptCount,
): Promise<Completion & { prompt: PromptCount | undefined }> {
  if (endpoint.missing) {
    const hint = "Any model that can call tools will do.";
    throw new TagentError("model_not_configured", `No model is set up. ${endpoint.missing}`, hint);
  }
  const untried = new Set(AMENDMENTS);
  let request = requestFor(endpoint, messages, functions);
  for (;;) {
    const { body, error } = await post(endpoint, request, signal);
    if (!error) return { prompt: requireWholePrompt(endpoint, request, body, previous), ...readReply(endpoint, body) };
    const amendment = [...untried].find(({ refusal }) => refusal.test(error.reason.slice(0, REASON_LENGTH)));
    if (!amendment || !BAD_REQUEST.includes(error.status ?? 0)) throw failure(endpoint, error);
    untried.delete(amendment);
    request = amendment.amend(request);
  }
}
