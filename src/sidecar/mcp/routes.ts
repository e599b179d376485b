import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { TerminalHost } from "../../agent/tools/terminals.ts";
import { Connection } from "../../client/connection.ts";
import { TOOL_SETS } from "../../protocol/mcp.ts";
import { isConfined } from "../../runtime/kinds.ts";
import { validate } from "../api/call.ts";
import { requestError } from "../http.ts";
import type { Services } from "../services.ts";
import type { McpClients } from "./clients.ts";
import type { ToolSet } from "./server.ts";

/** JSON-RPC's code for an error of the server's own. */
const SERVER_ERROR = -32000;

/** MCP over streamable HTTP. */
export function mcpRoutes(app: FastifyInstance, services: Services): void {
  let clients: Promise<McpClients> | undefined;
  services.lifecycle.add({ end: async () => (await clients)?.closeAll() });

  app.setErrorHandler((error, _request, reply) => {
    const { status, code, message, hint } = requestError(error, reply);
    const failure = { code: SERVER_ERROR, message, data: { code, hint } };
    return reply.code(status).send({ jsonrpc: "2.0", id: null, error: failure });
  });
  for (const url of ["/mcp", "/mcp/"]) {
    app.route({
      method: ["GET", "POST", "DELETE"],
      url,
      config: { keepsUsersApart: true },
      async handler(request, reply): Promise<void> {
        clients ??= import("./clients.ts").then(({ McpClients }) => new McpClients(services.cluster?.replicas?.id));
        await (await clients).handle(request, reply, () => chooseTools(request, services));
      },
    });
  }
}

async function chooseTools(request: FastifyRequest, services: Services): Promise<ToolSet> {
  const { query, headers } = request;
  const { callAnywhere: call, settings, deployment, url, access } = services;
  const { tools = deployment?.flags.tools } = validate(z.object({ tools: z.enum(TOOL_SETS).optional() }), query);
  if (tools === "open-terminal") {
    const { openTerminalSet } = await import("./open-terminal-set.ts");
    const identity = Object.entries(headers).filter(([name]) => /^x-(user|session)-id$/.test(name));
    return openTerminalSet((work) => work(new Connection(url, access.rules.key)), Object.fromEntries(identity));
  }
  access.requireOperator(request);
  const { terminalSet } = await import("./terminal-set.ts");
  const hasBox = isConfined(settings.runtime);
  const host: TerminalHost = {
    call,
    maxBytes: settings.maxBytes,
    start: (input, options) => call("pty/start", input, options),
    boxes: {
      image: settings.image,
      create: async (image, options) => (await call("box/create", { image, temporary: true }, options)).name,
    },
    isConfined: async () => hasBox,
  };
  return terminalSet(host, { hasBox });
}
