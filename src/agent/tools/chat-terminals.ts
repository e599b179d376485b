import type { CallState, ShownResult } from "../../protocol/chat-page.ts";
import { TagentError, toTagentError } from "../../protocol/errors.ts";
import type { SessionInfo, StepReply } from "../../protocol/replies.ts";
import { lacksExitCode, stepText } from "../../protocol/step-text.ts";
import type { ToolResult } from "../messages.ts";
import { CANCELLED_WHILE_RUNNING, type ToolContext } from "../tool.ts";
import type { TerminalTool, ToolReply } from "./terminal-tools.ts";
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
  /** By session id, the command that the agent last typed into. One that it only watches is not its to interrupt. */
  readonly #ownCommands = new Map<string, number | null>();
  /** The ids of the sessions whose latest step ended at a hidden prompt. */
  readonly #lastAskedForSecret = new Set<string>();

  constructor(terminals: Terminals) {
    this.#terminals = terminals;
  }

  /** Models forget to say `secret`, so the answer to a hidden prompt counts as one too. */
  async secretArgument(tool: string, sent: Record<string, unknown>): Promise<string | undefined> {
    const argument = TYPED_ARGUMENT[tool];
    if (!argument || !hasText(sent[argument])) return undefined;
    if (sent.secret) return argument;
    // If the session cannot be asked, hiding an answer too many is the lesser harm. A command would be refused for it.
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
      // Nobody has read hidden text. With `secret`, the session takes it only at a hidden prompt, and blanks it out.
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
    // A list also says `running` where a slow machine has not shown the prompt in time.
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
      // A step would first read all the output so far, which in a flood takes seconds.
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

/** Named keys, such as Ctrl+C, are no text. */
function hasText(typed: unknown): boolean {
  return Array.isArray(typed) ? typed.some((key) => [...String(key)].length === 1) : typed !== "";
}

function wrongToolForSecret(): TagentError {
  const hint = "Nothing was typed. Answer with `send` and `secret`, or `press` Ctrl+C.";
  return new TagentError("busy", "The session asks for a password", hint);
}

/** One result for all the commands that a stop has interrupted. Its badge is that of one that has not stopped, if any. */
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

/** Without the lines that tell the model its next move. */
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
