import type { FastifyInstance, FastifyReply } from "fastify";
import { ATTEMPT_HEADER, parseAttempt } from "../../protocol/handover.ts";
import { type CallOptions, type Input, OPERATIONS, type OperationName } from "../../protocol/operations.ts";
import { callerGone, NDJSON, requestError, writeLine } from "../http.ts";
import type { Services } from "../services.ts";

/** Serves each native operation at `POST /v1/<name>`. */
export function operationRoutes(app: FastifyInstance, services: Services): void {
  for (const name of Object.keys(OPERATIONS) as OperationName[]) {
    const { summary, input, reply } = OPERATIONS[name];
    const openApi = { id: name.replaceAll("/", "_"), summary, body: input, reply };
    app.post(`/v1/${name}`, { config: { openApi } }, (request, reply) => {
      const attempt = parseAttempt(request.headers[ATTEMPT_HEADER]);
      const input = (request.body ?? {}) as Input<typeof name>;
      return withProgress(reply, (options) => services.call(name, input, { ...options, attempt }));
    });
  }
}

/** Replies with the result of `work`. A caller who accepts lines of JSON first gets its progress. */
export async function withProgress(
  reply: FastifyReply,
  work: (options: CallOptions) => Promise<object>,
): Promise<object> {
  const progress =
    reply.request.headers.accept === NDJSON ? (text: string) => writeLine(reply, { progress: text }) : undefined;
  const result = await work({ signal: callerGone(reply), progress }).catch((error: unknown) =>
    reply.raw.headersSent ? requestError(error, reply) : Promise.reject(error),
  );
  if (!reply.raw.headersSent) return result;
  writeLine(reply, result);
  reply.raw.end();
  return reply;
}
