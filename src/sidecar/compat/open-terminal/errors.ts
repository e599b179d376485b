import type { FastifyReply } from "fastify";
import { FileError, type FileErrorKind } from "../../../files/file-error.ts";
import { requestError } from "../../http.ts";

/** An error reply, in the exact words of Open Terminal's contract. */
export class Refusal extends Error {
  readonly status: number;
  readonly body: object;

  constructor(status: number, detail: string | readonly object[], key: "detail" | "error" = "detail") {
    super(typeof detail === "string" ? detail : "The request is not valid");
    this.status = status;
    this.body = { [key]: detail };
  }
}

/** A route's own status, and perhaps text, for a kind of file error. */
export type Failures = Partial<Record<FileErrorKind, readonly [status: number, detail?: string]>>;

export function reword(error: unknown, failures: Failures = {}): unknown {
  if (!(error instanceof FileError)) return error;
  if (error.kind === "hidden") return new Refusal(403, `${error.message} belongs to another user`);
  const [status = error.status, detail] = failures[error.kind] ?? [];
  const needsRemedy = ["unsupported_encoding", "too_large", "too_slow"].includes(error.kind);
  return new Refusal(status, detail ?? (needsRemedy ? `${error.message}. ${error.hint}` : error.message));
}

export function sendRefusal(error: unknown, reply: FastifyReply): FastifyReply {
  const refusal = error instanceof Refusal ? error : toRefusal(error, reply);
  // The route may have set a file's headers before it failed.
  reply.removeHeader("content-disposition").removeHeader("content-type");
  return reply.code(refusal.status).send(refusal.body);
}

function toRefusal(error: unknown, reply: FastifyReply): Refusal {
  const { code, status, message, hint } = requestError(error, reply);
  if (code === "unauthorized") return new Refusal(status, message);
  const key = /^\/api\/terminals(?!\/user\/)/.test(reply.request.url) ? "error" : "detail";
  return new Refusal(status, `${message}. ${hint}`, key);
}
