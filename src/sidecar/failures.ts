import type { BaseLogger } from "pino";
import { type TagentError, toTagentError } from "../protocol/errors.ts";
import { packageRemoved } from "../settings/package.ts";

/** A failure may pass several places that log on its way out. */
const logged = new WeakSet<TagentError>();

/** Any error as one of ours. What is the server's own fault is logged, once, with `context`. */
export function noteFailure(error: unknown, log: Pick<BaseLogger, "error">, context: object): TagentError {
  const failure = toTagentError(error);
  if (failure.code === "internal" && !logged.has(failure)) {
    logged.add(failure);
    log.error({ err: error, ...context }, "request failed");
  }
  return (failure.code === "internal" && packageRemoved()) || failure;
}
