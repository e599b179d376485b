import type { TagentError } from "../../protocol/errors.ts";
import { forwardNotes } from "../../protocol/forward-text.ts";
import type { Reply, SessionInfo, StepReply } from "../../protocol/operations.ts";
import { type Moves, statusLine, stepText, whereIs } from "../../protocol/step-text.ts";

/** A verb of the command line, as the core's hints name it. */
const VERB = /`(?:tagent pty )?(run|send|press|click|wait|screen|output|start|signal|stop|list)\b/g;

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

/** It always ends with the state and the session's id, because a model has no exit status to look at. */
export function describeStep(reply: StepReply, untilGiven: boolean): string {
  const outcome = reply.exit_code === null ? "the shell is at its prompt" : `exit code ${reply.exit_code}`;
  const status = statusLine(reply, toolMoves(reply.id), { untilGiven }) ?? `[done: ${outcome}]`;
  return above(stepText(reply), status.includes(reply.id) ? status : `${status.slice(0, -1)}; id="${reply.id}"]`);
}

export function describeOutput({ output, total_lines, dropped, next }: Reply<"pty/output">): string {
  const notes = [
    `${total_lines} lines in all`,
    dropped && "the log no longer holds every one",
    next && `for more, call again with ${JSON.stringify(next)}`,
  ];
  return above(output, `[${notes.filter(Boolean).join("; ")}]`);
}

export function describeForward(reply: Reply<"pty/forward">): string {
  const { port, address, hostname } = reply;
  return `[${[`port ${port} is at ${address} on the machine ${hostname}`, ...forwardNotes(reply)].join("; ")}]`;
}

export function describeSessions(sessions: readonly SessionInfo[]): string {
  const lines = sessions.map((session) => {
    const { id, name, shell, ssh, entered, cwd, exited, recovery, app_active, active_command = "" } = session;
    const ended = recovery === "lost" ? "lost" : "exited";
    const state = exited ? ended : app_active ? `running ${JSON.stringify(active_command.slice(0, 200))}` : "idle";
    const host = entered ? whereIs(entered) : ssh;
    return [id, name, shell, host && `on ${host}`, cwd, state].filter(Boolean).join("  ");
  });
  return lines.join("\n") || "[no sessions; terminal_run starts one]";
}

export function describeError({ code, message, hint }: TagentError): string {
  const advice = hint
    .replace(/`enter (\S+)`/, (_, id: string) => toolMoves(id).enter)
    .replace("`run --enter`", "`run` with `enter`")
    .replace(VERB, "`terminal_$1");
  return `[error ${code}: ${message.replace(/\.$/, "")}. ${advice}]`;
}

function above(text: string, line: string): string {
  return text === "" || text.endsWith("\n") ? text + line : `${text}\n${line}`;
}
