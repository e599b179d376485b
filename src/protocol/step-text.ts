import { BLANKED_NOTE } from "./blanking.ts";
import type { CommandInfo, EnteredShell, StepReply, StopReply } from "./replies.ts";
import { compactScreen } from "./screen-text.ts";

export const OUT_OF_MEMORY = "the box ran out of memory, and the kernel killed a process: --memory raises the limit";

const MAX_QUOTED_LENGTH = 200;
const MAX_LISTED = 20;

/** How a caller makes each next move, in the words of the interface that it uses. */
export interface Moves {
  send: string;
  sendSecret: string;
  press: string;
  wait: string;
  waitUntil: string;
  waitHandedBack: string;
  output: string;
  enter: string;
}

/** How a hint names a session: by its name, unless that would need quoting in a shell. */
export function handleOf({ id, name }: { id: string; name?: string }): string {
  return name !== undefined && /^[\p{L}\p{N}_.@+][\p{L}\p{N}_.@+-]*$/u.test(name) ? name : id;
}

export function cliMoves(id: string): Moves {
  const call = (verb: string, rest = ""): string => `tagent pty ${verb} ${id} ${rest}`.trimEnd();
  return {
    send: call("send", "<text>"),
    sendSecret: call("send", "--secret -"),
    press: call("press", "<key>"),
    wait: call("wait"),
    waitUntil: call("wait", "[--until <regex>]"),
    waitHandedBack: call("wait", "--handed-back"),
    output: call("output"),
    enter: call("enter"),
  };
}

/** What a step shows: its output, or the screen of a menu or a full-screen program. */
export function stepText({ output, screen, marked_screen, changed }: StepReply): string {
  if (screen === undefined || changed?.length === 0) return output;
  // Output that has scrolled away, or that the alternate screen hides, comes first.
  const squeezed = (marked_screen ?? screen).replace(/[«»]/g, "").replace(/\s/g, "");
  const hidden = output.split("\n").some((line) => !squeezed.includes(line.replace(/\s/g, "")));
  return `${hidden ? output.replace(/\n?$/, "\n[the screen now:]\n") : ""}${compactScreen(marked_screen ?? screen)}\n`;
}

/** The command is over, but nobody saw it end: its server died. */
function wasCutOff({ state, exit_code, command_id, no_exit_code }: StepReply): boolean {
  return exit_code === null && !no_exit_code && (state === "exited" || (state === "done" && command_id !== null));
}

/** The command is over with no exit code, and must not pass for a success. */
export function lacksExitCode(reply: StepReply): boolean {
  return wasCutOff(reply) || (reply.no_exit_code !== undefined && reply.no_exit_code !== "comment");
}

/**
 * One line that says the state and the next move. A clean, uncut success in the session's own shell gets no line,
 * unless `always` is set.
 */
export function statusLine(
  reply: StepReply,
  moves: Moves,
  { untilGiven = false, always = false } = {},
): string | undefined {
  const { state, exit_code, omitted_lines, truncated, matched, unsent, previous } = reply;
  const notes = [
    reply.shell_ended && `the entered shell has ended${reply.shell ? "" : "; now in the session's own shell"}`,
    reply.shell && `${reply.shell_ended ? "now " : ""}on ${whereIs(reply.shell)}`,
    reply.fresh_shell &&
      (reply.kept_only
        ? `this is a fresh shell in a new pod: ${onlyKept(reply.kept_only)}`
        : "this is a fresh shell: its box was restored, the server was restarted, or its link was lost"),
    reply.shell_restarted &&
      "set -e restarted the shell, which kept its directory and variables but not its job numbers or, in sh, functions",
    reply.out_of_memory && OUT_OF_MEMORY,
    reply.not_answering && "the session's machine does not answer",
    reply.commands && describePersonCommands(reply.commands),
    reply.controlled && "a person has the keyboard",
    previous &&
      `the command before, ${quote(previous.command)}, had ended${previous.exit_code === null ? "" : ` with exit code ${previous.exit_code}`}`,
    reply.changed && `${reply.changed.length} ${reply.changed.length === 1 ? "row" : "rows"} changed`,
    reply.cursor && `the cursor is at row ${reply.cursor.y}, column ${reply.cursor.x}`,
    matched !== undefined && `matched ${quote(matched)}`,
    matched === undefined && untilGiven && "no match",
    reply.doing && !reply.ports && `it is ${reply.doing}`,
    reply.ignored && "the menu did not take the text, so Enter was not pressed: choose with arrow keys",
    unsent && !reply.ignored && `${unsent} lines or keys never reached the program`,
    reply.blanked && BLANKED_NOTE,
    truncated &&
      `${omitted_lines > 0 ? `${omitted_lines} lines omitted` : "a long line was cut"}, see: ${moves.output}`,
  ].filter(Boolean);
  if (state === "done" && !exit_code && !lacksExitCode(reply) && notes.length === 0 && !always) return undefined;
  const [situation, usualMove] = describe(reply, moves);
  const move = reply.controlled ? `wait for them with: ${moves.waitHandedBack}` : usualMove;
  return `[${[`${state}: ${situation}`, ...notes, move].filter(Boolean).join("; ")}]`;
}

