import { createHash, timingSafeEqual } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { TagentError } from "../protocol/errors.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The route needs no key. */
    open?: boolean;
  }
}

export interface AccessRules {
  key: string;
  /** Requests need no key. */
  noAuth: boolean;
  /** Refuse what a web page could send: a foreign `Origin`, or a `Host` that a rebound name would have. */
  loopbackOnly: boolean;
}

/** Another way in than the key. It says whether it admits this very request. */
export type Credential = (request: FastifyRequest) => boolean;

export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(hostname);
}

/** Who gets in. */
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

  #check(request: FastifyRequest): void {
    if (this.rules.loopbackOnly) refuseWebPages(request);
    if (request.is404 || request.routeOptions.config.open) return;
    if (this.admitsByKey(request)) return;
    if (this.#credentials.some((admits) => admits(request))) return;
    const hint = "Send `Authorization: Bearer <key>`; the CLI takes it from TAGENT_API_KEY.";
    throw new TagentError("unauthorized", "Invalid API key", hint);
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

/** Compares in constant time. */
export function isSameSecret(candidate: string, secret: string): boolean {
  return timingSafeEqual(digest(candidate), digest(secret));
}

/** Of equal length for any text, as a comparison in constant time needs. */
function digest(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
