import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { LIMITS } from "../../../protocol/limits.ts";
import { callerGone } from "../../http.ts";
import type { Users, Visitor } from "../../users.ts";
import { type Failures, Refusal, reword } from "./errors.ts";
import type { Peer } from "./sockets.ts";
import { validateAsFastApi } from "./validation.ts";

interface RouteArguments<Query, Body> {
  query: Query;
  body: Body;
  params: Record<string, string | undefined>;
  visitor: Visitor;
  signal: AbortSignal;
  request: FastifyRequest;
  reply: FastifyReply;
}

/** What a model is told of a route. A route with a description is in `/openapi.json`, and so is a tool. */
export interface ToolDescription {
  id: string;
  summary: string;
  description: string;
  /** Describes each parameter of the path. */
  params?: Record<string, string>;
}

export interface Route<Query extends z.ZodObject = z.ZodObject, Body extends z.ZodObject = z.ZodObject> {
  method: "GET" | "POST" | "DELETE";
  url: string;
  tool?: ToolDescription;
  query?: Query;
  body?: Body;
  failures?: Failures;
  run(call: RouteArguments<z.output<Query>, z.output<Body>>): Promise<unknown>;
  /** The path is a WebSocket too, whose key comes in its first frame. `check` can refuse the upgrade. */
  socket?: { check?(request: FastifyRequest): void; serve(peer: Peer): Promise<void> };
}

/** Declares a route once: its validation, its handler's types and its description all come from this. */
export function route<Query extends z.ZodObject, Body extends z.ZodObject>(declaration: Route<Query, Body>): Route {
  return declaration;
}

export type Handler = (request: FastifyRequest, reply: FastifyReply) => Promise<unknown>;

export function handlerOf({ query, body, failures, run }: Route, users: Users): Handler {
  return async (request, reply) => {
    const call = {
      query: query ? validateAsFastApi(query, request.query, "query") : {},
      body: body ? validateAsFastApi(body, request.body, "body") : {},
      params: request.params as Record<string, string>,
      visitor: visitorOf(request, reply, users),
    };
    return run({ ...call, signal: callerGone(reply), request, reply }).catch((error: unknown) => {
      throw reword(error, failures);
    });
  };
}

export function visitorOf({ headers }: FastifyRequest, reply: FastifyReply, users: Users): Visitor {
  const named = { user: headers["x-user-id"]?.toString(), chat: headers["x-session-id"]?.toString() };
  const { user = "" } = named;
  if (user.length > LIMITS.userIdLength) {
    throw new Refusal(400, `X-User-Id may have at most ${LIMITS.userIdLength} characters`);
  }
  if (user === "" && users.hasAccounts) {
    throw new Refusal(403, "This server has several users, so a request needs an X-User-Id header");
  }
  return users.visitor(named, reply);
}

/** On an upgrade, older versions of Open WebUI name the user only in the query. */
export function userOfSocket({ headers, query }: FastifyRequest, users: Users): string | undefined {
  return (headers["x-user-id"] ?? (users.areApart ? (query as { user_id?: string }).user_id : undefined))?.toString();
}
