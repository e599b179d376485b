import type { FastifyInstance } from "fastify";
import type { Services } from "../../services.ts";
import { sendError } from "./errors.ts";
import { executeInSession } from "./execute.ts";

/** terminal-agent's routes, at their bare paths and under `/api`. The bare `POST /execute` is in ../execute.ts. */
export function sessionExecuteRoutes(app: FastifyInstance, services: Services): void {
  app.setErrorHandler((error, _request, reply) => sendError(error, reply));
  app.post("/api/execute", (request, reply) => executeInSession(request, reply, services));

  for (const prefix of ["", "/api"]) {
    app.route({
      method: ["GET", "POST"],
      url: `${prefix}/terminal/session`,
      handler: async () => ({ sessionId: services.executeSessions.open().id }),
    });
  }
}