/** What to tell a caller about a stop. Undefined if the stop ended nothing but the session's own program. */
export function stopNote({ killed = [], warning }: StopReply): string | undefined {
  const listed = killed.slice(0, MAX_LISTED).map(({ pid, name }) => `${quote(name)} (pid ${pid})`);
  const more = killed.length > listed.length ? ` and ${killed.length - listed.length} more` : "";
  return warning ?? (killed.length > 0 ? `killed ${listed.join(", ")}${more}` : undefined);
}

function describePersonCommands(commands: readonly CommandInfo[]): string {
  if (commands.length === 0) return "a person ran no command";
  const listed = commands
    .slice(-MAX_LISTED)
    .map(({ command, exit_code }) => quote(command) + (exit_code === null ? "" : ` (exit code ${exit_code})`));
  const earlier = commands.length - listed.length;
  return `a person ran ${earlier > 0 ? `${earlier} commands and then ` : ""}${listed.join(", ")}`;
}

function describe(reply: StepReply, moves: Moves): [situation: string, move?: string] {
  const { program, prompt, exit_code, evidence } = reply;
  switch (reply.state) {
    case "done":
      if (wasCutOff(reply)) return ["the command was cut off, and has no exit code"];
      if (reply.no_exit_code === "not_run") return ["the shell did not run the line"];
      if (reply.no_exit_code === "not_reported") return ["the shell gave no exit code, as for a job that is stopped"];
      return [exit_code === null ? "the shell is at its prompt" : `exit code ${exit_code}`];
    case "exited":
      return [`the session ended ${exit_code === null ? "with a code that is not known" : `with code ${exit_code}`}`];
    case "running":
      if (reply.controlled && evidence === "timeout") return ["the timeout has passed"];
      if (reply.ports)
        return [
          `${program} is ${listeningOn(reply.ports)}`,
          `use it from another session, or go on with: ${moves.waitUntil}`,
        ];
      if (evidence === "handed_back") return [`${program} is still running`, `go on with: ${moves.wait}`];
      if (evidence === "timeout") return [`${program} is still running at the timeout`, `go on with: ${moves.wait}`];
      // After a match, the program is often a server, for which a bare wait would only run into the timeout.
      return [`${program} ${evidence === "quiet" ? "is quiet" : "is still running"}`, `go on with: ${moves.waitUntil}`];
    case "input": {
      const guess = evidence === "quiet" ? " (a guess)" : "";
      if (reply.can_enter) {
        return [
          `${program} shows what seems a shell's prompt, ${quote(prompt ?? "")}`,
          `for exit codes there: ${moves.enter}`,
        ];
      }
      if (reply.screen !== undefined) {
        return [
          `${program} shows ${reply.fullscreen ? "a full screen" : "a menu"}${guess}`,
          `answer with: ${moves.press}, or ${moves.send}`,
        ];
      }
      const question = prompt ? `asks ${quote(prompt)}` : "waits for input";
      return [
        `${program} ${question}${reply.secret ? " (hidden)" : ""}${guess}`,
        `answer with: ${reply.secret ? moves.sendSecret : moves.send}`,
      ];
    }
  }
}

export function listeningOn(ports: readonly number[]): string {
  const more = ports.length > MAX_LISTED ? ` and ${ports.length - MAX_LISTED} more` : "";
  return `listening on ${ports.length === 1 ? "port" : "ports"} ${ports.slice(0, MAX_LISTED).join(", ")}${more}`;
}

export function whereIs({ user, host }: EnteredShell): string {
  return `${user}@${host}`;
}

export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTED_LENGTH ? `…${text.slice(-MAX_QUOTED_LENGTH)}` : text);
}

/** Says what is left of a box's files in its next pod. */
export function onlyKept(directories: readonly string[]): string {
  return `only the files ${directories.length > 0 ? `in ${new Intl.ListFormat("en-GB").format(directories)}` : "on its volumes"} are kept`;
}
