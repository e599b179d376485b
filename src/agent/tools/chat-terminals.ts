import type { CallState, ShownResult } from "../../protocol/chat-page.ts";
import { TagentError, toTagentError } from "../../protocol/errors.ts";
import type { SessionInfo, StepReply } from "../../protocol/replies.ts";
import { lacksExitCode, stepText } from "../../protocol/step-text.ts";
import type { ToolResult } from "../messages.ts";
import { CANCELLED_WHILE_RUNNING, type ToolContext } from "../tool.ts";
import type { TerminalTool, ToolReply } from "./terminal-tool.ts";
import type { Terminals } from "./terminals.ts";
import { describeError, describeStep } from "./wording.ts";

const TYPING_TOOL = /^terminal_(run|send|press|click)$/;
const TYPED_ARGUMENT: Partial<Record<string, string>> = {
  terminal_run: "command",
  terminal_send: "text",
  terminal_press: "keys",
};
/** How long an interrupted command gets to end. */
const INTERRUPT_MS = 3000;

/**
 * Runs the terminal tools for the chat agent, which a person watches and can stop. Over MCP a cancelled call kills
 * nothing. Here it interrupts the command, as Ctrl+C would.
 */
export class ChatTerminals {
  readonly #terminals: Terminals;
  /** For each session id, the command that the agent last typed into. The agent may interrupt no other. */
  readonly #ownCommands = new Map<string, number | null>();
  /** The ids of the sessions whose latest step ended at a hidden prompt. */
  readonly #lastAskedForSecret = new Set<string>();

  constructor(terminals: Terminals) {
    this.#terminals = terminals;
  }

  /** Names the argument with a password. Models forget `secret`, so an answer to a hidden prompt counts too. */
  async secretArgument(tool: string, sent: Record<string, unknown>): Promise<string | undefined> {
    const argument = TYPED_ARGUMENT[tool];
    if (!argument || !hasText(sent[argument])) return undefined;
    if (sent.secret) return argument;
    // If the session cannot be asked, hide `text` to be safe. A command or keys stay visible, or they would be refused.
    const asks = await this.#asksForSecret(sent.id ?? this.#terminals.own).catch(() => argument === "text");
    return asks ? argument : undefined;
  }

