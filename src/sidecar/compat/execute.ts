import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Services } from "../services.ts";
import { openTerminalRoutes } from "./open-terminal/routes.ts";
import { executeInSession } from "./session-execute/execute.ts";

/** Open Terminal's routes, with terminal-agent's share of `POST /execute`: the one path that two APIs have. */
export function sharedExecuteRoutes(app: FastifyInstance, services: Services): Promise<void> {
  return openTerminalRoutes(app, services, {
    takes: (request) => isTerminalAgents(request, services.access.rules.noAuth),
    answer: (request, reply) => executeInSession(request, reply, services),
  });
}

function isTerminalAgents({ body, headers, url }: FastifyRequest, noAuth: boolean): boolean {
  const has = (...fields: string[]): boolean => fields.some((field) => field in Object(body));
  if (has("sessionId", "user", "userId")) return true;
  const hasHeaders = ["authorization", "x-session-id", "x-user-id"].some((name) => headers[name]);
  const isBare = !has("cwd", "env") && !hasHeaders && !url.includes("?");
  return noAuth && isBare;
}
