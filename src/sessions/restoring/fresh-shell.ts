import type { CommandRecord } from "../../log/history.ts";
import type { Environment, Runtime } from "../../runtime/runtime.ts";
import { parseRecord } from "../../settings/record-file.ts";
import { isInteractiveShell } from "../../shell/dialects.ts";
import type { Session } from "../session.ts";
import { launch } from "../starting/launch.ts";
import type { SessionRecord, Store, StoredSession } from "../store.ts";

const VARIABLES_VERSION = 1;

/**
 * Starts a fresh shell in the session's place. A program that is no shell is never run twice. `previous` is the session as
 * it was, if this server has lost its link.
 */
export async function withFreshShell(
  store: Store,
  old: SessionRecord,
  runtime: Runtime,
  previous: Session | undefined,
): Promise<Session> {
  const cause = previous?.terminal.lostReason ?? "The server was restarted";
  const restoredNotice = `\x1b[0m\r\n[tagent: ${cause}. This is a fresh shell]\r\n`;
  const env = await recallVariables(old, runtime);
  const wasShell = isInteractiveShell([old.shell, ...old.args]);
  const { name: shell, cwd } = await runtime
    .resolve(wasShell ? old.shell : undefined, { cwd: old.cwd, env })
    .catch(() => runtime.resolve(undefined, { cwd: "/" }));
  const args = wasShell && shell === old.shell ? old.args : [];
  const stored = store.open({ ...old, shell, cwd, args, runtime: runtime.record });
  try {
    const opener = (await closeInterrupted(stored)).findLast(({ last_seq }) => last_seq !== undefined);
    stored.log.append({ type: "restored" });
    const secrets = previous?.state.now.secrets;
    const session = await launch(stored, runtime, { env, pager: old.pager, restoredNotice, secrets });
    const isNewPlace = runtime !== previous?.runtime;
    session.briefing.note({ keptOnly: isNewPlace ? runtime.keptOnly : previous?.briefing.now.keptOnly });
    // If a shell was entered, the caller still takes that for the current one, and must be told that it has ended.
    const via = opener?.command ?? old.entered;
    if (via !== undefined) session.briefing.note({ shell: { depth: 1, host: "", user: "", via } });
    return session;
  } catch (error) {
    stored.log.close();
    throw error;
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

/** Saves a session's variables in a file in its container, unless they are the container's own. */
export async function keepVariables({ id }: SessionRecord, runtime: Runtime, env: Environment): Promise<void> {
  if (Object.entries(env).every(([name, value]) => runtime.env[name] === value)) return;
  const content = JSON.stringify({ version: VARIABLES_VERSION, variables: env });
  // An image without a writable /tmp can still have sessions.
  await runtime.system.writeFile(`${variablesDirectory(runtime, id)}/variables`, content).catch(() => {});
}

export function variablesDirectory({ lastingDirectory = "/tmp" }: Runtime, id: string): string {
  return `${lastingDirectory}/.tagent-${id}`;
}

export async function recallVariables({ id, variables = [] }: SessionRecord, runtime: Runtime): Promise<Environment> {
  const text = await runtime.system.readText(`${variablesDirectory(runtime, id)}/variables`);
  // The file is within the session's reach, so it may hold anything.
  const kept = parseRecord<{ variables?: object }>(text, VARIABLES_VERSION);
  const known: Record<string, unknown> = { ...runtime.env, ...kept?.variables };
  return Object.fromEntries(
    variables.flatMap((name) => (typeof known[name] === "string" ? [[name, known[name]]] : [])),
  );
}
