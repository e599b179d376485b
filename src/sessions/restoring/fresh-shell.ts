import type { CommandRecord } from "../../log/history.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { Environment, Runtime } from "../../runtime/runtime.ts";
import { parseRecord } from "../../settings/record-file.ts";
import { isInteractiveShell } from "../../shell/dialects.ts";
import type { Session } from "../session.ts";
import { launch } from "../starting/launch.ts";
import type { SessionRecord, Store, StoredSession } from "../store.ts";

const VARIABLES_VERSION = 1;

/** Gives a container session whose terminal is gone a fresh shell. A program that is no shell is never run twice. */
export async function relaunch(
  store: Store,
  old: SessionRecord,
  runtime: Runtime,
  cause = "the server was restarted",
): Promise<Session> {
  const restoredNotice = `\x1b[0m\r\n[tagent: ${cause}. This is a fresh shell; the container's files are kept]\r\n`;
  const env = await recallVariables(old, runtime);
  const wasShell = isInteractiveShell([old.shell, ...old.args]);
  const { name: shell, cwd } = await runtime
    .resolve(wasShell ? old.shell : undefined, { cwd: old.cwd, env })
    .catch(() => runtime.resolve(undefined, { cwd: "/" }));
  const stored = store.open({ ...old, shell, cwd, args: wasShell && shell === old.shell ? old.args : [] });
  try {
    const opener = (await closeInterrupted(stored)).findLast(({ last_seq }) => last_seq !== undefined);
    stored.log.append({ type: "restored" });
    const session = await launch(stored, runtime, { env, pager: old.pager, restoredNotice });
    // Its caller still takes an entered shell for the current one.
    const via = opener?.command ?? old.entered;
    if (via !== undefined) session.briefing.swapShell({ depth: 1, host: "", user: "", via });
    return session;
  } catch (error) {
    stored.log.close();
    throw error;
  }
}

/** The successor of a session that `awaitsRenewal`. Undefined if its place turns out to have ended. */
export async function renew(store: Store, { record, runtime, terminal }: Session): Promise<Session | undefined> {
  try {
    await runtime.reconnect?.();
    const session = await relaunch(store, { ...record, ...terminal.screen.size }, runtime, "the link was lost");
    for (const secret of terminal.secrets) session.terminal.redact(secret);
    return session;
  } catch (error) {
    if (runtime.canReconnect) throw error;
    terminal.lostReason = messageOf(error);
    return undefined;
  }
}

/**
 * Ends, with no exit code, the commands that were running when their server died, and gives them as they were. Those
 * that had opened an entered shell have a `last_seq`.
 */
export async function closeInterrupted({ log, history }: StoredSession): Promise<CommandRecord[]> {
  const commands = await history.list();
  for (const { after_seq, last_seq = after_seq } of commands) log.skipTo(last_seq);
  const open = commands.filter(({ duration_ms }) => duration_ms === null);
  for (const command of open.toReversed()) {
    history.record({ last_seq: log.lastSeq, ...command, duration_ms: Date.now() - command.started_at });
    log.append({ type: "done", id: command.id, exit_code: null });
  }
  return open;
}

/** A container's own environment holds its first session's variables. Those of one that joins go in a file there. */
export async function keepVariables({ id }: SessionRecord, runtime: Runtime, env: Environment): Promise<void> {
  if (Object.entries(env).every(([name, value]) => runtime.env[name] === value)) return;
  const content = JSON.stringify({ version: VARIABLES_VERSION, variables: env });
  // An image without a writable /tmp can still have sessions.
  await runtime.system.writeFile(`${variablesDirectory(id)}/variables`, content).catch(() => {});
}

export function variablesDirectory(id: string): string {
  return `/tmp/.tagent-${id}`;
}

async function recallVariables({ id, variables = [] }: SessionRecord, runtime: Runtime): Promise<Environment> {
  const text = await runtime.system.readText(`${variablesDirectory(id)}/variables`);
  // The file is within the session's reach, so it may hold anything.
  const kept = parseRecord<{ variables?: object }>(text, VARIABLES_VERSION);
  const known: Record<string, unknown> = { ...runtime.env, ...kept?.variables };
  return Object.fromEntries(
    variables.flatMap((name) => (typeof known[name] === "string" ? [[name, known[name]]] : [])),
  );
}
