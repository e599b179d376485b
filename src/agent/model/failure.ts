import { z } from "zod";
import { parseObject } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import type { Endpoint } from "./endpoint.ts";

/** How much of an error's text is kept. A proxy's error may be a whole page. */
export const REASON_LENGTH = KIB;

/** As OpenRouter, OpenAI, DeepSeek and Ollama word it. The status is no guide: a wrong path gives a 404 too. */
const NO_SUCH_MODEL =
  /not a valid model|no endpoints found|model not exist|supported (API )?model names|does not support tools|\bmodel\b.{0,200}(not found|does not exist|deprecated)/i;
const NO_PRIVATE_PROVIDER = /no endpoints.{0,100}data policy/i;
const CONTEXT_TOO_LONG = /context.(length|size|window)|prompt is too long/i;

export interface ProviderError {
  reason: string;
  /** The HTTP status, or the one that an error inside a 200 names. */
  status?: number;
  hint?: string;
}

/** The error for a reply that broke off. `text` is what the model had written by then. */
export class UnfinishedReply extends TagentError {
  readonly text: string;

  constructor({ code, message, hint }: TagentError, text: string) {
    super(code, message, hint);
    this.text = text;
  }
}

const sentError = z.object({
  message: z.string().catch(""),
  code: z.coerce.number().optional().catch(undefined),
  /** OpenRouter's message is often only "Provider returned error". */
  metadata: z.object({ raw: z.unknown().optional(), provider_name: z.string().optional() }).optional().catch(undefined),
});

/** The error in a response, if it has one. A 200 is sent early, so a later failure comes in the body or in an event. */
export function reportedError(status: number, body: string): ProviderError | undefined {
  const events = [...body.matchAll(/^data: ?(.*)/gm)].map(([, data]) => data);
  const error = [body, ...events].map((text) => readError(parseObject(text))).find(Boolean);
  if (status < 300) return error;
  return { status, reason: `${status} ${error?.reason ?? body.trim()}`.trim() };
}

/** The `error` field of a reply or a choice. */
export function readError(holder: object | undefined): ProviderError | undefined {
  const { error } = (holder ?? {}) as { error?: unknown };
  if (!error) return undefined;
  const { message, code, metadata } = sentError.safeParse(error).data ?? {};
  const cause = metadata?.raw && [metadata.provider_name, causeIn(metadata.raw)].filter(Boolean).join(": ");
  return { status: code, reason: [message, cause].filter(Boolean).join(": ") || asText(error) };
}

/** `raw` is the body of the upstream provider's error, as text or parsed. */
function causeIn(raw: unknown): string {
  return readError(parseObject(asText(raw)))?.reason ?? asText(raw);
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** The error for a failed request. It has no `cause`: providers quote the key in errors, and causes get logged. */
export function failure(endpoint: Endpoint, error: ProviderError, textSoFar = ""): TagentError {
  const { apiKey } = endpoint;
  const withoutKey = apiKey ? error.reason.replaceAll(apiKey, "[key]") : error.reason;
  const reason = withoutKey.replace(/(?<=:\/\/)[^\s/@]+@/g, "").slice(0, REASON_LENGTH);
  const explained = explain(endpoint, { ...error, reason });
  return textSoFar.trim() ? new UnfinishedReply(explained, textSoFar) : explained;
}

function explain(endpoint: Endpoint, error: ProviderError): TagentError {
  const { baseUrl, model, modelSetting = "the endpoint's model", allowsDataCollection } = endpoint;
  const { reason, status } = error;
  const subject = `The model ${model} at ${URL.canParse(baseUrl) ? new URL(baseUrl).host : "an invalid URL"}`;
  if (status === 429) {
    const hint = "Wait and send the message again, or choose another model.";
    return new TagentError("model_rate_limited", `${subject} is over its rate limit: ${reason}`, hint);
  }
  // These remedies are in the message, since `/message` passes on no hint.
  if (NO_PRIVATE_PROVIDER.test(reason)) {
    const cause = "has no provider that promises not to store or train on your terminals' output";
    const consent = allowsDataCollection
      ? "allow that at openrouter.ai/settings/privacy"
      : "accept that with TAGENT_LLM_DATA_COLLECTION=allow";
    const message = `${subject} ${cause}. Set ${modelSetting} to another model, such as a paid one, or ${consent}`;
    return new TagentError("model_failed", message, `The server said: ${reason}`);
  }
  if (NO_SUCH_MODEL.test(reason)) {
    const remedy = `Set ${modelSetting} to one that it offers`;
    const hint = "The model must be able to call tools. The server lists its models at `/models`, below its base URL.";
    return new TagentError(
      "model_failed",
      `${subject} is not available: ${reason.replace(/\.$/, "")}. ${remedy}`,
      hint,
    );
  }
  return new TagentError("model_failed", `${subject} failed: ${reason}`, error.hint ?? hintFor(error));
}

function hintFor({ reason, status }: ProviderError): string {
  if (status === 401 || status === 403) return "Check the provider's API key.";
  if (status === 402) return "Add credit at the provider, or choose a free model.";
  if (CONTEXT_TOO_LONG.test(reason)) return "Lower TAGENT_AGENT_CONTEXT_SIZE, or begin a new conversation.";
  return "Try again. If it goes on failing, check the base URL and the model's name.";
}
