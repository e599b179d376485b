import { randomUUID } from "node:crypto";
import { z } from "zod";
import { BLANK } from "../protocol/blanking.ts";
import type { AgentEvent, CallToApprove, CallView } from "../protocol/chat.ts";
import type { CallState } from "../protocol/chat-page.ts";
import { messageOf, TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { unlessCancelled } from "./cancellation.ts";
import { parseArguments, resultMessage, type StoredMessage, type ToolCall, type ToolResult } from "./messages.ts";
import type { Secrets } from "./secrets.ts";
import { CANCELLED_WHILE_RUNNING, type Tool, type ToolContext } from "./tool.ts";

/** Decides whether a tool call may run. Any result but `true` denies it. */
export type Approve = (call: CallToApprove, signal: AbortSignal) => boolean | Promise<boolean>;

export interface CallScope {
  tools: readonly Tool[];
  conversation: string | null;
  signal: AbortSignal;
  approve: Approve | undefined;
  emit(event: AgentEvent): void;
}

export interface CallOutcome {
  message: StoredMessage;
  /** The call's part of the response. Clients split the response at markers such as `[Tool: name]`. */
  report: string;
}

interface ValidCall {
  tool: Tool;
  args: unknown;
  /** The call as the tool's `display` words it, if the tool has one. */
  display: string | undefined;
}

/** Carries out one tool call. Never rejects: whatever goes wrong becomes the call's result. */
export async function answerCall(call: ToolCall, scope: CallScope, secrets: Secrets): Promise<CallOutcome> {
  const { name } = call.function;
  // Look for the secret again: the previous call may have brought up a password prompt, or answered one.
  const secret = await secrets.learn(call, scope.tools);
  const sent = secrets.argumentsOf(call);
  const view: CallView = { id: randomUUID(), tool_call_id: call.id, tool: name, display: `${name} ${sent}` };
  let valid: ValidCall | undefined;
  try {
    valid = await validate(call, scope.tools);
  } catch (error) {
    const output = secrets.hide(`Schema validation failed: ${reasonOf(error)}`);
    scope.emit({ type: "call", ...view, display: secrets.hide(view.display) });
    scope.emit({ type: "result", id: view.id, success: false, output });
    return {
      message: { role: "tool", tool_call_id: call.id, content: output },
      report: `[Validation Error] ${output}`,
    };
  }
  const worded = secret === undefined ? valid?.display : undefined;
  view.display = worded ?? `${name} ${JSON.stringify(parseArguments(sent))}`;
  // An approval request shows other calls' secrets. Otherwise a model could hide a command by calling it a secret.
  const asks = scope.approve && valid?.tool.needsApproval;
  scope.emit({ type: "call", ...view, display: asks ? view.display : secrets.hide(view.display) });

  let result: ToolResult;
  if (!valid) result = failed(`Unknown tool: ${name}`);
  else if (secret === BLANK) result = failed(`Not run: ${BLANK} stands for a secret that was not kept. Ask the user.`);
  else {
    const denied = asks ? await denial(view, sent, scope) : undefined;
    // A password prompt may have come up while the person decided. Text that was hidden from them stays a secret.
    const hasSecret = (secret ?? (asks ? await secrets.learn(call, scope.tools) : undefined)) !== undefined;
    result = denied ?? (await run(valid, { id: view.id, hasSecret }, scope, secrets));
  }
  const { success, output } = result;
  scope.emit({ type: "result", id: view.id, success, output: secrets.hide(output) });
  return { message: resultMessage(call, result), report: `[Tool: ${name}] ${success ? "OK" : "FAILED"}\n${output}` };
}

/** Finds the call's tool and checks the arguments. Returns undefined if there is no such tool. */
async function validate(call: ToolCall, tools: readonly Tool[]): Promise<ValidCall | undefined> {
  const sent = parseArguments(call.function.arguments);
  const tool = tools.find(({ name }) => name === call.function.name);
  if (!tool) return undefined;
  const args = await tool.parameters.parseAsync(sent);
  return { tool, args, display: tool.display?.(args) };
}

/** Asks for approval. Returns the result of a call that may not run, or undefined if it may. */
async function denial(view: CallView, sent: string, scope: CallScope): Promise<ToolResult | undefined> {
  const { signal, approve, emit } = scope;
  try {
    const answer = await unlessCancelled(signal, () => {
      emit({ type: "approval", ...view });
      return approve?.({ ...view, arguments: sent }, signal);
    });
    return answer === true
      ? undefined
      : failed("Denied: the user did not allow this call, and it was not run.", "denied");
  } catch (error) {
    return signal.aborted ? notRun() : executionError(error);
  }
}

async function run(
  { tool, args }: ValidCall,
  { id, hasSecret }: { id: string; hasSecret: boolean },
  scope: CallScope,
  secrets: Secrets,
): Promise<ToolResult> {
  const { signal, conversation, emit } = scope;
  if (signal.aborted) return notRun();
  let running = true;
  const context: ToolContext = {
    signal,
    conversation,
    hasSecret,
    onSecret: (text) => secrets.add(text),
    onOutput(text: string, session?: string): void {
      if (running) emit({ type: "output", id, text: secrets.hide(text), session });
    },
  };
  try {
    const graceMs = tool.reportsCancellation ? LIMITS.toolStopMs : 0;
    const { success, output, shown } = await unlessCancelled(signal, () => tool.run(args, context), graceMs);
    return { success, output, shown };
  } catch (error) {
    return signal.aborted ? failed(CANCELLED_WHILE_RUNNING, "stopped") : executionError(error);
  } finally {
    running = false;
  }
}

function failed(output: string, state?: CallState): ToolResult {
  return { success: false, output, shown: state && { state, text: "" } };
}

function notRun(): ToolResult {
  return { ...failed("Cancelled: it was not run."), shown: { state: "stopped", text: "It was not run." } };
}

function executionError(error: unknown): ToolResult {
  const state = error instanceof TagentError && error.code === "command_refused" ? "refused" : "failed";
  return { ...failed(`Execution error: ${messageOf(error)}`), shown: { state, text: messageOf(error) } };
}

function reasonOf(error: unknown): string {
  if (!(error instanceof z.ZodError)) return messageOf(error);
  return error.issues.map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message)).join("; ");
}
