import { FORMS, readVariable, type Settings } from "../../settings/settings.ts";

/** Models are often withdrawn, so the code names them only here. OpenRouter's default routes to any free model. */
export const DEFAULT_MODELS = { openRouter: "openrouter/free", openAI: "gpt-6-luna" };

const OPENROUTER_URL = "https://openrouter.ai/api/v1";
const OPENROUTER_KEY_PREFIX = "sk-or-";
const OPENAI_URL = "https://api.openai.com/v1";

/** An OpenAI-compatible server. */
export interface Endpoint {
  baseUrl: string;
  apiKey?: string | undefined;
  model: string;
  /** The variable that chooses `model`, for the error if there is no such model. */
  modelSetting?: string | undefined;
  /** Lets OpenRouter choose providers that store what they are sent, or train on it. */
  allowsDataCollection?: boolean | undefined;
  /** Says what the user has to set, if the endpoint cannot be used yet. */
  missing?: string | undefined;
}

/** The chat agent's endpoint. Never throws, so that a server without a key still starts. */
export function resolveEndpoint(llm: Settings["llm"], env: NodeJS.ProcessEnv): Endpoint {
  const baseUrl = llm.baseUrl ?? OPENROUTER_URL;
  const routersModel = filled(env.OPENROUTER_MODEL);
  const server = {
    baseUrl,
    model: llm.model ?? routersModel ?? DEFAULT_MODELS.openRouter,
    modelSetting: !llm.model && routersModel ? "OPENROUTER_MODEL" : "TAGENT_LLM_MODEL",
    allowsDataCollection: llm.allowsDataCollection,
  };
  if (!sameOrigin(baseUrl, OPENROUTER_URL)) return { ...server, apiKey: llm.apiKey };
  // A key that comes without a URL may be any provider's.
  const meantForOpenRouter = llm.baseUrl !== undefined || llm.apiKey?.startsWith(OPENROUTER_KEY_PREFIX);
  const apiKey = (meantForOpenRouter ? llm.apiKey : undefined) ?? filled(env.OPENROUTER_API_KEY);
  const missing = "Set OPENROUTER_API_KEY, or name another OpenAI-compatible server with TAGENT_LLM_BASE_URL.";
  return apiKey ? { ...server, apiKey } : { ...server, missing };
}

/** The endpoint that OpenAI's own variables describe. */
export function resolveOpenAIEndpoint(env: NodeJS.ProcessEnv): Endpoint {
  const baseUrl = filled(env.OPENAI_BASE_URL) ?? OPENAI_URL;
  const apiKey = filled(env.OPENAI_API_KEY);
  const server = {
    baseUrl,
    model: filled(env.OPENAI_MODEL) ?? DEFAULT_MODELS.openAI,
    modelSetting: "OPENAI_MODEL",
    allowsDataCollection: readVariable(env, "TAGENT_LLM_DATA_COLLECTION", FORMS.permission),
  };
  const missing = "Set OPENAI_API_KEY, or name another OpenAI-compatible server with OPENAI_BASE_URL.";
  return apiKey || !sameOrigin(baseUrl, OPENAI_URL) ? { ...server, apiKey } : { ...server, missing };
}

/** Whether the URL is OpenRouter's, including regional addresses such as eu.openrouter.ai. */
export function isOpenRouter(url: string): boolean {
  return URL.canParse(url) && /(^|\.)openrouter\.ai\.?$/.test(new URL(url).hostname);
}

function filled(value: string | undefined): string | undefined {
  return value?.trim() || undefined;
}

function sameOrigin(url: string, other: string): boolean {
  return URL.canParse(url) && new URL(url).origin === new URL(other).origin;
}
