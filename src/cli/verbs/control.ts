import type { Command } from "commander";
import { LIMITS } from "../../protocol/limits.ts";
import type { SessionInfo } from "../../protocol/replies.ts";
import { stopNote, whereIs } from "../../protocol/step-text.ts";
import { runsConfined } from "../../runtime/kinds.ts";
import { type Context, forEachName, type JsonFlag, oneLine, print, verb } from "../context.ts";
import { dimension } from "../flags.ts";

/** `signal`, `resize`, `stop`, `purge` and `list`. */
export function controlVerbs(pty: Command, context: Context): void {
  verb(pty, "signal <id> [name]", "Signal the foreground job (default: INT)", ["tagent pty signal $SID TERM"]).action(
    async (id: string, signal: string | undefined, flags: JsonFlag) =>
      print(context, flags, await context.call("pty/signal", { id, signal })),
  );

  verb(pty, "resize <id>", "Resize the terminal", ["tagent pty resize $SID --rows 50 --cols 200"])
    .option("-r, --rows <n>", "height", dimension(1, LIMITS.rows))
    .option("-c, --cols <n>", "width", dimension(2, LIMITS.cols))
    .action(async (id: string, flags: JsonFlag & { rows?: number; cols?: number }) => {
      const reply = await context.call("pty/resize", {
        id,
        rows: flags.rows || undefined,
        cols: flags.cols || undefined,
      });
      await print(context, flags, reply, `${reply.cols}x${reply.rows}`);
    });

  verb(pty, "stop <id...>", "End sessions, with all their processes and the containers that were made for them", [
    "tagent pty stop $SID",
    "tagent pty stop build web",
  ]).action((ids: string[], flags: JsonFlag) => stopEach(context, "pty/stop", ids, flags));

  verb(pty, "purge <id...>", "Stop sessions, and delete their logs and their history", [
    "tagent pty purge $SID",
  ]).action((ids: string[], flags: JsonFlag) => stopEach(context, "pty/purge", ids, flags));

  verb(pty, "list", "List the sessions, each with what it is doing", [
    "tagent pty list",
    "tagent pty list --all --json",
  ])
    .option("--all", "also the stopped ones, whose output can still be read")
    .action(async (flags: JsonFlag & { all?: boolean }) => {
      const { sessions } = await context.call("pty/list", { all: flags.all });
      await print(context, flags, sessions, sessions.map(describe).join("\n") || "No active PTY sessions");
    });
}

/** Stops each session, even if an earlier one fails. `--json` prints a line for each session that was stopped. */
async function stopEach(
  context: Context,
  name: `pty/${"stop" | "purge"}`,
  ids: string[],
  flags: JsonFlag,
): Promise<void> {
  // One at a time, so that the last session of a container knows that it is the last.
  await forEachName(context, ids, async (id) => {
    const reply = await context.call(name, { id });
    const note = stopNote(reply);
    if (note && !flags.json) context.err(`[${ids.length > 1 ? `${id}: ` : ""}${note}]\n`);
    await print(context, flags, ids.length > 1 ? { ...reply, id } : reply);
  });
}

function describe(session: SessionInfo): string {
  const {
    id,
    pid,
    shell,
    cols,
    rows,
    cwd,
    live_cwd,
    name,
    image,
    ssh,
    entered,
    last_exit_code,
    state,
    prompt = "",
  } = session;
  const summary = [
    id,
    `pid=${pid}`,
    oneLine(shell),
    `${cols}x${rows}`,
    age(Date.now() - session.started_at),
    stateOf(session),
  ];
  const details = Object.entries({
    name,
    box: session.box,
    container: session.foreign_container,
    image,
    ssh,
    entered: entered && whereIs(entered),
    live_cwd: live_cwd && live_cwd !== cwd && oneLine(live_cwd, 4096),
    last_exit_code: last_exit_code?.toString(),
    controlled: session.controlled && "true",
    input: state === "input" && (session.fullscreen ? "fullscreen" : JSON.stringify(oneLine(prompt))),
  });
  const place = [oneLine(cwd, 4096), ...details.flatMap(([key, value]) => (value ? `${key}=${value}` : []))];
  const forwards = (session.forwards ?? []).map(({ address, port }) => `${address}->${port}`);
  return `  ${summary.join("  ")}\n    ${[...place, ...forwards].join("  ")}`;
}

function stateOf(session: SessionInfo): string {
  const { state, recovery, lost_reason, exited, exit_code, active_command } = session;
  if (state === "stopped") return state;
  if (recovery === "lost") return `lost (${lost_reason ?? "its server ended"})`;
  if (recovery === "pending") return `not restored yet${runsConfined(session) ? " (waiting for its container)" : ""}`;
  if (exited) return `exited (${exit_code ?? "?"})`;
  const activity = active_command === undefined ? "idle" : `running: ${oneLine(active_command)}`;
  return recovery
    ? `${activity} (fresh shell: its box was restored, the server was restarted, or its link was lost)`
    : activity;
}

function age(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return `${Math.max(0, Math.floor(ms / 1000))}s`;
  return minutes < 60 ? `${minutes}m` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}
