import type { CallState, ShownResult } from "../../protocol/chat-page.ts";
import { TagentError, toTagentError } from "../../protocol/errors.ts";
import type { StepReply } from "../../protocol/operations.ts";
import { stepText, wasCutOff } from "../../protocol/step-text.ts";
import type { ToolResult } from "../messages.ts";
import { CANCELLED_WHILE_RUNNING, type ToolContext } from "../tool.ts";
import type { TerminalTool, ToolReply } from "./terminal-tools.ts";
import type { Terminals } from "./terminals.ts";
import { describeError, describeStep } from "./wording.ts";

const TYPING_TOOL = /^terminal_(run|send|press|click)$/;
/** How long an interrupted command gets to end. */
const INTERRUPT_MS = 3000;

/**
 * Runs the terminal tools for the chat agent, which a person watches and can stop. Over MCP a cancelled call kills
 * nothing. Here it interrupts the command, as Ctrl+C would.
 */
export class ChatTerminals {
  readonly #terminals: Terminals;
  /** The sessions that the agent has typed into, by id or name. One that it only watches is not its to interrupt. */
  readonly #typedInto = new Set<string>();
  readonly #askingForSecret = new Set<unknown>();

  constructor(terminals: Terminals) {
    this.#terminals = terminals;
  }

  /** Models forget to say `secret`, so the answer to a hidden prompt counts as one too. */
  secretArgument(tool: string, { id = this.#terminals.own, secret }: Record<string, unknown>): string | undefined {
    return tool === "terminal_send" && (secret || this.#askingForSecret.has(id)) ? "text" : undefined;
  }

  async run(tool: TerminalTool, args: unknown, { signal, onOutput }: ToolContext): Promise<ToolResult> {
    const types = TYPING_TOOL.test(tool.name);
    let session: string | undefined;
    const onSession = (id: string): void => {
      session = id;
      onOutput("", id);
    };
    try {
      const options = { signal, progress: onOutput, onSession };
      const result = await tool.run(args, this.#terminals, options);
      for (const step of stepsIn(result)) this.#note(step, types);
      return { success: !result.failed, output: result.text, shown: shownOf(result, tool, session) };
    } catch (thrown) {
      if (!signal.aborted) return failureOf(toTagentError(thrown), session);
      // Sessions outlive a server that restarts, and so do their commands.
      const isRestart = signal.reason instanceof TagentError && signal.reason.code === "server_unavailable";
      const isOwn = types || (tool.name === "terminal_wait" && this.#typedInto.has(session ?? ""));
      if (session === undefined) throw thrown;
      if (isOwn && !isRestart) return this.#interrupt(session);
      const text = "The agent stopped waiting. Nothing was interrupted.";
      return {
        success: false,
        output: `${CANCELLED_WHILE_RUNNING} ${text}`,
        shown: { state: "stopped", text, session },
      };
    }
  }

  #note({ id, name = id, state, secret }: StepReply, hasTyped: boolean): void {
    for (const handle of [id, name]) {
      if (hasTyped) this.#typedInto.add(handle);
      if (state === "input" && secret) this.#askingForSecret.add(handle);
      else this.#askingForSecret.delete(handle);
    }
  }

  async #interrupt(id: string): Promise<ToolResult> {
    try {
      const sessions = await this.#terminals.list();
      const isActive = sessions.some((session) => [session.id, session.name].includes(id) && session.app_active);
      // A step would first read all the output so far, which in a flood takes seconds.
      if (isActive) await this.#terminals.call("pty/write", { id, input: "\x03" }, {});
      const step = await this.#terminals.call("pty/wait", { id, timeout_ms: INTERRUPT_MS }, {});
      const shown = shownOfStep(step);
      const hasStopped = step.state === "done" || step.state === "exited";
      const note = `${CANCELLED_WHILE_RUNNING}${isActive ? " Ctrl+C was pressed." : ""}`;
      const output = `${note}\n${describeStep(step, false)}`;
      return { success: false, output, shown: hasStopped ? { ...shown, state: "stopped" } : shown };
    } catch (thrown) {
      // A person may have taken the keyboard.
      const error = toTagentError(thrown);
      const output = `${CANCELLED_WHILE_RUNNING} It could not be interrupted.\n${describeError(error)}`;
      const text = `It could not be interrupted. ${error.message}`;
      return { success: false, output, shown: { state: "failed", text, session: id } };
    }
  }
}

function stepsIn({ reply }: ToolReply): StepReply[] {
  return ("evidence" in reply ? [reply] : (reply.results ?? [])) as StepReply[];
}

/** Without the lines that tell the model its next move. */
function shownOf(result: ToolReply, tool: TerminalTool, session: string | undefined): ShownResult {
  const { id, warning, address, forward, pending } = result.reply;
  const [step] = stepsIn(result);
  if (step && !pending) return forward ? { ...shownOfStep(step), text: result.text } : shownOfStep(step);
  const isRunning = Array.isArray(pending) && pending.length > 0;
  const isAsking = stepsIn(result).some(({ state }) => state === "input");
  const told = result.text.slice(0, result.text.length - (result.status?.length ?? 0));
  return {
    state: result.failed ? "failed" : isAsking ? "input" : isRunning ? "running" : "done",
    text: tool.readOnly || warning || address ? told : "",
    session: typeof id === "string" ? id : session,
  };
}

function shownOfStep(step: StepReply): ShownResult {
  const { id, state, exit_code, prompt = "", screen } = step;
  const hasFailed = Boolean(exit_code) || wasCutOff(step);
  const shownState: CallState = state === "running" || state === "input" ? state : hasFailed ? "failed" : "done";
  const text = stepText(step);
  const question = screen === undefined && !text.trimEnd().endsWith(prompt.trimEnd()) ? prompt : "";
  return { state: shownState, text: text + question, exit_code: exit_code ?? undefined, session: id };
}

function failureOf(error: TagentError, session: string | undefined): ToolResult {
  const state = error.code === "command_refused" ? "refused" : "failed";
  const known = error.code === "session_not_found" ? undefined : session;
  return { success: false, output: describeError(error), shown: { state, text: error.message, session: known } };
}
