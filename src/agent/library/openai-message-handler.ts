import { messageOf } from "../../protocol/errors.ts";
import { unlessCancelled } from "../cancellation.ts";
import type { ToolMessage } from "../messages.ts";
import { Action } from "./action.ts";
import type { ActionHandler } from "./main-handler.ts";

interface FunctionCall {
  id: string;
  function?: { name: string; arguments: string };
}

/** Runs the tool calls in a model's message. */
export class OpenAIMessageHandler {
  readonly #handler: ActionHandler;

  constructor(handler: ActionHandler) {
    this.#handler = handler;
  }

  /** Runs every call in order, and resolves to one `tool` message for each. A failure becomes that call's result. */
  async handleMessage(
    message: { tool_calls?: readonly FunctionCall[] | null | undefined },
    { signal = new AbortController().signal }: { signal?: AbortSignal } = {},
  ): Promise<ToolMessage[]> {
    const results: ToolMessage[] = [];
    for (const call of message.tool_calls ?? []) {
      results.push({ role: "tool", tool_call_id: call.id, content: await this.#answer(call, signal) });
    }
    return results;
  }

  async #answer(call: FunctionCall, signal: AbortSignal): Promise<string> {
    if (!call.function) return "Only function calls are supported.";
    try {
      const action = Action.createFrom(call.function);
      if (this.#handler.has?.(action.name) === false) return `Unknown tool: ${action.name}`;
      const result = await unlessCancelled(signal, () => this.#handler.handle(action));
      return typeof result === "string" ? result : (JSON.stringify(result) ?? "(no output)");
    } catch (error) {
      return `Execution error: ${messageOf(error)}`;
    }
  }
}
