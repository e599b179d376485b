import type { FastifyReply, FastifyRequest } from "fastify";
import type { z } from "zod";
import { callerGone } from "../../http.ts";
import { type Failures, reword } from "./errors.ts";
import type { Users, Visitor } from "./users.ts";
import { validateAsFastApi } from "./validation.ts";

interface RouteArguments<Query, Body> {
  query: Query;
  body: Body;
  params: Record<string, string | undefined>;
  caller: Visitor;
  signal: AbortSignal;
  request: FastifyRequest;
  reply: FastifyReply;
}

/** What a model is told. An operation that has this is in `/openapi.json`, and so a tool. */
export interface ToolDescription {
  id: string;
  summary: string;
  description: string;
  /** Describes each parameter of the path. */
  params?: Record<string, string>;
}

export interface Operation<Query extends z.ZodObject = z.ZodObject, Body extends z.ZodObject = z.ZodObject> {
  method: "GET" | "POST" | "DELETE";
  url: string;
  tool?: ToolDescription;
  query?: Query;
  body?: Body;
  failures?: Failures;
  run(call: RouteArguments<z.output<Query>, z.output<Body>>): Promise<unknown>;
}

/** Declares a route once: its validation, its handler's types and its description all come from this. */
export function operation<Query extends z.ZodObject, Body extends z.ZodObject>(
  declaration: Operation<Query, Body>,
): Operation {
  return declaration;
}

export type Handler = (request: FastifyRequest, reply: FastifyReply) => Promise<unknown>;

export function handlerOf({ query, body, failures, run }: Operation, users: Users): Handler {
  return async (request, reply) => {
    const call = {
      query: query ? validateAsFastApi(query, request.query, "query") : {},
      body: body ? validateAsFastApi(body, request.body, "body") : {},
      params: request.params as Record<string, string>,
      caller: users.callerOf(request, reply),
    };
    return run({ ...call, signal: callerGone(reply), request, reply }).catch((error: unknown) => {
      throw reword(error, failures);
    });
  };
}
