import type { FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import { validate } from "../../api/call.ts";
import type { Services } from "../../services.ts";
import { invalidSession } from "./errors.ts";

const params = z.object({ sessionId: z.string() });
const query = z.object({ userId: z.string().optional() });

export async function startSession({ executeSessions, cluster }: Services): Promise<{ sessionId: string }> {
  const { id } = executeSessions.open();
  await cluster?.announce(id);
  return { sessionId: id };
}

export async function endSession(
  request: FastifyRequest,
  reply: FastifyReply,
  services: Services,
): Promise<FastifyReply> {
  const { sessionId } = validate(params, request.params);
  const { userId } = validate(query, request.query);
  const session = services.executeSessions.find(sessionId);
  if (!session) return passToOwner(reply, services, sessionId, request.url);
  if (userId !== undefined) session.checkUser(userId);
  await services.executeSessions.remove(session);
  return reply.send({ sessionId, ended: true });
}

/** Passes a request on to the server that has the session. */
export async function passToOwner(
  reply: FastifyReply,
  { cluster }: Services,
  id: string,
  path: string,
): Promise<FastifyReply> {
  const shared = await cluster?.find(id, reply.request);
  if (!cluster || shared?.kind !== "execute") throw invalidSession();
  await cluster.peers.forward(reply, shared, path);
  return reply;
}
