import { hasBlanks } from "../../protocol/blanking.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import type { StepReply } from "../../protocol/replies.ts";
import { cliMoves, handleOf, statusLine } from "../../protocol/step-text.ts";
import type { Foreground } from "../../runtime/processes/probe.ts";
import { seemsToBeShell } from "../entering/gate.ts";
import type { Outcome } from "../settle.ts";
import type { Step } from "../step.ts";
import type { StepSession } from "../step-session.ts";
import type { Reading } from "../text/reading.ts";
import { describeScreen } from "./describe-screen.ts";
import { describeWork } from "./doing.ts";
import { diffScreen } from "./screen-diff.ts";

/** Describes the moment that `settle` has found. From here on, the caller counts as told of it. */
export async function report(step: Step, { state, evidence, turn, ports }: Outcome): Promise<StepReply> {
  const { session, subject, previous } = step;
  const { terminal, watcher, commands, briefing, shells, tty, programNames } = session;
  const look = (): Promise<Foreground | undefined> => step.unlessSilent(() => watcher.look());
  const foreground = state === "input" ? watcher.foreground : state === "running" ? await look() : undefined;
  // `doing` is an extra, which a reply can do without.
  const [modes, cwd, canEnter, program, doing] = await Promise.all([
    state === "input" ? step.unlessSilent(() => watcher.modes()) : undefined,
    foreground && step.unlessSilent(() => liveDirectory(session, foreground)),
    state === "input" ? step.unlessSilent(() => seemsToBeShell(session)) : undefined,
    foreground && !watcher.isFar ? step.unlessSilent(() => programNames.of(tty.system, foreground.process)) : undefined,
    state === "running" && foreground
      ? step.unlessSilent(() => describeWork(session, foreground, { evidence, ports }).catch(() => undefined))
      : undefined,
  ]);
  const exitCode = (state === "exited" ? terminal.exitCode : state === "done" ? exitCodeOf(step) : null) ?? null;
  // A program whose child was killed fails with a code of its own.
  const isOutOfMemory = Boolean(exitCode) && (await step.unlessSilent(() => session.ranOutOfMemory()));
  // A hook that asks before the command starts is still hidden behind the trigger's echo.
  if (state === "input") terminal.endDisguise();
  if (state === "input") await step.catchUp({ isAtRest: true });
  await terminal.screen.settled();
  step.signal?.throwIfAborted();

  briefing.noteReply(subject, turn);
  if (ports) briefing.note({ listenedSeq: step.reading?.transcript.position });
  const { stack } = commands;
  const knownShell = briefing.swap("shell", stack.entered);
  const hasShellEnded = [knownShell, step.shell].some((shell) => stack.hasLost(shell));
  const record = subject?.record;
  // What a prompt hook asks is no part of the command's output.
  const isOwn = record !== undefined && (turn === subject || state !== "input");
  const view = describeScreen(terminal.screen, isOwn ? step.reading?.transcript : undefined, state, modes);
  const {
    output = "",
    omittedLines = 0,
    truncated,
  } = step.reading?.commit({ prompting: state === "input" && isOwn }) ?? {};
  const reply: StepReply = {
    ok: true,
    id: session.id,
    name: session.name,
    state,
    command_id: record?.id ?? null,
    duration_ms: durationOf(step),
    cwd: cwd ?? commands.cwd,
    program: program ?? foreground?.process.name ?? shells?.top.name ?? session.programName,
    exit_code: exitCode,
    no_exit_code: state === "done" && exitCode === null ? subject?.noExitCode : undefined,
    shell_restarted: (state === "done" && subject?.hasRestartedShell) || undefined,
    out_of_memory: isOutOfMemory || undefined,
    output,
    omitted_lines: omittedLines,
    truncated: truncated || undefined,
    blanked: hasBlanks(session.state.now.secrets.length > 0, output, view.screen, view.prompt),
    hidden_lines: step.hiddenLines.length > 0 ? step.hiddenLines : undefined,
    ...view,
    ...diffScreen(session, view.fullscreen === true, step.options.diff === true),
    matched: step.until?.matched,
    unsent: step.unsent + Number(step.hasTyped && subject?.leftInputUnread === true) || undefined,
    ignored: step.isIgnored || undefined,
    previous: previous && { command_id: previous.id, command: previous.command, exit_code: previous.exit_code },
    shell: state === "exited" ? undefined : stack.entered,
    shell_ended: hasShellEnded || undefined,
    can_enter: canEnter || undefined,
    fresh_shell: briefing.swap("hasFreshShell", false) || undefined,
    kept_only: briefing.swap("keptOnly", undefined)?.slice(),
    not_answering: step.hasGivenUp || undefined,
    controlled: session.keyboard.isControlled || undefined,
    evidence,
    ports,
    doing,
  };
  const { gap } = step.reading ?? {};
  if (step.options.max_bytes !== undefined || !(gap || truncated)) return reply;
  // A calling program does not read the hint, so its next command must still be kept from the outer shell.
  if (hasShellEnded) briefing.swap("shell", knownShell ?? step.shell);
  throw notWhole(reply, gap);
}

/** The error for a caller that has set no budget, and so counts on all of the output. It still says how the step stood. */
function notWhole(reply: StepReply, gap: Reading["gap"]): TagentError {
  const id = handleOf(reply);
  const status = statusLine({ ...reply, truncated: false }, cliMoves(id), { always: true });
  const remedy = `The step was carried out: ${status}. \`output ${id} --command ${reply.command_id}\` has`;
  const step = { state: reply.state, command_id: reply.command_id, exit_code: reply.exit_code };
  if (!gap) {
    const message = `The output is over the ${LIMITS.stepOutputBytes / MIB} MiB that one reply can hold`;
    return new TagentError("too_large", message, `${remedy} all of it. With max_bytes, a step gives a part.`, { step });
  }
  const cause =
    gap === "crash" ? "may have been lost: the server crashed" : "is lost: the log is full (raise log_size)";
  return new TagentError("output_lost", `Some of the output ${cause}`, `${remedy} what is left.`, { step });
}

/** The directory of the foreground job, if that can be seen. */
export async function liveDirectory(
  { tty, watcher }: StepSession,
  foreground: Foreground | undefined,
): Promise<string | undefined> {
  const { leader } = tty;
  const { system } = watcher;
  if (!foreground || watcher.isFar) return undefined;
  return (await system.workingDirectory(foreground.process.group)) ?? (await system.workingDirectory(leader));
}

/** The exit code to report. A command that has opened an entered shell counts as 0, although it is still running. */
function exitCodeOf({ subject, shell, session }: Step): number | null | undefined {
  const hasShellEnded = session.commands.stack.hasLost(shell);
  if (hasShellEnded && subject?.shellExitCode !== undefined) return subject.shellExitCode;
  return subject?.record?.duration_ms === null ? 0 : subject?.record?.exit_code;
}

/** How long the shell command has run so far. In a REPL, how long the step has. */
function durationOf({ subject, startedAt }: Step): number {
  if (!subject?.record || subject.source === "program") return Math.round(performance.now() - startedAt);
  return Math.max(0, subject.record.duration_ms ?? Date.now() - subject.record.started_at);
}
