import type { FastifyReply } from "fastify";
import { type ErrorCode, TagentError } from "../../../protocol/errors.ts";
import { requestError } from "../../http.ts";

/** The contract answers 400 for whatever keeps a command from running. These are refusals that it does not know. */
const OWN_STATUS: readonly ErrorCode[] = [
  "unauthorized",
  "forbidden",
  "command_refused",
  "too_large",
  "limit_reached",
  "server_unavailable",
];

export function invalidSession(): TagentError {
  return new TagentError("session_not_found", "Invalid sessionId", "");
}

export function sendError(error: unknown, reply: FastifyReply): FastifyReply {
  const { code, status, message, hint } = requestError(error, reply);
  const text = hint === "" ? message : `${message.replace(/\.$/, "")}. ${hint}`;
  return reply.code(OWN_STATUS.includes(code) ? status : 400).send({ message: text });
}
