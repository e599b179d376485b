import { z } from "zod";
import { BLANKED_NOTE } from "../../protocol/blanking.ts";
import { TagentError, toTagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Input, OPERATIONS } from "../../protocol/operations.ts";
import type { StepReply } from "../../protocol/replies.ts";
import { lacksExitCode, stopNote } from "../../protocol/step-text.ts";
import { styleLines } from "../../protocol/style-text.ts";
import { type TerminalTool, type ToolReply, tool } from "./terminal-tool.ts";
import type { SessionCallOptions, Terminals } from "./terminals.ts";
import {
  describeError,
  describeForward,
  describeOutput,
  describeSessions,
  describeStep,
  describeSteps,
  stepStatus,
} from "./wording.ts";

/** Every tool takes the client's own session, unless it is given another. */
export const sessionArgument = { id: z.string().min(1).optional().describe("Default: your own session") };

const { until, expect, timeout_ms, max_bytes, diff } = OPERATIONS["pty/run"].input.shape;
/** The options of every step. Only `terminal_run` describes them, to save room in the model's context. */
const stepArguments = {
  ...sessionArgument,
  timeout_ms: timeout_ms.unwrap().optional(),
  until: until.unwrap().optional(),
  expect: expect.unwrap().optional(),
  max_bytes: max_bytes.unwrap().optional(),
  diff,
};

type Awaiting = Pick<Input<"pty/wait">, "until" | "expect">;

function awaitsMatch({ until, expect }: Awaiting): boolean {
  return (until ?? expect) !== undefined;
}

function hasFailed(reply: StepReply): boolean {
  return Boolean(reply.exit_code) || lacksExitCode(reply);
}

function stepResult(reply: StepReply, args: Awaiting): ToolReply {
  const untilGiven = awaitsMatch(args);
  return {
    reply,
    text: describeStep(reply, untilGiven),
    status: stepStatus(reply, untilGiven),
    failed: hasFailed(reply),
  };
}

function typingTool(verb: "send" | "press" | "click", advice: string): TerminalTool {
  const name = `pty/${verb}` as const;
  const input: z.ZodObject = OPERATIONS[name].input;
  return tool({
    name: `terminal_${verb}`,
    description: `${OPERATIONS[name].summary}. ${advice} Waits as terminal_run does.`,
    parameters: input.extend(stepArguments) as z.ZodType<Awaiting>,
    run: async (args, terminals, options) => stepResult(await terminals.call(name, args, options), args),
  });
}

function runOrEnter(
  id: string | undefined,
  args: Omit<Input<"pty/run">, "id">,
  terminals: Terminals,
  options: SessionCallOptions,
): Promise<StepReply> {
  const { command, enter, timeout_ms, max_bytes } = args;
  if (enter && command === "") return terminals.call("pty/enter", { id, timeout_ms, max_bytes }, options);
  return id === undefined ? terminals.runInOwn(args, options) : terminals.call("pty/run", { id, ...args }, options);
}

const { "pty/run": run, "pty/start": start, "pty/screen": screen, "pty/output": output } = OPERATIONS;
const { "pty/signal": signal, "pty/stop": stop, "pty/list": list, "pty/wait": wait } = OPERATIONS;

