import type { FastifyReply } from "fastify";
import { TagentError } from "../protocol/errors.ts";
import { KIB, MIB } from "../protocol/limits.ts";
import { noteFailure } from "./failures.ts";

export const NDJSON = "application/x-ndjson";

/** Aborts when the caller goes away before its reply is complete. */
export function callerGone(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  const check = (): void => {
    if (!reply.raw.writableFinished) controller.abort();
  };
  if (reply.raw.destroyed) check();
  else reply.raw.once("close", check);
  return controller.signal;
}

/** With its first line of progress, a reply becomes a stream of JSON lines that ends in the result or the error. */
export function writeLine(reply: FastifyReply, line: object): void {
  if (!reply.raw.headersSent) reply.hijack().raw.writeHead(200, { "content-type": NDJSON });
  reply.raw.write(`${JSON.stringify(line)}\n`);
}

/** Turns any error of a request into a `TagentError`, and logs it if it is the server's fault. */
export function requestError(error: unknown, reply: FastifyReply): TagentError {
  const { statusCode = 500, message = "" } = error as { statusCode?: number; message?: string };
  if (statusCode === 413) {
    const { bodyLimit } = reply.request.routeOptions;
    const most = bodyLimit < MIB ? `${bodyLimit / KIB} KiB` : `${bodyLimit / MIB} MiB`;
    return new TagentError("too_large", `A request may have at most ${most}`, "Send less at a time.");
  }
  if (statusCode < 500) {
    return new TagentError("invalid_argument", message, "Send a JSON object, with `Content-Type: application/json`.");
  }
  return noteFailure(error, reply.log, { route: reply.request.routeOptions.url });
}