  async run(tool: TerminalTool, args: unknown, context: ToolContext): Promise<ToolResult> {
    const { signal, onOutput, hasSecret } = context;
    const types = TYPING_TOOL.test(tool.name);
    let session: string | undefined;
    const onSession = (id: string): void => {
      session = id;
      onOutput("", id);
    };
    try {
      const options = { signal, progress: onOutput, onSession };
      // Nobody has approved the hidden text. With `secret`, the session types it only at a hidden prompt, and blanks
      // it.
      if (hasSecret && tool.name !== "terminal_send") throw wrongToolForSecret();
      const result = await tool.run(hasSecret ? { ...(args as object), secret: true } : args, this.#terminals, options);
      for (const step of stepsIn(result)) this.#note(step, types);
      const { text, command } = args as { text?: string; command?: string };
      const lines = (text ?? command ?? "").split(/\r\n|\r|\n/);
      for (const at of stepsIn(result)[0]?.hidden_lines ?? []) context.onSecret?.(lines[at] ?? "");
      return { success: !result.failed, output: result.text, shown: shownOf(result, tool, session) };
    } catch (thrown) {
      if (!signal.aborted) return failureOf(toTagentError(thrown), session);
      const { ids = session === undefined ? [] : [session] } = args as { ids?: string[] };
      if (ids.length === 0) throw thrown;
      // Sessions outlive a server that restarts, and so do their commands.
      const isRestart = signal.reason instanceof TagentError && signal.reason.code === "server_unavailable";
      const own = isRestart ? [] : types ? ids : tool.name === "terminal_wait" ? await this.#runningOwn(ids) : [];
      return afterStop(await Promise.all(own.map((id) => this.#interrupt(id))), session);
    }
  }

  #note({ id, state, secret, command_id }: StepReply, hasTyped: boolean): void {
    if (hasTyped) this.#ownCommands.set(id, command_id);
    if (state === "input" && secret) this.#lastAskedForSecret.add(id);
    else this.#lastAskedForSecret.delete(id);
  }

  async #find(handles: readonly unknown[]): Promise<SessionInfo[]> {
    const sessions = await this.#terminals.list();
    return sessions.filter(({ id, name = id }) => handles.includes(id) || handles.includes(name));
  }

  async #asksForSecret(handle: unknown): Promise<boolean> {
    const [session] = await this.#find([handle]);
    // On a slow machine, the list may say `running` at a prompt. Then go by the latest step.
    return session?.state === "running" ? this.#lastAskedForSecret.has(session.id) : session?.secret === true;
  }

  /** The ids of those sessions in which the agent's own command still runs. */
  async #runningOwn(handles: readonly string[]): Promise<string[]> {
    const own = (await this.#find(handles)).map(async ({ id }) => {
      if (!this.#ownCommands.has(id)) return [];
      const latest = (await this.#terminals.call("pty/history", { id }, {})).commands.at(-1);
      return latest?.duration_ms === null && latest.id === this.#ownCommands.get(id) ? [id] : [];
    });
    return (await Promise.all(own)).flat();
  }

  async #interrupt(id: string): Promise<ToolResult> {
    try {
      const isActive = (await this.#find([id])).some(({ app_active }) => app_active);
      // Write Ctrl+C directly: a step would first read all the output so far, which in a flood takes seconds.
      if (isActive) await this.#terminals.call("pty/write", { id, input: "\x03" }, {});
      const step = await this.#terminals.call("pty/wait", { id, timeout_ms: INTERRUPT_MS }, {});
      this.#note(step, true);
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

/** Whether a call types any text. Named keys, such as Ctrl+C, do not count. */
function hasText(typed: unknown): boolean {
  return Array.isArray(typed) ? typed.some((key) => [...String(key)].length === 1) : typed !== "";
}

function wrongToolForSecret(): TagentError {
  const hint = "Nothing was typed. Answer with `send` and `secret`, or `press` Ctrl+C.";
  return new TagentError("busy", "The session asks for a password", hint);
}

/** Merges the results of the commands that a stop interrupted. A command that has not stopped decides the badge. */
function afterStop(results: readonly ToolResult[], session: string | undefined): ToolResult {
  const { shown } = results.find((result) => result.shown?.state !== "stopped") ?? results[0] ?? {};
  if (!shown) {
    const text = "The agent stopped waiting. Nothing was interrupted.";
    return { success: false, output: `${CANCELLED_WHILE_RUNNING} ${text}`, shown: { state: "stopped", text, session } };
  }
  const label = (result: ToolResult): string => (session === undefined ? `==> ${result.shown?.session}\n` : "");
  return {
    success: false,
    output: results.map((result) => label(result) + result.output).join("\n"),
    shown: { ...shown, text: results.map((result) => label(result) + result.shown?.text).join("\n") },
  };
}

function stepsIn({ reply }: ToolReply): StepReply[] {
  return ("evidence" in reply ? [reply] : (reply.results ?? [])) as StepReply[];
}

/** The result as people see it, without the lines that tell the model its next move. */
function shownOf(result: ToolReply, tool: TerminalTool, session: string | undefined): ShownResult {
  const { id, warning, killed, address, forward, pending } = result.reply;
  const [step] = stepsIn(result);
  if (step && !pending) return forward ? { ...shownOfStep(step), text: result.text } : shownOfStep(step);
  const isRunning = Array.isArray(pending) && pending.length > 0;
  const isAsking = stepsIn(result).some(({ state }) => state === "input");
  const told = result.text.slice(0, result.text.length - (result.status?.length ?? 0));
  return {
    state: result.failed ? "failed" : isAsking ? "input" : isRunning ? "running" : "done",
    text: tool.readOnly || warning || killed || address ? told : "",
    session: typeof id === "string" ? id : session,
  };
}

function shownOfStep(step: StepReply): ShownResult {
  const { id, state, exit_code, prompt = "", screen } = step;
  const hasFailed = Boolean(exit_code) || lacksExitCode(step);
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