export const TERMINAL_TOOLS: readonly TerminalTool[] = [
  tool({
    name: "terminal_run",
    description:
      `${run.summary}, in a real terminal whose directory and variables carry over. The state is done (with the ` +
      "exit code), input (answer with terminal_send or terminal_press), running (go on with terminal_wait) or " +
      "exited. Never sleep or poll. A server returns once it listens: give it a session of its own from terminal_start. " +
      "For ssh, sudo -i or docker exec -it, give `enter`; `exit` leaves that shell.",
    parameters: run.input.extend({
      id: run.input.shape.id.optional().describe("A session's id or name. Default: your own, started on first use"),
      max_bytes: stepArguments.max_bytes.describe(`Budget for \`output\`. Default ${LIMITS.readerBytes}`),
      command: z
        .string()
        .describe("Shell text of any length. Empty: only `enter` the shell that shows, or only `forward`"),
      forward: OPERATIONS["pty/forward"].input.shape.port
        .optional()
        .describe("A port in the session's container or host: get an address that reaches it from outside"),
    }),
    // Every tool costs a model some context, so this one also serves `pty/enter` and `pty/forward`.
    async run({ id, forward: port, ...args }, terminals, options) {
      if (port !== undefined && args.command === "" && !args.enter) {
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
      return {
        ...result,
        reply: { ...step, forward },
        text: `${result.text}\n${note}`,
        status: `${result.status}\n${note}`,
      };
    },
  }),
  typingTool("send", "For prompts and REPLs."),
  typingTool("press", "For menus and editors, where «» marks what is selected. Ctrl+C interrupts."),
  typingTool("click", "Only for programs that track the mouse."),
  tool({
    name: "terminal_wait",
    description: `${wait.summary}. Returns the output that is new. Takes the options of terminal_run.`,
    parameters: wait.input.extend({
      ...stepArguments,
      ids: z.array(z.string().min(1)).min(1).optional().describe("Several sessions: returns when any ends or asks"),
      all: z.boolean().optional().describe("With `ids`: wait for every one"),
    }),
    readOnly: true,
    async run({ ids, all, ...args }, terminals, options) {
      if (ids === undefined) return stepResult(await terminals.call("pty/wait", args, options), args);
      const { id, handed_back, ...shared } = args;
      if (id !== undefined || handed_back) {
        throw new TagentError("invalid_argument", "`ids` goes with neither `id` nor `handed_back`", "Leave one out.");
      }
      const reply = await terminals.waitMany({ ...shared, ids, all }, options);
      return {
        reply,
        ...describeSteps(reply, { untilGiven: awaitsMatch(args), all, isForNews: args.new }),
        failed: reply.results.some(hasFailed) || reply.errors !== undefined,
      };
    },
  }),
  tool({
    name: "terminal_screen",
    description: `${screen.summary}, as a person would see it now.`,
    parameters: screen.input.extend(sessionArgument),
    readOnly: true,
    async run(args, terminals, options) {
      const reply = await terminals.call("pty/screen", args, options);
      const rows = reply.screen.replace(/ +$/gm, "") || (args.diff ? "[no change]" : "[the screen is blank]");
      const notes = [reply.controlled && "[a person has the keyboard]", reply.blanked && `[${BLANKED_NOTE}]`];
      return { reply, text: [rows, ...styleLines(reply.styles), ...notes.filter(Boolean)].join("\n") };
    },
  }),
  tool({
    name: "terminal_output",
    description: `${output.summary}. It has the lines that a step omitted.`,
    parameters: output.input.extend(sessionArgument),
    readOnly: true,
    async run(args, terminals, options) {
      const { readerBytes = LIMITS.readerBytes } = options;
      const reply = await terminals.call("pty/output", { max_bytes: readerBytes, ...args }, options);
      return { reply, ...describeOutput(reply) };
    },
  }),
  tool({
    name: "terminal_start",
    description: `${start.summary}, to work beside a busy one. With another \`image\`, it is in a new container; with \`ssh\`, on that host.`,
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
      return {
        reply,
        text: `[started ${reply.shell}; go on with: terminal_run(id=${JSON.stringify(args.name ?? reply.id)}, command)]`,
      };
    },
  }),
  tool({
    name: "terminal_signal",
    description: `${signal.summary} with INT (the default), TERM, KILL or another, if Ctrl+C does not end it.`,
    parameters: signal.input.extend(sessionArgument),
    async run(args, terminals, options) {
      const reply = await terminals.call("pty/signal", args, options);
      const id = args.id === undefined ? "" : `id=${JSON.stringify(args.id)}`;
      return { reply, text: `[sent; see the effect with: terminal_wait(${id})]` };
    },
  }),
  tool({
    name: "terminal_stop",
    description: "End a session with all its processes, daemons included.",
    parameters: stop.input.extend(sessionArgument),
    async run({ id }, terminals) {
      const reply = await terminals.stop(id);
      return { reply, text: `[${["stopped", stopNote(reply)].filter(Boolean).join("; ")}]` };
    },
  }),
  tool({
    name: "terminal_list",
    description: `${list.summary}, each with its state, directory and last exit code.`,
    parameters: list.input,
    readOnly: true,
    async run(args, terminals) {
      const sessions = await terminals.list(args);
      return { reply: { ok: true, sessions }, text: describeSessions(sessions, terminals.own) };
    },
  }),
];
