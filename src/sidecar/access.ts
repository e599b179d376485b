import { timingSafeEqual } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { TagentError } from "../protocol/errors.ts";
import { isLoopback } from "../settings/loopback.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route needs no key. */
    open?: boolean;
    /** The route shows the user in `X-User-Id` only what that user has started. All other routes refuse that header. */
    keepsUsersApart?: boolean;
  }
}

export interface AccessRules {
  key: string;
  /** Requests need no key. */
  noAuth: boolean;
  /** Refuse what a web page could send: a foreign `Origin`, or a `Host` that is not loopback, as after DNS rebinding. */
  loopbackOnly: boolean;
}

/** An alternative to the key, such as a ticket. It returns whether it admits the request. */
export type Credential = (request: FastifyRequest) => boolean;

/** Decides which requests the server admits. */
export class Access {
  readonly rules: AccessRules;
  readonly #credentials: Credential[] = [];

  constructor(rules: AccessRules) {
    this.rules = rules;
  }

  /** Guards every route of `app`. Each family of routes words the refusal in its own error handler. */
  guard(app: FastifyInstance): void {
    app.addHook("onRequest", async (request) => this.#check(request));
  }

  accept(credential: Credential): void {
    this.#credentials.push(credential);
  }

  isKey(candidate: string): boolean {
    return isSameSecret(candidate, this.rules.key);
  }

  /** Whether the request has the key or needs none. Other credentials do not count. */
  admitsByKey({ headers }: FastifyRequest): boolean {
    const bearer = /^bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
    return this.rules.noAuth || (bearer !== undefined && this.isKey(bearer));
  }

  /** A front end such as Open WebUI adds the key to what its users send. That must not make them the operator. */
  requireOperator({ headers }: FastifyRequest): void {
    if (headers["x-user-id"] === undefined) return;
    const hint = "Use Open Terminal's routes or /mcp?tools=open-terminal. As the operator, leave the header out.";
    throw new TagentError("forbidden", "A request with X-User-Id is a user's, and this route is the operator's", hint);
  }

  #check(request: FastifyRequest): void {
    const { open, keepsUsersApart } = request.routeOptions.config;
    if (this.rules.loopbackOnly) refuseWebPages(request);
    if (request.is404 || open) return;
    if (!this.admitsByKey(request) && !this.#credentials.some((admits) => admits(request))) {
      const hint = "Send `Authorization: Bearer <key>`; the CLI takes it from TAGENT_API_KEY.";
      throw new TagentError("unauthorized", "Invalid API key", hint);
    }
    if (!keepsUsersApart) this.requireOperator(request);
  }
}

function refuseWebPages({ headers: { host = "", origin }, hostname }: FastifyRequest): void {
  const header = !isLoopback(hostname)
    ? "Host"
    : origin !== undefined && origin !== `http://${host}`
      ? "Origin"
      : undefined;
  if (!header) return;
  const hint = "This server answers only on its loopback address. `tagent serve` with a key serves others.";
  throw new TagentError("forbidden", `The request's ${header} is not this server`, hint);
}

/** Compares in constant time. A wrong length takes as long as a wrong text. */
export function isSameSecret(candidate: string, secret: string): boolean {
  const [given, real] = [Buffer.from(candidate), Buffer.from(secret)];
  const isSameLength = given.length === real.length;
  return timingSafeEqual(isSameLength ? given : real, real) && isSameLength;
}
