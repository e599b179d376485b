import { randomUUID } from "node:crypto";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { CancelledNotificationSchema, isJSONRPCRequest } from "@modelcontextprotocol/sdk/types.js";
import type { FastifyReply, FastifyRequest } from "fastify";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { callerGone } from "../http.ts";
import { createMcpServer, type ToolSet } from "./server.ts";

interface McpClient {
  transport: StreamableHTTPServerTransport;
  /** The `X-User-Id` of the client's first request. The tools act as that user, or as the operator if there was none. */
  user: unknown;
  /** How many of the client's requests and streams are open. */
  open: number;
  expiry?: NodeJS.Timeout;
}

/** The clients of `/mcp`, by their MCP session id. The client that has been silent longest comes first. */
export class McpClients {
  readonly #clients = new Map<string, McpClient>();
  readonly #idPrefix: string;

  /** A replica puts its own id in front of each MCP session id, so that other replicas know where to pass requests. */
  constructor(replica: string | undefined) {
    this.#idPrefix = replica === undefined ? "" : `${replica}.`;
  }

  /** A request without a session id begins a session, with the tools that `choose` gives. */
  async handle(request: FastifyRequest, reply: FastifyReply, choose: () => Promise<ToolSet>): Promise<void> {
    const gone = callerGone(reply);
    const id = request.headers["mcp-session-id"];
    const user = request.headers["x-user-id"];
    const client = id === undefined ? await this.#admit(await choose(), user) : this.#find(String(id), user);
    const { transport } = client;
    const messages: unknown[] = [request.body].flat();
    // Cancel the calls of a client that disconnects. Their steps would consume output, and the reply would reach nobody.
    gone.addEventListener("abort", () => {
      for (const { id: requestId } of messages.filter(isJSONRPCRequest)) {
        transport.onmessage?.({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } });
      }
    });
    client.open++;
    clearTimeout(client.expiry);
    try {
      await transport.handleRequest(request.raw, reply.hijack().raw, request.body);
    } finally {
      if (--client.open === 0) this.#expireLater(client);
    }
    // A cancelled call gets no reply, so its stream would stay open for ever.
    for (const message of messages) {
      const requestId = CancelledNotificationSchema.safeParse(message).data?.params.requestId;
      if (requestId !== undefined) transport.closeSSEStream(requestId);
    }
  }

  async closeAll(): Promise<void> {
    await Promise.allSettled([...this.#clients.values()].map(({ transport }) => transport.close()));
  }

  #find(id: string, user: unknown): McpClient {
    const client = this.#clients.get(id);
    if (!client || (user !== undefined && user !== client.user)) {
      throw new TagentError("not_found", "MCP session not found", "Initialize a new one.");
    }
    this.#clients.delete(id);
    this.#clients.set(id, client);
    return client;
  }

  async #admit(tools: ToolSet, user: unknown): Promise<McpClient> {
    if (this.#clients.size >= LIMITS.mcpClients) {
      const oldest = [...this.#clients.values()].find(({ open }) => open === 0);
      if (!oldest)
        throw new TagentError("limit_reached", `${LIMITS.mcpClients} MCP clients are connected`, "Close some.");
      await oldest.transport.close();
    }
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => this.#idPrefix + randomUUID(),
      onsessioninitialized: (id) => void this.#clients.set(id, client),
    });
    const client: McpClient = { transport, user, open: 0 };
    const server = createMcpServer(tools);
    server.onclose = (): void => {
      clearTimeout(client.expiry);
      this.#clients.delete(transport.sessionId ?? "");
      tools.leave?.().catch(() => {});
    };
    await server.connect(transport);
    return client;
  }

  /** Few clients end their MCP session, so an idle session is closed after a while. */
  #expireLater(client: McpClient): void {
    if (!this.#clients.has(client.transport.sessionId ?? "")) return;
    client.expiry = setTimeout(() => client.transport.close().catch(() => {}), LIMITS.mcpClientIdleMs).unref();
  }
}
