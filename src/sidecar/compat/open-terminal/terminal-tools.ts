// The model's way into the terminal that the user has open in the chat. Both tools go through the native operations, so
// they wait as steps do, and the command policy judges what is typed at a prompt.
import { z } from "zod";
import { TagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { StepReply } from "../../../protocol/operations.ts";
import { type Moves, statusLine, stepText } from "../../../protocol/step-text.ts";
import { splitKeys } from "../../../pty/keys.ts";
import { joinRows } from "../../../pty/screen/screen.ts";
import type { Panes } from "../../../sessions/panes/panes.ts";
import type { Session } from "../../../sessions/session.ts";
import { glance } from "../../../steps/glance.ts";
import type { Services } from "../../services.ts";
import type { Visitor } from "../../users.ts";
import { Refusal } from "./errors.ts";
import { components } from "./openapi.ts";
import { waitSeconds } from "./process-tools.ts";
import { type Route, route } from "./route.ts";

/** With less time, a step could stop halfway through its typing. */
const MIN_STEP_MS = 1000;
const STATES =
  "`state` is `done` (with `exit_code`), `input` (a program asks, see `prompt`), `running`, or `exited` (the shell).";
const WAIT = "read_user_terminal with `wait`";
const MOVES: Moves = {
  send: "send_user_terminal_input",
  sendSecret: "the user's own keys, so ask them to type it in their terminal",
  press: "keys such as \\u001b[B (Down) or \\n (Enter)",
  wait: WAIT,
  waitUntil: WAIT,
  waitHandedBack: WAIT,
  output: `read_user_terminal with lines=${LIMITS.scrollbackLines}`,
  enter: "nothing",
};

const inputRequest = z
  .object({
    input: z
      .string()
      .describe("Literal text. End it with a newline for Enter. The character \\u0003 is Ctrl-C, \\u001b[A is Up."),
  })
  .register(components, { id: "TerminalInputRequest" });

export function terminalTools({ call }: Services, panes: Panes): Route[] {
  const current = ({ party }: Visitor): Session => {
    const pane = panes.current(party);
    if (!pane) throw new Refusal(404, "No connected user shell");
    return pane.session;
  };
  const read = route({
    method: "GET",
    url: "/api/terminals/user/output",
    tool: {
      id: "read_user_terminal",
      summary: "Read the user's terminal",
      description: `Read what the user's own terminal in this chat shows, as plain text. Do so before you type there. ${STATES}`,
    },
    query: z.object({
      wait: waitSeconds.describe("First wait up to this many seconds until the command ends or wants input. Try 30."),
      lines: z.int().min(0).max(LIMITS.scrollbackLines).default(200).describe("How many lines from above the screen."),
    }),
    run: async ({ query: { wait, lines }, visitor, signal }) => {
      const session = current(visitor);
      // Before each message, Open WebUI calls this without `wait` and throws the reply away. That must not count as a
      // step: the model would be taken to know that a command has ended, and its answer would go to the shell.
      const state =
        wait === undefined
          ? await describeGlance(session)
          : describeStep(await call("pty/wait", { id: session.id, timeout_ms: stepMs(wait) }, { signal }));
      const { screen } = session.terminal;
      await screen.settled();
      const rows = screen.rows({ scrollback: lines + 1 });
      const shown = rows.slice(-(lines + screen.size.rows));
      return { output: joinRows(shown), truncated: shown.length < rows.length, ...state };
    },
  });
  const send = route({
    method: "POST",
    url: "/api/terminals/user/input",
    tool: {
      id: "send_user_terminal_input",
      summary: "Type into the user's terminal",
      description:
        "Type into the user's own terminal in this chat: a command for its shell, or an answer for the program that " +
        `runs there. It returns the new output as soon as the command ends or wants input. ${STATES}`,
    },
    query: z.object({
      wait: waitSeconds.describe("Return after this many seconds at most. Default 30. Kills nothing."),
    }),
    body: inputRequest,
    run: async ({ query, body, visitor, signal }) => {
      const { id, terminal } = current(visitor);
      // `send` pastes several lines, and an editor would then insert the commands among them as text.
      const parts = (terminal.screen.isAlternate ? body.input.split(/(?<=\n)/) : [body.input]).flatMap(splitKeys);
      if (parts.length > LIMITS.keys) {
        throw new Refusal(413, `The input has over ${LIMITS.keys} parts. Nothing was typed. Use write_file instead.`);
      }
      let output = "";
      for (const [index, part] of parts.entries()) {
        const isLast = index === parts.length - 1;
        const step = { id, timeout_ms: isLast ? stepMs(query.wait) : MIN_STEP_MS };
        const reply = await ("keys" in part
          ? call("pty/press", { ...step, ...part }, { signal })
          : call("pty/send", { ...step, ...part }, { signal })
        ).catch(reword);
        if (isLast || reply.unsent || reply.state === "exited") {
          const status = isLast && !reply.unsent ? "ok" : "incomplete";
          return { status, output: stepText({ ...reply, output: output + reply.output }), ...describeStep(reply) };
        }
        output = (output + reply.output).slice(-LIMITS.defaultStepOutputBytes);
      }
      return { status: "ok", output };
    },
  });
  return [read, send];
}

function stepMs(seconds: number | undefined): number | undefined {
  return seconds === undefined ? undefined : Math.max(MIN_STEP_MS, Math.round(seconds * 1000));
}

async function describeGlance(session: Session): Promise<object> {
  const { state, prompt, fullscreen, live_cwd: cwd } = await glance(session);
  const { record } = session.commands.last ?? {};
  const exit_code = state === "idle" ? (record?.exit_code ?? null) : null;
  return { state: state === "idle" ? "done" : state, command: record?.command, exit_code, prompt, fullscreen, cwd };
}

function describeStep(reply: StepReply): object {
  const { state, exit_code, program, prompt, secret, fullscreen, cwd, evidence, unsent } = reply;
  const line = statusLine({ ...reply, can_enter: undefined }, MOVES, { always: true });
  const advice = unsent ? " The input was meant for a program that no longer reads it. Read the terminal first." : "";
  return { state, exit_code, program, prompt, secret, fullscreen, cwd, evidence, unsent, note: `${line}${advice}` };
}

/** The hints of these name verbs that the model does not have. */
function reword(error: unknown): never {
  if (!(error instanceof TagentError)) throw error;
  if (error.code === "session_exited") throw new Refusal(409, "User shell has disconnected");
  if (error.code === "unfinished_input") {
    throw new Refusal(409, `${error.message}. Nothing was typed. Ask them, or erase it with \\u0015 (Ctrl-U).`);
  }
  if (error.code === "controlled" || error.code === "busy") {
    throw new Refusal(409, `${error.message}. Nothing was typed. Try again later.`);
  }
  throw error;
}
