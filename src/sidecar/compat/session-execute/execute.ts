import { randomUUID } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { TagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { validate } from "../../api/call.ts";
import type { Services } from "../../services.ts";
import { invalidSession, sendError } from "./errors.ts";
import { passToOwner } from "./sessions.ts";

/** The session and user of a bare `{"command"}` under `--no-auth`. Each server behind one Redis needs its own id. */
const IMPLICIT = { idPrefix: "implicit-", user: { id: "tagent", email: "tagent@localhost" } };

const identity = z
  .string()
  .max(LIMITS.userIdLength)
  .regex(/^[^\0]*$/, "must not contain a NUL character");
export const executeBody = z.object({
  command: z.string(),
  sessionId: z.string().optional(),
  user: z.object({ id: identity.min(1), email: identity }).optional(),
  userId: identity.min(1).optional(),
  tty: z.boolean().optional(),
  timeoutMs: z.int().min(0).optional(),
});

/** Answers a `POST /execute` of the session API. It words its own errors, so a route of any family may call it. */
export async function executeInSession(
  request: FastifyRequest,
  reply: FastifyReply,
  services: Services,
): Promise<FastifyReply> {
  const { executeSessions, access, jobs } = services;
  try {
    access.requireOperator(request);
    const { sessionId, userId, user: named, ...job } = validate(executeBody, request.body);
    const user = named ?? (userId === undefined ? undefined : { id: userId });
    if (access.rules.noAuth && sessionId === undefined && !user) {
      const known = executeSessions.list().find(({ id }) => id.startsWith(IMPLICIT.idPrefix));
      const session = known ?? executeSessions.open(IMPLICIT.idPrefix + randomUUID());
      const result = await executeSessions.execute(session, { ...job, user: IMPLICIT.user });
      return reply.send({ ...result, sessionId: session.id });
    }
    if (sessionId === undefined) throw invalidSession();
    const session = executeSessions.find(sessionId);
    if (!session) {
      // No job starts here, but this server's policy also holds for what it passes on.
      await jobs.permit({ source: "execute", command: job.command });
      return await passToOwner(reply, services, sessionId, "/api/execute");
    }
    if (!user) throw new TagentError("invalid_argument", "The body names no user", 'Add "user": {"id", "email"}.');
    return reply.send(await executeSessions.execute(session, { ...job, user }));
  } catch (error) {
    return sendError(error, reply);
  }
}
