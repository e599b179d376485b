import { z } from "zod";
import { toTagentError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import { type CallOptions, type Input, OPERATIONS, type StepReply } from "../../protocol/operations.ts";
import { wasCutOff } from "../../protocol/step-text.ts";
import type { Terminals } from "./terminals.ts";
import { describeError, describeForward, describeOutput, describeSessions, describeStep } from "./wording.ts";

/** A page of output that a model's context can afford. */
const OUTPUT_PAGE_BYTES = 16 * KIB;

export interface ToolReply {
  /** What the model reads. */
  text: string;
  /** The operation's own reply. */
  reply: Record<string, unknown>;
  /** A command ended with a failing code. */
  failed?: boolean;
}

/** A native operation as a model is offered it, over MCP and in the chat agent alike. */
export interface TerminalTool<Arguments = unknown> {
  name: string;
  description: string;
  parameters: z.ZodType<Arguments>;
  /** It types nothing, and neither starts nor ends anything. */
  readOnly?: boolean;
  run(args: Arguments, terminals: Terminals, options: CallOptions): Promise<ToolReply>;
}

function tool<Arguments>(declared: TerminalTool<Arguments>): TerminalTool<Arguments> {
  return { ...declared, parameters: z.preprocess(withoutNulls, declared.parameters) };
}

/** Models write null for an argument that they mean to leave out. */
function withoutNulls(args: unknown): unknown {
  return Object.fromEntries(Object.entries(args ?? {}).filter(([, value]) => value !== null));
}

function stepResult(reply: StepReply, { until, expect }: { until?: string; expect?: string }): ToolReply {
  return {
    reply,
    text: describeStep(reply, (until ?? expect) !== undefined),
    failed: Boolean(reply.exit_code) || wasCutOff(reply),
  };
}

function stepTool<Verb extends "send" | "press" | "click" | "wait">(verb: Verb, advice: string): TerminalTool {
  const name = `pty/${verb}` as const;
  return tool({
    name: `terminal_${verb}`,
    description: `${OPERATIONS[name].summary}. ${advice}`,
    parameters: OPERATIONS[name].input as z.ZodType<Input<"pty/wait">>,
    readOnly: verb === "wait",
    run: async (args, terminals, options) => stepResult(await terminals.call(name as "pty/wait", args, options), args),
  });
}

function runOrEnter(
  id: string | undefined,
  args: Omit<Input<"pty/run">, "id">,
  terminals: Terminals,
  options: CallOptions,
): Promise<StepReply> {
  const { command, enter, timeout_ms, max_bytes } = args;
  if (id === undefined) return terminals.runInOwn(args, options);
  if (enter && command === "") return terminals.call("pty/enter", { id, timeout_ms, max_bytes }, options);
  return terminals.call("pty/run", { id, ...args }, options);
}

const { "pty/run": run, "pty/start": start, "pty/screen": screen, "pty/output": output } = OPERATIONS;
const { "pty/signal": signal, "pty/stop": stop, "pty/list": list } = OPERATIONS;

export const TERMINAL_TOOLS: readonly TerminalTool[] = [
  tool({
    name: "terminal_run",
    description:
      `${run.summary}, in a real terminal whose directory and variables carry over. The state is done (with the ` +
      "exit code), input (answer with terminal_send or terminal_press), running (go on with terminal_wait) or " +
      "exited. Never sleep or poll. For a server, give `until` and a session of its own from terminal_start. " +
      "For ssh, sudo -i or docker exec -it, give `enter`; `exit` leaves that shell.",
    parameters: run.input.extend({
      id: run.input.shape.id.optional().describe("Default: a session of yours, started on first use"),
      command: z
        .string()
        .describe("Shell text of any length. Empty with `id`: only `enter` the shell that shows, or only `forward`"),
      forward: OPERATIONS["pty/forward"].input.shape.port
        .optional()
        .describe("A port in the session's container or host: get an address that reaches it from outside"),
    }),
    // Every tool costs a model some context, so `pty/enter` and `pty/forward` have none of their own.
    async run({ id, forward: port, ...args }, terminals, options) {
      if (id !== undefined && port !== undefined && args.command === "" && !args.enter) {
        const reply = await terminals.call("pty/forward", { id, port }, options);
        return { reply, text: describeForward(reply) };
      }
      const step = await runOrEnter(id, args, terminals, options);
      const result = stepResult(step, args);
      if (port === undefined) return result;
      // The command has run, so its output must not be lost to an error here.
      const [forward, note] = await terminals.call("pty/forward", { id: step.id, port }, options).then(
        (reply) => [reply, describeForward(reply)] as const,
        (error: unknown) => [toTagentError(error).toJSON(), describeError(toTagentError(error))] as const,
      );
      return { ...result, reply: { ...step, forward }, text: `${result.text}\n${note}` };
    },
  }),
  stepTool("send", "For prompts and REPLs."),
  stepTool("press", "For menus and editors, where «» marks what is selected. Ctrl+C interrupts."),
  stepTool("click", "Only for programs that track the mouse."),
  stepTool("wait", "Returns the output that is new."),
  tool({
    name: "terminal_screen",
    description: `${screen.summary}, as a person would see it now.`,
    parameters: screen.input,
    readOnly: true,
    async run(args, terminals, options) {
      const reply = await terminals.call("pty/screen", args, options);
      return { reply, text: reply.screen || (args.diff ? "[no change]" : "[the screen is blank]") };
    },
  }),
  tool({
    name: "terminal_output",
    description: `${output.summary}. It has the lines that a step omitted.`,
    parameters: output.input,
    readOnly: true,
    async run(args, terminals, options) {
      const reply = await terminals.call("pty/output", { max_bytes: OUTPUT_PAGE_BYTES, ...args }, options);
      return { reply, text: describeOutput(reply) };
    },
  }),
  tool({
    name: "terminal_start",
    description: `${start.summary}, to work beside a busy one. With \`image\`, it is in a new container; with \`ssh\`, on that host.`,
    // Nothing here chooses the runtime, a mount or a network: those are the operator's.
    parameters: start.input.pick({
      name: true,
      shell: true,
      args: true,
      cwd: true,
      env: true,
      rows: true,
      cols: true,
      image: true,
      ssh: true,
    } as const),
    async run(args, terminals, options) {
      const reply = await terminals.start(args, options);
      return { reply, text: `[started ${reply.shell}; go on with: terminal_run(id="${reply.id}", command)]` };
    },
  }),
  tool({
    name: "terminal_signal",
    description: `${signal.summary} with INT (the default), TERM, KILL or another, if Ctrl+C does not end it.`,
    parameters: signal.input,
    async run(args, terminals, options) {
      const reply = await terminals.call("pty/signal", args, options);
      return { reply, text: `[sent; see the effect with: terminal_wait(id=${JSON.stringify(args.id)})]` };
    },
  }),
  tool({
    name: "terminal_stop",
    description: `${stop.summary}.`,
    parameters: stop.input,
    async run({ id }, terminals) {
      const reply = await terminals.stop(await terminals.admit(id));
      return { reply, text: `[${reply.warning ?? "stopped"}]` };
    },
  }),
  tool({
    name: "terminal_list",
    description: `${list.summary}.`,
    parameters: list.input,
    readOnly: true,
    async run(_args, terminals) {
      const sessions = await terminals.list();
      return { reply: { ok: true, sessions }, text: describeSessions(sessions) };
    },
  }),
];
