import { z } from "zod";
import { TagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { StepReply } from "../../../protocol/replies.ts";
import { type Moves, statusLine, stepText } from "../../../protocol/step-text.ts";
import { joinRows } from "../../../pty/screen/screen.ts";
import type { Pane } from "../../../sessions/panes/pane.ts";
import type { Panes } from "../../../sessions/panes/panes.ts";
import { lookAt, typeInto, waitOn } from "../../../sessions/panes/sharing.ts";
import type { Services } from "../../services.ts";
import type { Visitor } from "../../users.ts";
import { Refusal } from "./errors.ts";
import { components } from "./openapi.ts";
import { waitSeconds } from "./process-tools.ts";
import { type Route, route } from "./route.ts";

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

/** The model's way into the terminal that the user has open in the chat. */
export function terminalTools({ call }: Services, panes: Panes): Route[] {
  const current = ({ party }: Visitor): Pane => {
    const pane = panes.current(party);
    if (!pane) throw new Refusal(404, "No connected user shell");
    return pane;
  };
  const read = route({
    method: "GET",
    url: "/api/terminals/user/output",
    tool: {
      id: "read_user_terminal",
      summary: "Read the user's terminal",
      description: `Read what the user's own terminal in this chat shows, as plain text. Do so before you type there, with wait=1. ${STATES}`,
    },
    query: z.object({
      wait: waitSeconds.describe("First wait up to this many seconds until the command ends or wants input. Try 30."),
      lines: z.int().min(0).max(LIMITS.scrollbackLines).default(200).describe("How many lines from above the screen."),
    }),
    run: async ({ query: { wait, lines }, visitor, signal }) => {
      const pane = current(visitor);
      const state =
        wait === undefined
          ? await describeLook(pane)
          : describeStep(await waitOn(pane, call, { timeoutMs: wait * 1000, signal }));
      const { screen } = pane.session.terminal;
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
    run: async ({ query: { wait }, body, visitor, signal }) => {
      const patience = { timeoutMs: wait && wait * 1000, signal };
      const reply = await typeInto(current(visitor), body.input, call, patience).catch(reword);
      return { status: reply.unsent ? "incomplete" : "ok", output: stepText(reply), ...describeStep(reply) };
    },
  });
  return [read, send];
}

async function describeLook(pane: Pane): Promise<object> {
  const { state, prompt, secret, fullscreen, live_cwd: cwd } = await lookAt(pane);
  const { record } = pane.session.commands.last ?? {};
  const exit_code = state === "idle" ? (record?.exit_code ?? null) : null;
  return {
    state: state === "idle" ? "done" : state,
    command: record?.command,
    exit_code,
    prompt,
    secret,
    fullscreen,
    cwd,
  };
}

function describeStep(reply: StepReply): object {
  const { state, exit_code, program, prompt, secret, fullscreen, cwd, evidence, ports, doing, unsent } = reply;
  const line = statusLine({ ...reply, can_enter: undefined }, MOVES, { always: true });
  const advice = unsent
    ? " What it seemed meant for does not have the keyboard. Send it again if it fits what is there now."
    : "";
  return {
    state,
    exit_code,
    program,
    prompt,
    secret,
    fullscreen,
    cwd,
    evidence,
    ports,
    doing,
    unsent,
    note: `${line}${advice}`,
  };
}

/** Replaces the hints of errors that name verbs which this model does not have. */
function reword(error: unknown): never {
  if (!(error instanceof TagentError)) throw error;
  if (error.code === "session_exited") throw new Refusal(409, "User shell has disconnected");
  if (error.code === "unfinished_input") {
    throw new Refusal(409, `${error.message}. Ask them, or erase it with \\u0015 (Ctrl-U).`);
  }
  if (error.code === "controlled" || error.code === "busy") {
    throw new Refusal(409, `${error.message}. Try again later.`);
  }
  throw error;
}
