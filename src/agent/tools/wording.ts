import { BLANKED_NOTE } from "../../protocol/blanking.ts";
import { forwardNotes } from "../../protocol/forward-text.ts";
import type { Reply } from "../../protocol/operations.ts";
import type { SessionInfo, StepReply } from "../../protocol/replies.ts";
import { handleOf, type Moves, quote, statusLine, stepText, whereIs } from "../../protocol/step-text.ts";

/** A verb of the command line, as the core's hints name it. */
const VERB = /`(?:tagent pty )?(run|send|press|click|wait|screen|output|start|signal|stop|list)\b/g;
/** The notice of a cut, which names a flag of the command line. */
const OMITTED = /^\[… omitted: --lines (\d+):(\d+) …\]$/gm;

function toolMoves(id: string): Moves {
  const call = (verb: string, rest = ""): string => `terminal_${verb}(id="${id}"${rest})`;
  return {
    send: call("send", ", text"),
    sendSecret: call("send", ", text, secret=true"),
    press: call("press", ", keys"),
    wait: call("wait"),
    waitUntil: call("wait", ", until"),
    waitHandedBack: call("wait", ", handed_back=true"),
    output: call("output"),
    enter: call("run", ', command="", enter=true'),
  };
}

/** A text for a model, and the lines at its end that tell the state and the next move. */
interface Told {
  text: string;
  status: string;
}

/** A step's status line. It always names the state and the session, because a model has no exit status to look at. */
export function stepStatus(reply: StepReply, untilGiven: boolean): string {
  const handle = handleOf(reply);
  // Name the command: another may have run by the time that the model asks for the omitted lines.
  const output = `terminal_output(id="${handle}", command=${reply.command_id})`;
  const line = statusLine(reply, { ...toolMoves(handle), output }, { untilGiven, always: true }) ?? "";
  return line.includes(`id="${handle}"`) ? line : `${line.slice(0, -1)}; id="${handle}"]`;
}

export function describeStep(reply: StepReply, untilGiven: boolean): string {
  return above(shownBy(reply), stepStatus(reply, untilGiven));
}

/** Describes a wait on several sessions. The states come last, since a client may cut the middle of a long text. */
export function describeSteps(
  { results, errors = [], pending, timed_out }: Reply<"pty/wait-many">,
  { untilGiven, all, isForNews }: { untilGiven: boolean; all?: boolean; isForNews?: boolean },
): Told {
  const move = `terminal_wait(ids=${JSON.stringify(pending)}${all ? ", all=true" : ""}${isForNews ? ", new=true" : ""})`;
  const rest = `[running${timed_out ? " at the timeout" : ""}: ${pending.join(", ")}; go on with: ${move}]`;
  const status = [
    ...results.map((result) => stepStatus(result, untilGiven)),
    ...errors.map(({ error, ...rest }) => describeError({ ...rest, message: error })),
    ...(pending.length > 0 ? [rest] : []),
  ];
  const outputs = results.filter((result) => stepText(result) !== "");
  const texts = outputs.map((result) => above(`==> ${handleOf(result)}\n${shownBy(result)}`, ""));
  return told(texts.join(""), status.join("\n"));
}

export function describeOutput({ output, total_lines, dropped, blanked, next }: Reply<"pty/output">): Told {
  const notes = [
    `${total_lines} lines in all`,
    dropped && "the log no longer holds every one",
    blanked && BLANKED_NOTE,
    next && `for more, call again with ${JSON.stringify(next)}`,
  ];
  return told(output, `[${notes.filter(Boolean).join("; ")}]`);
}

export function describeForward(reply: Reply<"pty/forward">): string {
  const { port, address, hostname } = reply;
  return `[${[`port ${port} is at ${address} on the machine ${hostname}`, ...forwardNotes(reply)].join("; ")}]`;
}

export function describeSessions(sessions: readonly SessionInfo[], own: string | undefined): string {
  const lines = sessions.map((session) => {
    const { id, name, shell, ssh, entered, cwd, live_cwd = cwd, last_exit_code, controlled } = session;
    const host = entered ? whereIs(entered) : (ssh ?? session.foreign_container);
    return [
      ...[id, name, id === own && "(your own)", shell, host && `on ${host}`, live_cwd, describeState(session)],
      last_exit_code !== null && `last exit code ${last_exit_code}`,
      controlled && "a person has the keyboard",
    ]
      .filter(Boolean)
      .join("  ");
  });
  return lines.join("\n") || "[no sessions; terminal_run starts one]";
}

function describeState({ state, app_active, active_command, prompt, fullscreen }: SessionInfo): string {
  const command = app_active && active_command ? ` ${JSON.stringify(active_command.slice(0, 200))}` : "";
  return `${state}${command}${fullscreen ? " shows a full screen" : prompt ? ` asks ${quote(prompt)}` : ""}`;
}

export function describeError({ code, message, hint }: Record<"code" | "message" | "hint", string>): string {
  const advice = hint
    .replace(/`enter (\S+)`/, (_, id: string) => toolMoves(id).enter)
    .replace(/`(?:tagent pty )?wait (\S+ )?--handed-back`/, "`wait` with `handed_back`")
    .replace("`run --enter`", "`run` with `enter`")
    .replace("`tagent box restore`", "`box_restore`")
    .replace(VERB, "`terminal_$1");
  return `[error ${code}: ${message.replace(/\.$/, "")}. ${advice}]`;
}

function shownBy(reply: StepReply): string {
  return reply.truncated ? stepText(reply).replace(OMITTED, "[… omitted: from=$1, to=$2 …]") : stepText(reply);
}

export function told(text: string, status: string): Told {
  return { text: above(text, status), status };
}

function above(text: string, line: string): string {
  return text === "" || text.endsWith("\n") ? text + line : `${text}\n${line}`;
}
