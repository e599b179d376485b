import type { Logger } from "pino";
import type { z } from "zod";
import { TagentError } from "../../protocol/errors.ts";
import {
  type Call,
  type CallOptions,
  type Input,
  OPERATIONS,
  type OperationName,
  type Reply,
} from "../../protocol/operations.ts";
import { noteFailure } from "../failures.ts";

export type Handlers = { [Name in OperationName]: (input: Input<Name>, options: CallOptions) => Promise<Reply<Name>> };

/** The one way into the native operations, for HTTP, MCP and the command line alike. */
export function createCall(handlers: Handlers, log: Logger): Call {
  return async (name, input, options = {}) => {
    const valid = validate(OPERATIONS[name].input, input) as typeof input;
    try {
      return await handlers[name](valid, options);
    } catch (error) {
      // A caller may cancel with any reason.
      throw options.signal?.aborted && error === options.signal.reason
        ? error
        : noteFailure(error, log, { operation: name });
    }
  };
}

export function validate<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": "));
  throw new TagentError(
    "invalid_argument",
    `Invalid ${faults.join("; ").replace(/^Invalid /, "")}`,
    "Correct it and try again.",
  );
}
