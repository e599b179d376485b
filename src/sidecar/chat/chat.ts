import { ChatAgent, DEFAULT_CONVERSATION } from "../../agent/chat-agent.ts";
import { type Endpoint, resolveEndpoint } from "../../agent/endpoint.ts";
import { StateDirectory } from "../../client/state.ts";
import type { AgentEvent, AgentReply, MessageRequest } from "../../protocol/chat.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Places } from "../places.ts";
import type { Services } from "../services.ts";
import { Approvals } from "./approvals.ts";
import { Workspace } from "./workspace.ts";

const SIDECAR_HAS_NO_MODEL =
  "Run `tagent serve` with OPENROUTER_API_KEY, or set TAGENT_LLM_BASE_URL and restart the sidecar.";

/** The server's chat agent, with a workspace for each conversation. */
export class Chat {
  readonly agent: ChatAgent;
  readonly approvals = new Approvals();
  readonly #services: Services;
  readonly #places: Places;
  readonly #workspaces = new Map<string, Workspace>();
  /** The messages that run or wait. */
  readonly #messages = new Map<AbortController, { conversation: string; reply: Promise<unknown> }>();

  constructor(services: Services, places: Places) {
    const { settings, log } = services;
    this.#services = services;
    this.#places = places;
    this.agent = new ChatAgent({
      endpoint: endpointOf(services),
      directory: new StateDirectory(settings.home).conversationsPath,
      maxRounds: settings.agent.maxRounds,
      onWarning: (message) => log.warn(message),
    });
  }

  get isIdle(): boolean {
    return this.#messages.size === 0;
  }

  send(request: MessageRequest, gone: AbortSignal, onEvent?: (event: AgentEvent) => void): Promise<AgentReply> {
    const { message, conversation = DEFAULT_CONVERSATION, model, max_rounds: maxRounds, approval } = request;
    const workspace = this.#workspaceOf(conversation);
    // With no room for another conversation, the agent is about to refuse this one.
    if (this.#workspaces.size < LIMITS.conversations) this.#workspaces.set(conversation, workspace);
    const cancel = new AbortController();
    const reply = this.agent.send(message, {
      conversation,
      model,
      maxRounds,
      onEvent,
      tools: workspace.tools,
      signal: AbortSignal.any([gone, cancel.signal]),
      approve: approval ? (call, signal) => this.approvals.ask({ ...call, conversation }, signal) : undefined,
    });
    this.#messages.set(cancel, { conversation, reply });
    return reply.finally(() => this.#messages.delete(cancel));
  }

  /** Cancels the conversation's messages, and removes it with its terminals and its container. */
  async delete(conversation: string): Promise<boolean> {
    for (const [cancel, message] of this.#messages) if (message.conversation === conversation) cancel.abort();
    const workspace = this.#workspaceOf(conversation);
    this.#workspaces.delete(conversation);
    const deleted = await this.agent.delete(conversation);
    await workspace.remove();
    return deleted;
  }

  async cancelAll(): Promise<void> {
    for (const cancel of this.#messages.keys()) cancel.abort();
    await Promise.allSettled([...this.#messages.values()].map(({ reply }) => reply));
    await Promise.allSettled([...this.#workspaces.values()].map((workspace) => workspace.settled()));
  }

  #workspaceOf(key: string): Workspace {
    return this.#workspaces.get(key) ?? new Workspace(this.#services, this.#places, key);
  }
}

function endpointOf({ settings, deployment }: Services): Endpoint {
  const endpoint = resolveEndpoint(settings.llm, deployment?.env ?? {});
  return endpoint.missing && !deployment ? { ...endpoint, missing: SIDECAR_HAS_NO_MODEL } : endpoint;
}
