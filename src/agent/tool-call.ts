import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { AgentEvent, CallView } from "../protocol/chat.ts";
import { messageOf } from "../protocol/errors.ts";
import { unlessCancelled } from "./cancellation.ts";
import { parseArguments, resultMessage, type ToolCall, type ToolMessage, type ToolResult } from "./messages.ts";
import type { Tool } from "./tool.ts";

/** Only `true` lets the call run. */
export type Approve = (call: CallView, signal: AbortSignal) => boolean | Promise<boolean>;

export interface CallScope {
  tools: readonly Tool[];
  conversation: string | null;
  signal: AbortSignal;
  approve: Approve | undefined;
  emit(event: AgentEvent): void;
}

export interface CallOutcome {
  message: ToolMessage;
  /** The call's part of the response. Clients split on its markers. */
  report: string;
}

interface ValidCall {
  tool: Tool;
  args: unknown;
  display: string;
}

/** Never rejects: whatever goes wrong becomes the call's result. */
export async function answerCall(call: ToolCall, scope: CallScope): Promise<CallOutcome> {
  const { name, arguments: text } = call.function;
  const view: CallView = { id: randomUUID(), tool_call_id: call.id, tool: name, display: `${name} ${text}` };
  let valid: ValidCall | undefined;
  try {
    valid = await validate(call, scope.tools);
  } catch (error) {
    const output = `Schema validation failed: ${reasonOf(error)}`;
    scope.emit({ type: "call", ...view });
    scope.emit({ type: "result", id: view.id, success: false, output });
    const message: ToolMessage = { role: "tool", tool_call_id: call.id, content: output };
    return { message, report: `[Validation Error] ${output}` };
  }
  if (valid) view.display = valid.display;
  scope.emit({ type: "call", ...view });
  const result = valid ? await run(valid, view, scope) : failed(`Unknown tool: ${name}`);
  scope.emit({ type: "result", id: view.id, ...result });
  const report = `[Tool: ${name}] ${result.success ? "OK" : "FAILED"}\n${result.output}`;
  return { message: resultMessage(call, result), report };
}

/** Undefined if there is no such tool. */
async function validate(call: ToolCall, tools: readonly Tool[]): Promise<ValidCall | undefined> {
  const sent = parseArguments(call.function.arguments);
  const tool = tools.find(({ name }) => name === call.function.name);
  if (!tool) return undefined;
  const args = await tool.parameters.parseAsync(sent);
  return { tool, args, display: tool.display?.(args) ?? `${tool.name} ${JSON.stringify(sent)}` };
}

async function run({ tool, args }: ValidCall, view: CallView, scope: CallScope): Promise<ToolResult> {
  const { signal, approve, conversation, emit } = scope;
  let running = false;
  const onOutput = (text: string): void => {
    if (running) emit({ type: "output", id: view.id, text });
  };
  try {
    if (approve && tool.needsApproval) {
      const answer = await unlessCancelled(signal, () => {
        emit({ type: "approval", ...view });
        return approve({ ...view }, signal);
      });
      if (answer !== true) return failed("Denied: the user did not allow this call, and it was not run.");
    }
    const { success, output } = await unlessCancelled(signal, () => {
      running = true;
      return tool.run(args, { signal, onOutput, conversation });
    });
    return { success, output };
  } catch (error) {
    if (!signal.aborted) return failed(`Execution error: ${messageOf(error)}`);
    return failed(running ? "Cancelled while it ran." : "Cancelled: it was not run.");
  } finally {
    running = false;
  }
}

function failed(output: string): ToolResult {
  return { success: false, output };
}

function reasonOf(error: unknown): string {
  if (!(error instanceof z.ZodError)) return messageOf(error);
  return error.issues.map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message)).join("; ");
}
