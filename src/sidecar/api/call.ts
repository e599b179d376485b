import { z } from "zod";
import type { Policy } from "../../policy/gate.ts";
import { withBudget } from "../../protocol/budget.ts";
import { TagentError } from "../../protocol/errors.ts";
import { type Call, type Input, OPERATIONS, type OperationName, type Reply } from "../../protocol/operations.ts";
import { noteFailure } from "../failures.ts";
import type { CoreServices } from "../services.ts";
import { COMMANDS_OF } from "./policing.ts";
import { carryOutOnce, type HandlerOptions } from "./repeats.ts";

export type Handlers = {
  [Name in OperationName]: (input: Input<Name>, options: HandlerOptions) => Promise<Reply<Name>>;
};

/** These operations work on what is on disk, so they go ahead even if the session's engine is down. */
const NEED_NO_TERMINAL = ["pty/output", "pty/history", "pty/stop", "pty/purge"];

/**
 * The one way into the native operations, for HTTP, MCP and the command line alike. It validates the input, waits for a
 * session of an earlier server to be restored, asks the command policy, and then runs the handler.
 */
export function createCall(handlers: Handlers, policy: Policy, services: CoreServices): Call {
  const { registry, settings, log, failover } = services;
  return async (name, given, options = {}) => {
    const input = withBudget(name, validate(OPERATIONS[name].input, given) as typeof given, settings.maxBytes);
    const { id, join, secret } = input as { id?: string; join?: string; secret?: boolean };
    const { signal } = options;
    if (failover?.restarting) await failover.restarting;
    try {
      if (name.startsWith("pty/")) {
        const recovery = registry.recover(id ?? join ?? "");
        await (NEED_NO_TERMINAL.includes(name) ? recovery.catch(() => {}) : recovery);
      }
      const commands = settings.policy.enabled && COMMANDS_OF[name]?.(input, registry);
      if (commands) await policy.enforce(commands, { source: name, signal, secret });
      const reply = await carryOutOnce(registry, { name, id, options }, (more) => handlers[name](input, more));
      if (name.startsWith("pty/")) failover?.noteHealthy();
      return reply;
    } catch (error) {
      // A caller may cancel with any reason, which is passed on and not logged as a failure.
      throw signal?.aborted && error === signal.reason ? error : noteFailure(error, log, { operation: name });
    } finally {
      if (id !== undefined) registry.noteCall(id);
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

/** Plain wording for the commonest mistakes: a missing field, or an unknown one, with the right names. */
function plainMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_type" && issue.input === undefined) return "it is required";
  if (issue.code !== "unrecognized_keys" || !(issue.inst instanceof z.ZodObject)) return undefined;
  const known = Object.keys(issue.inst.shape).join(", ") || "none";
  return `there is no field ${issue.keys.map((key) => JSON.stringify(key)).join(" or ")} (it takes: ${known})`;
}
