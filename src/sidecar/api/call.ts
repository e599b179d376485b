import type { Logger } from "pino";
import { z } from "zod";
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
  const result = schema.safeParse(input, { error: plainMessage });
  if (result.success) return result.data;
  const faults = result.error.issues.map(
    ({ path, message }) => `${path.join(".") || "request"}: ${message.replace(/^Invalid input: /, "")}`,
  );
  throw new TagentError("invalid_argument", `Invalid ${faults.join("; ")}`, "Correct it and try again.");
}

/** For the commonest mistakes, which a model or a person can mend only if told the right name. */
function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type" && issue.input === undefined) return "it is required";
  if (issue.code !== "unrecognized_keys" || !(issue.inst instanceof z.ZodObject)) return undefined;
  const known = Object.keys(issue.inst.shape).join(", ") || "none";
  return `there is no field ${issue.keys.map((key) => JSON.stringify(key)).join(" or ")} (it takes: ${known})`;
}
