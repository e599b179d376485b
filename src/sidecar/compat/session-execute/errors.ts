import type { FastifyReply } from "fastify";
import { type ErrorCode, TagentError } from "../../../protocol/errors.ts";
import { requestError } from "../../http.ts";

/** Errors that keep their own status, since the contract does not know them. It answers 400 for every other. */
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
