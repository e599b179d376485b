import { messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import { readAtMost } from "../../protocol/read-at-most.ts";
import { cancellation } from "../cancellation.ts";
import type { Message } from "../messages.ts";
import type { Endpoint } from "./endpoint.ts";
import { failure, REASON_LENGTH, reportedError } from "./failure.ts";
import { type Completion, readReply } from "./reply.ts";
import { AMENDMENTS, type FunctionDefinition, type ModelRequest, requestFor } from "./request.ts";

const BAD_REQUEST = [400, 422];

/** Asks the model once. Nothing is retried, except a refused request that one of the `AMENDMENTS` can mend. */
export async function complete(
  endpoint: Endpoint,
  messages: readonly Message[],
  functions: readonly FunctionDefinition[],
  signal: AbortSignal,
): Promise<Completion> {
  if (endpoint.missing) {
    const hint = "Any model that can call tools will do.";
    throw new TagentError("model_not_configured", `No model is set up. ${endpoint.missing}`, hint);
  }
  const untried = new Set(AMENDMENTS);
  let request = requestFor(endpoint.model, messages, functions);
  for (;;) {
    const { status, body } = await post(endpoint, request, signal);
    const error = reportedError(status, body);
    if (!error) return readReply(endpoint, body);
    const amendment = [...untried].find(({ refusal }) => refusal.test(error.reason.slice(0, REASON_LENGTH)));
    if (!amendment || !BAD_REQUEST.includes(error.status ?? 0)) throw failure(endpoint, error);
    untried.delete(amendment);
    request = amendment.amend(request);
  }
}

/** Not through OpenAI's SDK, which sends its OPENAI_* variables to any provider and drops errors of another shape. */
async function post(
  endpoint: Endpoint,
  request: ModelRequest,
  signal: AbortSignal,
): Promise<{ status: number; body: string }> {
  const { baseUrl, apiKey } = endpoint;
  const deadline = AbortSignal.timeout(LIMITS.modelReplyMs);
  try {
    const response = await fetch(`${baseUrl.replace(/\/$/, "")}/chat/completions`, {
      method: "POST",
      headers: {
        accept: "application/json",
        "content-type": "application/json",
        ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      },
      body: JSON.stringify(request),
      signal: AbortSignal.any([signal, deadline]),
    });
    const body = response.body ? await readAtMost(response.body, LIMITS.modelReplyBytes) : Buffer.alloc(0);
    if (!body) throw new Error(`the reply is over ${LIMITS.modelReplyBytes / MIB} MiB`);
    return { status: response.status, body: new TextDecoder().decode(body) };
  } catch (error) {
    if (signal.aborted) throw cancellation();
    const reason = deadline.aborted ? `no reply within ${LIMITS.modelReplyMs / 1000} s` : rootReason(error);
    throw failure(endpoint, { reason });
  }
}

/** `fetch` says only "fetch failed"; what happened is at the end of the chain. */
function rootReason(error: unknown): string {
  return (error instanceof Error && error.cause !== undefined && rootReason(error.cause)) || messageOf(error);
}
