import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Message } from "../../src/agent/messages.ts";

export interface ModelRequest {
  path: string;
  headers: IncomingHttpHeaders;
  body: {
    model: string;
    messages: Message[];
    tools?: { type: string; function: { name: string; description?: string; parameters?: object } }[];
    tool_choice?: string;
    provider?: object;
  };
}

/** Answers one request. */
export type ModelStep = (response: ServerResponse, request: ModelRequest) => unknown;

export interface ScriptedModel {
  /** The base URL, for TAGENT_LLM_BASE_URL or OPENAI_BASE_URL. */
  url: string;
  requests: ModelRequest[];
  /** Adds steps. Each request takes the next; with none left it gets a 500. */
  script(...steps: ModelStep[]): void;
  stop(): Promise<void>;
}

/** An OpenAI-compatible server on loopback. Like a provider, it answers 400 if a call and its result are parted. */
export async function startModel(...steps: ModelStep[]): Promise<ScriptedModel> {
  const requests: ModelRequest[] = [];
  const server = createServer(async (incoming, response) => {
    try {
      const body = (await json(incoming)) as ModelRequest["body"];
      const request = { path: incoming.url ?? "", headers: incoming.headers, body };
      requests.push(request);
      await (refusalOf(request) ?? steps.shift() ?? fail(500, "The script has no step left"))(response, request);
    } catch (error) {
      response.destroy(error as Error);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    script: (...more) => void steps.push(...more),
    async stop() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

function refusalOf({ path, body }: ModelRequest): ModelStep | undefined {
  if (path !== "/v1/chat/completions") return fail(404, `No route ${path}`);
  if (!callsArePaired(body.messages)) return fail(400, "Each tool call must be followed by its result");
  if (body.tools?.length === 0) return fail(400, "tools must not be empty");
  if (body.tools?.some((tool) => !/^[\w-]{1,64}$/.test(tool.function.name))) return fail(400, "Invalid function name");
  return undefined;
}

export function callsArePaired(messages: Message[]): boolean {
  let open = new Set<string>();
  for (const message of messages) {
    if (message.role === "tool" ? !open.delete(message.tool_call_id) : open.size > 0) return false;
    if (message.role === "assistant") open = new Set(message.tool_calls?.map(({ id }) => id));
  }
  return open.size === 0;
}

/** Unless it is given other headers, it tells the client not to try again, so that one step answers one request. */
export function send(status: number, body: unknown, headers: object = { "x-should-retry": "false" }): ModelStep {
  return (response) =>
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

export function fail(status: number, message: string, headers?: object): ModelStep {
  return send(status, { error: { message } }, headers);
}

/** A completion whose message has these fields. */
export function answer(fields: object): ModelStep {
  const message = { role: "assistant", content: null, ...fields };
  const hasCalls = (fields as { tool_calls?: unknown[] }).tool_calls?.length;
  const choice = { index: 0, message, finish_reason: hasCalls ? "tool_calls" : "stop" };
  return send(200, { id: "scripted", object: "chat.completion", created: 0, model: "scripted", choices: [choice] });
}

export function say(content: string): ModelStep {
  return answer({ content });
}

/** Calls tools at once, with ids `call_0` and up. Arguments that are a string are sent as they are. */
export function call(...calls: [name: string, args: object | string][]): ModelStep {
  return answer({
    tool_calls: calls.map(([name, args], index) => ({
      id: `call_${index}`,
      type: "function",
      function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
    })),
  });
}

export const drop: ModelStep = (response) => response.destroy();

/** A step that keeps its request waiting: `reached` resolves when it has come, and `release` answers it. */
export function hold(): { step: ModelStep; reached: Promise<unknown>; release(step: ModelStep): void } {
  let arrive: (held: Parameters<ModelStep>) => void;
  const reached = new Promise<Parameters<ModelStep>>((resolve) => {
    arrive = resolve;
  });
  return { step: (...held) => arrive(held), reached, release: (step) => void reached.then((held) => step(...held)) };
}
