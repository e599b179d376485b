// Says what a request is about, such as a session or a user. The request can then go to the replica that has that thing,
// which is called its home. No route knows about replicas.

import type { FastifyRequest } from "fastify";
import { PAGE_ROUTES } from "../../protocol/page.ts";

/** Pools whose APIs keep state of their own in memory or on disk, with their routes. One replica serves each as a whole. */
export const POOLS_OF_ONE = new Map([
  ["sandbox", /^\/api\/sandboxterminal\//],
  ["chat", /^\/(message$|history$|clear$|v1\/chat\/)/],
]);

export const KEYS = {
  server: (id: string): string => `server:${id}`,
  terminal: (id: string): string => `terminal:${id}`,
  name: (name: string): string => `name:${name}`,
  execute: (id: string): string => `execute:${id}`,
  box: (name: string): string => `box:${name}`,
  pool: (pool: string): string => `pool:${pool}`,
  place: (pool: string, key: string): string => `place:${pool}:${key}`,
};

export interface Subject {
  /** The request goes to the home of the first key that has a home. */
  keys: string[];
  /** The request may create the thing. If the thing has no home yet, the replica that got the request becomes its home. */
  claims?: boolean;
}

/** A user of Open Terminal, with their place, terminals and commands. */
export function userSubject(user = ""): Subject {
  return { keys: [KEYS.place("open-terminal", user)], claims: true };
}

/** Whether the reply lists sessions, so that every replica has to be asked. */
export function listsSessions({ routeOptions: { url } }: FastifyRequest): boolean {
  return url === "/v1/pty/list" || url === PAGE_ROUTES.sessions;
}

/** Undefined if any replica can answer. That is true of listen streams, since Redis has their messages. */
export function subjectOf({ routeOptions, params, query, body, headers, ws }: FastifyRequest): Subject | undefined {
  const { url = "", config } = routeOptions;
  const text = (source: unknown, field: string): string | undefined => {
    const value = (source as Record<string, unknown> | null | undefined)?.[field];
    return typeof value === "string" ? value : undefined;
  };

  if (/^\/v1\/(pty|stream)\//.test(url)) {
    const id = text(body, "id") ?? text(body, "join") ?? text(query, "id");
    if (id !== undefined) return { keys: [KEYS.terminal(id), KEYS.name(id), KEYS.execute(id)] };
    // All starts with the same name go to one replica, which can therefore keep the name unique.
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
  // This WebSocket sends the API key only in its first frame. Until then it must not claim a home for a user.
  if (ws && config.keyInFirstFrame) {
    return { ...userSubject(text(headers, "x-user-id") ?? text(query, "user_id")), claims: false };
  }
  if (config.keepsUsersApart || url.startsWith("/proxy/")) return userSubject(text(headers, "x-user-id"));
  const [pool] = [...POOLS_OF_ONE].find(([, routes]) => routes.test(url)) ?? [];
  return pool === undefined ? undefined : { keys: [KEYS.pool(pool)], claims: true };
}
