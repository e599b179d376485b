import { ChatAgent, DEFAULT_CONVERSATION, type SendOptions } from "../../agent/chat-agent.ts";
import { type Endpoint, resolveEndpoint } from "../../agent/endpoint.ts";
import { StateDirectory } from "../../client/state.ts";
import type { Pool } from "../../places/pool.ts";
import type { AgentEvent, AgentReply, MessageRequest } from "../../protocol/chat.ts";
import { LIMITS } from "../../protocol/limits.ts";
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
  readonly #pool: Pool;
  readonly #workspaces = new Map<string, Workspace>();
  /** The messages that run or wait. */
  readonly #messages = new Map<AbortController, { conversation: string; reply: Promise<unknown> }>();
  /** The latest deletion under way of each conversation. They never reject. */
  readonly #deletions = new Map<string, Promise<unknown>>();

  constructor(services: Services, pool: Pool) {
    const { settings, log } = services;
    this.#services = services;
    this.#pool = pool;
    this.agent = new ChatAgent({
      endpoint: endpointOf(services),
      directory: new StateDirectory(settings.home).conversationsPath,
      maxRounds: settings.agent.maxRounds,
      onWarning: (message) => log.warn(message),
    });
  }

  get isIdle(): boolean {
    return this.#messages.size + this.#deletions.size === 0;
  }

  send(request: MessageRequest, gone: AbortSignal, onEvent?: (event: AgentEvent) => void): Promise<AgentReply> {
    const { message, conversation = DEFAULT_CONVERSATION, model, max_rounds: maxRounds, approval } = request;
    const workspace = this.#workspaceOf(conversation);
    // With no room for another conversation, the agent is about to refuse this one.
    if (this.#workspaces.size < LIMITS.conversations) this.#workspaces.set(conversation, workspace);
    const cancel = new AbortController();
    const options: SendOptions = {
      conversation,
      model,
      maxRounds,
      onEvent,
      tools: workspace.tools,
      signal: AbortSignal.any([gone, cancel.signal]),
      approve: approval ? (call, signal) => this.approvals.ask({ ...call, conversation }, signal) : undefined,
    };
    // A deletion that is under way would take this message's container with it.
    const reply = Promise.resolve(this.#deletions.get(conversation)).then(() => this.agent.send(message, options));
    this.#messages.set(cancel, { conversation, reply });
    return reply.finally(() => this.#messages.delete(cancel));
  }

  /** Cancels the conversation's messages, and removes it with its terminals and its container. */
  delete(conversation: string): Promise<boolean> {
    const cancelled = [...this.#messages].filter(([, message]) => message.conversation === conversation);
    for (const [cancel] of cancelled) cancel.abort();
    const workspace = this.#workspaceOf(conversation);
    this.#workspaces.delete(conversation);
    const earlier = [this.#deletions.get(conversation), ...cancelled.map(([, { reply }]) => reply)];
    const deleted = Promise.allSettled(earlier).then(() =>
      this.agent.delete(conversation).finally(() => workspace.remove()),
    );
    const over: Promise<void> = Promise.allSettled([deleted]).then(() => {
      if (this.#deletions.get(conversation) === over) this.#deletions.delete(conversation);
    });
    this.#deletions.set(conversation, over);
    return deleted;
  }

  async cancelAll(): Promise<void> {
    for (const cancel of this.#messages.keys()) cancel.abort();
    await Promise.allSettled([...this.#messages.values()].map(({ reply }) => reply));
    await Promise.all(this.#deletions.values());
  }

  #workspaceOf(key: string): Workspace {
    return this.#workspaces.get(key) ?? new Workspace(this.#services, this.#pool, key);
  }
}

function endpointOf({ settings, deployment }: Services): Endpoint {
  const endpoint = resolveEndpoint(settings.llm, deployment?.env ?? {});
  return endpoint.missing && !deployment ? { ...endpoint, missing: SIDECAR_HAS_NO_MODEL } : endpoint;
}
