import { z } from "zod";
import { TagentError } from "../protocol/errors.ts";
import type { ToolResult } from "./messages.ts";
import type { FunctionDefinition } from "./model/request.ts";

/** What providers accept as a function's name. */
export const FUNCTION_NAME_LENGTH = 64;
export const FUNCTION_NAME = new RegExp(`^[\\w-]{1,${FUNCTION_NAME_LENGTH}}$`);

export const CANCELLED_WHILE_RUNNING = "Cancelled while it ran.";

export interface ToolContext {
  /** Fires when the message is cancelled. The agent then waits only for a tool that has `reportsCancellation`. */
  signal: AbortSignal;
  /** Shows people the tool's live output, or the `session` in which it runs. The model sees only the result. */
  onOutput(text: string, session?: string): void;
  /** The conversation's name, or null if the message belongs to no stored conversation. */
  conversation: string | null;
  /** Whether the argument that `secretArgument` named was hidden, so that whoever approved has not read it. */
  hasSecret?: boolean;
  /** Reports that some text of the call turned out to be a password. From then on it is neither shown nor stored. */
  onSecret?(text: string): void;
}

export interface Tool<Arguments = unknown> {
  name: string;
  description: string;
  /** An object schema. */
  parameters: z.ZodType<Arguments>;
  /** Whether a call waits for `approve`, if the message was sent with that option. */
  needsApproval: boolean;
  /** The call as a person should see it, such as the command line. By default, the name and the arguments. */
  display?(args: Arguments): string;
  /** The name of the argument that holds a password, if this call has one. Its value is neither shown nor stored. */
  secretArgument?(sent: Record<string, unknown>): string | undefined | Promise<string | undefined>;
  /** Whether `run` stops its work when cancelled, and soon resolves with the outcome. */
  reportsCancellation?: boolean;
  run(args: Arguments, context: ToolContext): Promise<ToolResult>;
}

/** Infers the arguments' type from `parameters`. */
export function defineTool<Arguments>(tool: Tool<Arguments>): Tool<Arguments> {
  return tool;
}

/** The tools' definitions for the model. Throws for a tool that a provider would refuse. */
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

/** A tool's JSON Schema, without bounds that say nothing: every byte stays in the model's context throughout. */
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
