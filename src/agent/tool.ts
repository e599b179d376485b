import { z } from "zod";
import { TagentError } from "../protocol/errors.ts";
import type { ToolResult } from "./messages.ts";
import type { FunctionDefinition } from "./model/request.ts";

/** What providers accept as a function's name. */
export const FUNCTION_NAME_LENGTH = 64;
export const FUNCTION_NAME = new RegExp(`^[\\w-]{1,${FUNCTION_NAME_LENGTH}}$`);

export const CANCELLED_WHILE_RUNNING = "Cancelled while it ran.";

export interface ToolContext {
  /** Fires when the message is cancelled. The agent waits for the tool to stop only if that `reportsCancellation`. */
  signal: AbortSignal;
  /** Shows people its output while the tool runs, or the terminal that has that. The model sees only the result. */
  onOutput(text: string, session?: string): void;
  /** Null if the message belongs to no stored conversation. */
  conversation: string | null;
  /** The argument that `secretArgument` named is hidden from people, so whoever approved the call has not read it. */
  hasSecret?: boolean;
  /** Some text of the call has turned out to be a password. From now on it is neither shown nor stored. */
  onSecret?(text: string): void;
}

export interface Tool<Arguments = unknown> {
  name: string;
  description: string;
  /** An object schema. */
  parameters: z.ZodType<Arguments>;
  /** Whether a call waits for `approve`, in a message that has one. */
  needsApproval: boolean;
  /** The call as a person should see it, such as the command line. By default, the name and the arguments. */
  display?(args: Arguments): string;
  /** The name of the argument that holds a password, if this call has one. That is neither shown nor stored. */
  secretArgument?(sent: Record<string, unknown>): string | undefined | Promise<string | undefined>;
  /** After a cancellation it stops its work, and soon resolves to what became of that. */
  reportsCancellation?: boolean;
  run(args: Arguments, context: ToolContext): Promise<ToolResult>;
}

/** Infers the arguments' type from `parameters`. */
export function defineTool<Arguments>(tool: Tool<Arguments>): Tool<Arguments> {
  return tool;
}

/** The tools as the model is told of them. Throws on one that a provider would refuse. */
export function definitionsOf(tools: readonly Tool[]): FunctionDefinition[] {
  return tools.map(({ name, description, parameters }, index) => {
    const refusal = (fault: string, hint: string): TagentError =>
      new TagentError("invalid_argument", `The tool ${JSON.stringify(name)} ${fault}`, hint);
    if (!FUNCTION_NAME.test(name)) {
      throw refusal("has an invalid name", `Use up to ${FUNCTION_NAME_LENGTH} letters, digits, _ and -.`);
    }
    if (tools.findIndex((tool) => tool.name === name) < index) throw refusal("exists twice", "Rename one of them.");
    const schema = schemaForModel(parameters);
    if (schema.type !== "object") throw refusal("does not take an object", "Declare its parameters with z.object().");
    return { name, description, parameters: schema };
  });
}

/** Every byte of it is in the model's context for the whole conversation, so bounds that say nothing are left out. */
export function schemaForModel(parameters: z.ZodType): z.core.JSONSchema.BaseSchema {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(parameters, {
    io: "input",
    unrepresentable: "any",
    override({ jsonSchema }): void {
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      // Some providers refuse a schema with `propertyNames` or a Unicode pattern. The arguments are still checked.
      for (const keyword of ["minLength", "pattern", "propertyNames"]) delete jsonSchema[keyword];
    },
  });
  return schema;
}
