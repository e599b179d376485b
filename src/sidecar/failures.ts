import type { BaseLogger } from "pino";
import { TagentError, toTagentError } from "../protocol/errors.ts";
import { packageRemoved } from "../settings/package.ts";

/** An internal error that is in the log already. On its way out, an error may pass several places that log. */
class LoggedFailure extends TagentError {}

/** Turns any error into a `TagentError`. If it is the server's own fault, logs it once, with `context`. */
export function noteFailure(error: unknown, log: Pick<BaseLogger, "error">, context: object): TagentError {
  const failure = toTagentError(error);
  if (failure.code !== "internal" || failure instanceof LoggedFailure) return failure;
  log.error({ err: error, ...context }, "request failed");
  return packageRemoved() ?? new LoggedFailure(failure.code, failure.message, failure.hint, { cause: error });
}
