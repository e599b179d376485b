import type { FastifyInstance } from "fastify";
import { ATTEMPT_HEADER, parseAttempt } from "../../protocol/handover.ts";
import { type Input, OPERATIONS, type OperationName } from "../../protocol/operations.ts";
import { callerGone, NDJSON, requestError, writeLine } from "../http.ts";
import type { Services } from "../services.ts";

/** Serves each native operation at `POST /v1/<name>`. */
export function operationRoutes(app: FastifyInstance, services: Services): void {
  for (const name of Object.keys(OPERATIONS) as OperationName[]) {
    const { summary, input, reply } = OPERATIONS[name];
    const openApi = { id: name.replaceAll("/", "_"), summary, body: input, reply };
    app.post(`/v1/${name}`, { config: { openApi } }, async (request, reply) => {
      const progress =
        request.headers.accept === NDJSON ? (text: string) => writeLine(reply, { progress: text }) : undefined;
      const attempt = parseAttempt(request.headers[ATTEMPT_HEADER]);
      const result = await services
        .call(name, (request.body ?? {}) as Input<typeof name>, { signal: callerGone(reply), progress, attempt })
        .catch((error: unknown) => (reply.raw.headersSent ? requestError(error, reply) : Promise.reject(error)));
      if (!reply.raw.headersSent) return result;
      writeLine(reply, result);
      reply.raw.end();
      return reply;
    });
  }
}
