import { createHmac, scryptSync } from "node:crypto";
import type { FastifyRequest } from "fastify";
import { LIMITS } from "../../protocol/limits.ts";
import { isSameSecret } from "../access.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route only reads one session's stream, so a ticket opens it. This gives that session's id. */
    streamOf?(request: FastifyRequest): unknown;
  }
}

/** Short-lived passes to one session's stream. They are signed, so every server with the same key honours them. */
export class Tickets {
  readonly #key: string;
  #secret: Buffer | undefined;

  constructor(key: string) {
    this.#key = key;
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
    // Stretched, or whoever holds a ticket could try out keys at full speed.
    this.#secret ??= scryptSync(this.#key, "tagent ticket 1", 32);
    return `${expires}.${createHmac("sha256", this.#secret).update(`${expires}:${id}`).digest("base64url")}`;
  }
}
