import type { FastifyRequest } from "fastify";
import { LIMITS } from "../../protocol/limits.ts";
import { isSameSecret } from "../access.ts";
import { createSigner } from "../signer.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Set on a route that only reads one session's stream, which a ticket may open. Returns that session's id. */
    streamOf?(request: FastifyRequest): unknown;
  }
}

/** Short-lived passes to one session's stream. They are signed, so every server with the same key honours them. */
export class Tickets {
  readonly #signer: (text: string) => string;

  constructor(key: string) {
    this.#signer = createSigner(key, "tagent ticket 1");
  }

  issue(id: string): { ticket: string; expires_at: number } {
    const expires = Date.now() + LIMITS.ticketMs;
    return { ticket: this.#sign(id, expires), expires_at: expires };
  }

  admits(request: FastifyRequest): boolean {
    const id = request.routeOptions.config.streamOf?.(request);
    const { ticket } = request.query as { ticket?: unknown };
    if (typeof id !== "string" || typeof ticket !== "string") return false;
    const expires = Number.parseInt(ticket, 10);
    return expires > Date.now() && isSameSecret(ticket, this.#sign(id, expires));
  }

  #sign(id: string, expires: number): string {
    return `${expires}.${this.#signer(`${expires}:${id}`)}`;
  }
}
