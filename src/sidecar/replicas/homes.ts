// Says what a request is about, so that it can go to the replica that has that. No route knows about replicas.

import type { FastifyRequest } from "fastify";
import { PAGE_ROUTES } from "../../protocol/page.ts";

/** These keep more than their places in memory or on disk, so one replica serves all their callers. */
export const POOLS_OF_ONE = new Map([
  ["sandbox", /^\/api\/sandboxterminal\//],
  ["chat", /^\/(message$|history$|clear$|v1\/chat\/)/],
]);

export const KEYS = {
  server: (id: string): string => `server:${id}`,
  terminal: (id: string): string => `terminal:${id}`,
  name: (name: string): string => `name:${name}`,
  execute: (id: string): string => `execute:${id}`,
  pool: (pool: string): string => `pool:${pool}`,
  place: (pool: string, key: string): string => `place:${pool}:${key}`,
};

export interface Subject {
  /** The first one that has a home counts. */
  keys: string[];
  /** The request may make the thing, so whoever is asked first becomes its home. */
  claims?: boolean;
}

/** A user of Open Terminal, with their place, terminals and commands. */
export function userSubject(user = ""): Subject {
  return { keys: [KEYS.place("open-terminal", user)], claims: true };
}

/** Whether the reply lists sessions, and so needs every replica's. */
export function listsSessions({ routeOptions: { url } }: FastifyRequest): boolean {
  return url === "/v1/pty/list" || url === PAGE_ROUTES.sessions;
}

/** Undefined if any replica can answer. Listen streams are among those, since Redis has their messages. */
export function subjectOf({ routeOptions, params, query, body, headers, ws }: FastifyRequest): Subject | undefined {
  const { url = "", config } = routeOptions;
  const text = (source: unknown, field: string): string | undefined => {
    const value = (source as Record<string, unknown> | null | undefined)?.[field];
    return typeof value === "string" ? value : undefined;
  };

  if (/^\/v1\/(pty|stream)\//.test(url)) {
    const id = text(body, "id") ?? text(body, "join") ?? text(query, "id");
    if (id !== undefined) return { keys: [KEYS.terminal(id), KEYS.name(id), KEYS.execute(id)] };
    // One replica sees all starts with a name, and so can keep it unique.
    const name = text(body, "name");
    return name === undefined ? undefined : { keys: [KEYS.name(name)], claims: true };
  }
  if (/^\/mcp\/?$/.test(url)) {
    const server = text(headers, "mcp-session-id")?.split(".")[0];
    return server === undefined ? undefined : { keys: [KEYS.server(server)] };
  }
  if (/^(\/api)?\/(execute$|terminal\/session\/)/.test(url)) {
    const id = text(params, "sessionId") ?? text(body, "sessionId");
    if (id !== undefined) return { keys: [KEYS.execute(id)] };
  }
  if (url === "/api/terminals/:id" && config.keyInFirstFrame)
    return { keys: [KEYS.terminal(text(params, "id") ?? "")] };
  // A socket has not shown its key yet, so it may not make a home.
  if (ws && config.keyInFirstFrame) {
    return { ...userSubject(text(headers, "x-user-id") ?? text(query, "user_id")), claims: false };
  }
  if (config.keepsUsersApart || url.startsWith("/proxy/")) return userSubject(text(headers, "x-user-id"));
  const [pool] = [...POOLS_OF_ONE].find(([, routes]) => routes.test(url)) ?? [];
  return pool === undefined ? undefined : { keys: [KEYS.pool(pool)], claims: true };
}
