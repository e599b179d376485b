import type { FastifyInstance, RouteShorthandOptions } from "fastify";
import type { Services } from "../../services.ts";
import { sendError } from "./errors.ts";
import { executeInSession } from "./execute.ts";
import { reportHealth } from "./health.ts";
import { listen } from "./listen.ts";
import { endSession, startSession } from "./sessions.ts";

const STREAM: RouteShorthandOptions = {
  exposeHeadRoute: false,
  config: { streamOf: (request) => (request.params as { sessionId: string }).sessionId },
};

/** terminal-agent's routes, at their bare paths and under `/api`. The bare `POST /execute` is in ../execute.ts. */
export function sessionExecuteRoutes(app: FastifyInstance, services: Services): void {
  app.setErrorHandler((error, _request, reply) => sendError(error, reply));
  app.post("/api/execute", { config: { forwardable: true } }, (request, reply) =>
    executeInSession(request, reply, services),
  );

  for (const prefix of ["", "/api"]) {
    app.route({
      method: ["GET", "POST"],
      url: `${prefix}/terminal/session`,
      handler: () => startSession(services),
    });
    app.delete(`${prefix}/terminal/session/:sessionId`, { config: { forwardable: true } }, (request, reply) =>
      endSession(request, reply, services),
    );
    for (const path of ["/terminal/listen/:channel/:sessionId", "/terminal/:channel/:sessionId"]) {
      app.get(prefix + path, STREAM, (request, reply) => listen(request, reply, services));
    }
    app.get(`${prefix}/healthcheck`, { config: { open: true } }, (_request, reply) => reportHealth(reply, services));
  }
}
