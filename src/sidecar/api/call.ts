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

export type Handlers = { [Name in OperationName]: (input: Input<Name>, options: CallOptions) => Promise<Reply<Name>> };

/** The one way into the native operations, for HTTP, MCP and the command line alike. */
export function createCall(handlers: Handlers): Call {
  return async (name, input, options = {}) => {
    const valid = validate(OPERATIONS[name].input, input) as typeof input;
    return handlers[name](valid, options);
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
