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
  /** The request would give a session this name, in a place whose home need not be the name's. */
  newName?: string;
}

/** A user of Open Terminal, with their place, terminals and commands. */
export function userSubject(user = ""): Subject {
  return { keys: [KEYS.place("open-terminal", user)], claims: true };
}

/** The field of a reply that lists things, and the field of each thing by which the list is sorted. */
export type Listing = [items: string, time: string];

/** What the reply lists, if every replica has to be asked. */
export function listingOf({ routeOptions: { url } }: FastifyRequest): Listing | undefined {
  if (url === "/v1/box/list") return ["boxes", "created_at"];
  return url === "/v1/pty/list" || url === PAGE_ROUTES.sessions ? ["sessions", "started_at"] : undefined;
}

/** Undefined if any replica can answer. That is true of listen streams, since Redis has their messages. */
export function subjectOf({ routeOptions, params, query, body, headers, ws }: FastifyRequest): Subject | undefined {
  const { url = "", config } = routeOptions;
  const text = (source: unknown, field: string): string | undefined => {
    const value = (source as Record<string, unknown> | null | undefined)?.[field];
    return typeof value === "string" ? value : undefined;
  };

  if (/^\/v1\/(pty|stream|box)\//.test(url)) {
    const field = (name: string): string | undefined => text(body, name) ?? text(query, name);
    const [id, box, name] = [field("id") ?? field("join"), field("box"), field("name")];
    const newName = url === "/v1/pty/start" ? name : undefined;
    if (id !== undefined) {
      // `cp` takes a box in place of a session.
      const orBox = url === "/v1/pty/archive" ? [KEYS.box(id)] : [];
      return { keys: [KEYS.terminal(id), KEYS.name(id), KEYS.execute(id), ...orBox], newName };
    }
    if (box !== undefined) return { keys: [KEYS.box(box)], newName };
    if (name === undefined) return undefined;
    // All that ask for the same name go to one replica, which can therefore keep the name unique.
    return { keys: [url.startsWith("/v1/box/") ? KEYS.box(name) : KEYS.name(name)], claims: true };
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
