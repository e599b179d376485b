import { LIMITS } from "../../protocol/limits.ts";
import { FORMS, readVariable } from "../../settings/settings.ts";
import { cancellation } from "../cancellation.ts";
import type { Message } from "../messages.ts";
import { complete } from "../model/complete.ts";
import { resolveOpenAIEndpoint } from "../model/endpoint.ts";
import type { Completion } from "../model/reply.ts";
import type { FunctionDefinition } from "../model/request.ts";
import { FUNCTION_NAME, FUNCTION_NAME_LENGTH } from "../tool.ts";
import { trim } from "../trim.ts";
import { TurnQueue } from "../turn-queue.ts";
import type { ActionHandler } from "./main-handler.ts";
import { OpenAIMessageHandler } from "./openai-message-handler.ts";

/** A function as callers declare it: its name may be any text, and `required` may stand beside `parameters`. */
interface Definition extends FunctionDefinition {
  required?: readonly string[];
}

interface FunctionTool {
  type: "function";
  function: Definition;
}

/** A conversation with the model that OPENAI_API_KEY, OPENAI_MODEL and OPENAI_BASE_URL name. */
export class OpenAIAdapter {
  messages: Message[] = [];
  tools: FunctionTool[] = [];
  readonly #messageHandler: OpenAIMessageHandler;
  readonly #queue = new TurnQueue();

  constructor(handler: ActionHandler) {
    this.#messageHandler = new OpenAIMessageHandler(handler);
  }

  addTool(definition: Definition): this {
    this.tools.push({ type: "function", function: definition });
    return this;
  }

  addTools(definitions: readonly Definition[] | Readonly<Record<string, Definition>>): this {
    for (const definition of Object.values(definitions)) this.addTool(definition);
    return this;
  }

  setTools(tools: FunctionTool[]): this {
    this.tools = tools;
    return this;
  }

  /** Asks the model once, runs its calls and records their results. The model sees those with the next text. */
  notifyAi(
    text: string,
    { signal = new AbortController().signal }: { signal?: AbortSignal } = {},
  ): Promise<Completion["choice"]> {
    return this.#queue.run(signal, async () => {
      this.messages.push({ role: "user", content: text });
      const offered = byProviderName(this.tools);
      const functions = [...offered].map(([name, definition]) => forProvider(name, definition));
      const budget = readVariable(process.env, "TAGENT_AGENT_CONTEXT_SIZE", FORMS.positiveSize);
      const context = trim(this.messages, budget ?? LIMITS.modelContextBytes);
      const { choice, message } = await complete(resolveOpenAIEndpoint(process.env), context, functions, signal);
      const calls = message.tool_calls?.map(({ id, function: called }) => ({
        id,
        function: { ...called, name: offered.get(called.name)?.name ?? called.name },
      }));
      const results = await this.#messageHandler.handleMessage({ tool_calls: calls }, { signal });
      this.messages.push(message, ...results);
      if (signal.aborted) throw cancellation();
      return choice;
    });
  }
}

/** Gives each definition a unique name that providers accept. Of two definitions with one name, the later wins. */
function byProviderName(tools: readonly FunctionTool[]): Map<string, Definition> {
  const declared = new Map(tools.map((tool) => [tool.function.name, tool.function]));
  const offered = new Map<string, Definition>();
  for (const [name, definition] of declared) {
    let alias = name;
    if (!FUNCTION_NAME.test(name)) {
      const stem = name.replace(/[^\w-]/g, "_");
      alias = stem.slice(0, FUNCTION_NAME_LENGTH);
      for (let copy = 2; declared.has(alias) || offered.has(alias); copy++) {
        alias = `${stem.slice(0, FUNCTION_NAME_LENGTH - `_${copy}`.length)}_${copy}`;
      }
    }
    offered.set(alias, definition);
  }
  return offered;
}

function forProvider(name: string, { required, ...definition }: Definition): FunctionDefinition {
  if (!required) return { ...definition, name };
  const inside: unknown = definition.parameters?.required;
  const all = new Set([...(Array.isArray(inside) ? inside : []), ...required]);
  return { ...definition, name, parameters: { type: "object", ...definition.parameters, required: [...all] } };
}
