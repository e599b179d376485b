import { readFile } from "node:fs/promises";
import type { FastifyInstance } from "fastify";
import { z } from "zod";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { OPERATIONS } from "../../protocol/operations.ts";
import { LINK_FRAGMENT, PAGE_ROUTES, type SessionsReply } from "../../protocol/page.ts";
import { overviewOf } from "../../sessions/viewing/overview.ts";
import { buildId, packagePath } from "../../settings/package.ts";
import { validate } from "../api/call.ts";
import type { Services } from "../services.ts";
import { SignIns } from "./sign-ins.ts";

const ASSETS = {
  "index.html": "text/html; charset=utf-8",
  "main.js": "text/javascript; charset=utf-8",
  "main.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
  "FiraCode-VF.woff2": "font/woff2",
  "licenses.txt": "text/plain; charset=utf-8",
};
const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script", "style", "font", "img", "connect"].map((kind) => `${kind}-src 'self'`),
    ...["base-uri", "form-action", "frame-ancestors"].map((directive) => `${directive} 'none'`),
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cache-control": "no-cache",
};

/** Options for the routes that anyone may call, which therefore take only a small body. */
const OPEN = { config: { open: true }, bodyLimit: LIMITS.signInBytes };
const credentials = z.union([z.object({ code: z.string() }), z.object({ key: z.string() })], "a `code` or a `key`");

/** The web page: its files, its sign-in and its list of sessions. */
export function pageRoutes(app: FastifyInstance, { access, call, registry }: Services): void {
  const signIns = new SignIns(access.rules.key);
  access.accept((request) => signIns.admits(request));

  for (const [name, type] of Object.entries(ASSETS)) {
    app.get(name === "index.html" ? "/" : `/assets/${name}`, OPEN, async (_request, reply) => {
      const content = await readFile(packagePath(`dist/web/${name}`));
      return reply.headers(HEADERS).type(type).send(content);
    });
  }

  app.post(PAGE_ROUTES.link, async () => ({ ok: true, path: `/${LINK_FRAGMENT}${signIns.createCode()}` }));

  app.post(PAGE_ROUTES.signIn, OPEN, async (request, reply) => {
    const given = validate(credentials, request.body);
    if ("code" in given && !signIns.redeem(given.code)) {
      throw new TagentError("unauthorized", "This link has been used, or has expired", "`tagent ui` makes a new one.");
    }
    if ("key" in given && !access.isKey(given.key)) {
      throw new TagentError("unauthorized", "That is not this server's key", "Check it, and try again.");
    }
    const { cookie, proof } = signIns.open(request);
    return reply.header("set-cookie", cookie).send({ ok: true, proof });
  });

  app.post(PAGE_ROUTES.signOut, (request, reply) =>
    reply.header("set-cookie", signIns.close(request)).send({ ok: true }),
  );

  const server = { started_at: Date.now(), build: buildId() };
  app.post(PAGE_ROUTES.sessions, async (request): Promise<SessionsReply & { ok: true }> => {
    const { sessions } = await call("pty/list", validate(OPERATIONS["pty/list"].input, request.body ?? {}));
    return { ok: true, sessions: sessions.map((info) => overviewOf(info, registry.find(info.id))), server };
  });
}
