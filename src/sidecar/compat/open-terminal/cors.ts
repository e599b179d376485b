import type { FastifyReply, FastifyRequest } from "fastify";
import { Refusal } from "./errors.ts";

/**
 * Which other origins' pages may call. They still need the key: no cookie counts on these routes.
 *
 * @fastify/cors does not fit. It answers `OPTIONS` for every path of the server, and it cannot wait for the body, which
 * tells whether a `POST /execute` is Open Terminal's.
 */
export class Cors {
  readonly #origins: readonly string[];

  constructor(origins: readonly string[]) {
    this.#origins = origins.map((origin) => origin.replace(/\/+$/, "").toLowerCase());
  }

  static isPreflight({ method, headers }: FastifyRequest): boolean {
    return method === "OPTIONS" && Boolean(headers.origin && headers["access-control-request-method"]);
  }

  label(request: FastifyRequest, reply: FastifyReply): void {
    reply.header("vary", [reply.getHeader("vary") ?? [], "Origin"].flat().join(", "));
    if (!this.#allows(request)) return;
    reply.headers({
      "access-control-allow-origin": request.headers.origin,
      "access-control-allow-credentials": "true",
      "access-control-expose-headers": "Content-Disposition",
    });
  }

  answerPreflight(request: FastifyRequest, reply: FastifyReply): FastifyReply {
    if (!this.#allows(request)) throw new Refusal(400, "Disallowed CORS origin");
    return reply
      .header("access-control-allow-methods", "DELETE, GET, HEAD, OPTIONS, PATCH, POST, PUT")
      .header("access-control-allow-headers", request.headers["access-control-request-headers"] ?? "")
      .header("access-control-max-age", 600)
      .send("OK");
  }

  #allows({ headers: { origin } }: FastifyRequest): boolean {
    return origin !== undefined && (this.#origins.includes("*") || this.#origins.includes(origin.toLowerCase()));
  }
}
