import { messageOf } from "../../protocol/errors.ts";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import { readAtMost } from "../../protocol/read-at-most.ts";
import { cancellation } from "../cancellation.ts";
import type { Endpoint } from "./endpoint.ts";
import { type ProviderError, reportedError } from "./failure.ts";
import type { ModelRequest } from "./request.ts";

const RETRIES = 3;
/** A provider that asks for a longer pause, as at a daily quota, fails the message at once. */
const LONGEST_PAUSE_MS = 60_000;

interface Outcome {
  body: string;
  error?: ProviderError | undefined;
}

/**
 * Sends one request. OpenAI's SDK decides whether and when to try again, as after a 429 with `Retry-After`. The SDK
 * does no more than that: it would send its OPENAI_* variables to any provider, and it drops errors of another shape.
 */
export async function post(endpoint: Endpoint, request: ModelRequest, signal: AbortSignal): Promise<Outcome> {
  const { OpenAI } = await import("openai");
  const deadline = AbortSignal.timeout(LIMITS.modelReplyMs);
  const stop = AbortSignal.any([signal, deadline]);
  let outcome: Outcome | undefined;
  const tryOnce = async (): Promise<Response> => {
    try {
      const response = await send(endpoint, request, stop);
      outcome = await outcomeOf(response);
      return forSdk(response.headers, outcome.error);
    } catch (error) {
      outcome = { body: "", error: { reason: rootReason(error) } };
      throw error;
    }
  };
  const options = { apiKey: "unused", baseURL: "http://unused.invalid", logLevel: "off" } as const;
  const sdk = new OpenAI({ ...options, maxRetries: RETRIES, timeout: LIMITS.modelReplyMs, fetch: tryOnce });
  // The SDK's pause between two tries does not heed the signal.
  await new Promise((resolve) => {
    stop.addEventListener("abort", resolve, { once: true });
    sdk.post("/", { signal: stop }).then(resolve, resolve);
  });
  if (signal.aborted) throw cancellation();
  if (outcome && !deadline.aborted) return outcome;
  return { body: "", error: { reason: `no reply within ${LIMITS.modelReplyMs / 1000} s` } };
}

function send({ baseUrl, apiKey }: Endpoint, request: ModelRequest, signal: AbortSignal): Promise<Response> {
  return fetch(`${baseUrl.replace(/\/$/, "")}/chat/completions`, {
    method: "POST",
    headers: {
      accept: "application/json",
      "content-type": "application/json",
      ...(apiKey && { authorization: `Bearer ${apiKey}` }),
    },
    body: JSON.stringify(request),
    signal,
  });
}

async function outcomeOf(response: Response): Promise<Outcome> {
  const bytes = response.body ? await readAtMost(response.body, LIMITS.modelReplyBytes) : Buffer.alloc(0);
  if (!bytes) return { body: "", error: { reason: `the reply is over ${LIMITS.modelReplyBytes / MIB} MiB` } };
  const body = new TextDecoder().decode(bytes);
  return { body, error: reportedError(response.status, body) };
}

/** The response from which the SDK decides on a retry. An error inside a 200 is passed on with its own status. */
function forSdk(sent: Headers, error: ProviderError | undefined): Response {
  const headers = new Headers([...sent].filter(([name]) => /^(retry-after(-ms)?|x-should-retry)$/.test(name)));
  const after = sent.get("retry-after") ?? "0";
  const pauseMs = Number(sent.get("retry-after-ms")) || Number(after) * 1000 || Date.parse(after) - Date.now();
  if (pauseMs > LONGEST_PAUSE_MS) headers.set("x-should-retry", "false");
  const { status = 0 } = error ?? {};
  return new Response(null, { status: status >= 400 && status < 600 ? status : 204, headers });
}

/** The message of the innermost `cause`, since `fetch` itself says only "fetch failed". */
function rootReason(error: unknown): string {
  return (error instanceof Error && error.cause !== undefined && rootReason(error.cause)) || messageOf(error);
}
