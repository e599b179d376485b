// package.json pins this package, because its later versions depend on a `cookie` that asks for Node 22.

import { randomBytes } from "node:crypto";
import { fastifyCookie } from "@fastify/cookie";
import type { FastifyRequest } from "fastify";
import { LRUCache } from "lru-cache";
import { LIMITS } from "../../protocol/limits.ts";
import { PROOF_HEADER } from "../../protocol/page.ts";
import { isSameSecret } from "../access.ts";
import { createSigner } from "../signer.ts";

const VERSION = "1";
/** Where a sign-in counts: the native and chat routes, but not the one for links, or it could renew itself for ever. */
const ROUTES_WITH_PROOF = /^\/v1\/(?!ui\/link$)|^\/(message|history|clear)$/;

/**
 * Signs a browser in, so that it need not keep the key. Browsers send a cookie to every port of a host, so a server on
 * another port can learn the cookie. Acting therefore also takes a proof, which the page keeps where only its own
 * origin can read it. Both are signed with the key: they outlive a restart, and end when the key changes.
 */
export class SignIns {
  readonly #signer: (text: string) => string;
  /** When each unused link expires. */
  readonly #links = new LRUCache<string, number>({ max: LIMITS.signInLinks });

  constructor(key: string) {
    this.#signer = createSigner(key, `tagent sign-in ${VERSION}`);
  }

  createCode(): string {
    const code = randomBytes(24).toString("base64url");
    this.#links.set(code, Date.now() + LIMITS.signInLinkMs);
    return code;
  }

  /** Uses up a link's code. Returns true at most once for each code. */
  redeem(code: string): boolean {
    const expires = this.#links.get(code) ?? 0;
    this.#links.delete(code);
    return Date.now() < expires;
  }

  /** The `Set-Cookie` header and the proof for the page that sent `request`. */
  open(request: FastifyRequest): { cookie: string; proof: string } {
    const origin = request.headers.origin ?? `${request.protocol}://${request.host}`;
    const claim = [VERSION, Date.now() + LIMITS.signInMs, Buffer.from(origin).toString("base64url")].join(".");
    return {
      cookie: cookieHeader(request, `${claim}.${this.#sign("cookie", claim)}`, LIMITS.signInMs),
      proof: this.#sign("proof", claim),
    };
  }

  /** The `Set-Cookie` header that signs a browser out. */
  close(request: FastifyRequest): string {
    return cookieHeader(request, "", 0);
  }

  admits(request: FastifyRequest): boolean {
    const route = request.routeOptions.url ?? "";
    const claim = this.#claimOf(request);
    if (claim === undefined) return false;
    // A stream is read-only, and opened by `EventSource`, which can send no proof.
    if (request.routeOptions.config.streamOf) return true;
    return ROUTES_WITH_PROOF.test(route) && isSameSecret(proofOf(request), this.#sign("proof", claim));
  }

  /**
   * The claim in the request's cookie, if it is signed and current, and the request comes from the origin that it
   * names.
   */
  #claimOf(request: FastifyRequest): string | undefined {
    const { cookie: cookies = "", origin, "sec-fetch-site": site = "same-origin" } = request.headers;
    const pattern = new RegExp(`^(${VERSION}\\.(\\d+)\\.([\\w-]+))\\.([\\w-]+)`);
    const [, claim = "", expires, home = "", signature = ""] =
      pattern.exec(fastifyCookie.parse(cookies)[cookieName(request)] ?? "") ?? [];
    const isHome =
      site === "same-origin" && (origin === undefined || origin === Buffer.from(home, "base64url").toString());
    return isHome && Date.now() < Number(expires) && isSameSecret(signature, this.#sign("cookie", claim))
      ? claim
      : undefined;
  }

  #sign(purpose: "cookie" | "proof", claim: string): string {
    return this.#signer(`${purpose} ${claim}`);
  }
}

/** The name includes the port, so that two servers on one host do not overwrite each other's cookie. */
function cookieName({ host }: FastifyRequest): string {
  return `tagent_${/:(\d+)$/.exec(host)?.[1] ?? "default"}`;
}

function cookieHeader(request: FastifyRequest, value: string, lifetimeMs: number): string {
  const secure = request.headers.origin?.startsWith("https:");
  const options = { maxAge: lifetimeMs / 1000, path: "/", httpOnly: true, sameSite: "strict", secure } as const;
  return fastifyCookie.serialize(cookieName(request), value, options);
}

function proofOf({ headers }: FastifyRequest): string {
  return String(headers[PROOF_HEADER] ?? headers["sec-websocket-protocol"]?.replace(`${PROOF_HEADER}.`, "") ?? "");
}
