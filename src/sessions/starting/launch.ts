import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import type { Input } from "../../protocol/operations.ts";
import type { Size } from "../../protocol/terminal.ts";
import { isLogin } from "../../runtime/kinds.ts";
import { FAMILY_VARIABLE } from "../../runtime/processes/family.ts";
import type { Environment, Runtime } from "../../runtime/runtime.ts";
import { startTerminal } from "../../runtime/start-terminal.ts";
import { dialectOf, isInteractiveShell } from "../../shell/dialects.ts";
import { hookAtStart } from "../../shell/hooks.ts";
import { NO_PAGERS } from "../../shell/pagers.ts";
import { newState } from "../../state/state.ts";
import { awaitPrompt } from "../../steps/standing.ts";
import { familyTag, type Session } from "../session.ts";
import type { SessionRecord, StoredSession } from "../store.ts";
import { Wiring } from "./wiring.ts";

const READY_TIMEOUT_MS = 5000;

export interface LaunchOptions {
  env?: Environment;
  /** Keep the user's pagers. */
  pager?: boolean;
  /** Set if this is a fresh shell for a restored session. The notice is shown before the program's first output. */
  restoredNotice?: string;
  /** A sentence of tagent's own, to be shown before the program's first output. */
  notice?: string;
  /** The secrets that the session's earlier shell had. */
  secrets?: readonly string[];
}

/**
 * The program that a request asks for. In a place reached by a login, the default is a login shell that can be hooked.
 */
export async function chooseProgram(
  runtime: Runtime,
  { args = [], env, ...request }: Input<"pty/start">,
): Promise<Pick<SessionRecord, "shell" | "args" | "cwd">> {
  const [shell, cwd] = await Promise.all([request.shell, request.cwd].map((path) => expandHome(runtime, path, env)));
  const found = await runtime.resolve(shell, { cwd, env });
  if (!isLogin(runtime.record) || shell !== undefined || args.length > 0)
    return { shell: found.name, args, cwd: found.cwd };
  const { name } = dialectOf(found.name)
    ? found
    : await runtime.resolve(undefined, { cwd, env: { ...env, SHELL: "" } });
  return { shell: name, args: ["-l"], cwd: found.cwd };
}

/** Expands a leading `~`. The web page has no shell to do that, and a caller's shell does not know another place's home. */
export async function expandHome(
  runtime: Runtime,
  path: string | undefined,
  env?: Environment,
): Promise<string | undefined> {
  if (path !== "~" && !path?.startsWith("~/")) return path;
  const home = env?.HOME ?? runtime.env.HOME ?? (await runtime.system.capture(["sh", "-c", 'printf %s "$HOME"']));
  return home ? home + path.slice(1) : path;
}

/** Starts the program that `stored.record` describes, appending to its log. */
export async function launch(stored: StoredSession, runtime: Runtime, options: LaunchOptions): Promise<Session> {
  const { record, log, history } = stored;
  const size: Size = { rows: record.rows, cols: record.cols };
  const nonce = randomBytes(12).toString("hex");
  const tag = familyTag(record);
  const scratch = runtime.scratchDirectory(record.id);
  const plain = {
    argv: [record.shell, ...record.args],
    env: { ...terminalEnvironment(options), [FAMILY_VARIABLE]: tag },
  };
  const dialect = isInteractiveShell(plain.argv) ? dialectOf(record.shell) : undefined;
  const wiring = new Wiring(stored, runtime, newState({ nonce, size, cwd: record.cwd, afterSeq: log.lastSeq }));
  const { state } = wiring;
  const { restoredNotice } = options;
  if (restoredNotice !== undefined)
    state.change({ type: "fresh_shell", last: await history.find(), mayOweAnswer: record.after_seq !== undefined });
  if (dialect) {
    const shell = { dialect, name: basename(record.shell), directory: scratch, cwd: record.cwd };
    state.change({ type: "shell_added", shell });
    state.change({ type: "shell_starting" });
  }
  const program = dialect ? await hookAtStart(runtime.system, state.commands.stack.top, plain, runtime.env) : plain;

  const request = { ...program, cwd: record.cwd, size, scratch, nonce };
  const { terminal, relayed, locate } = await startTerminal(runtime, request, wiring.listener);
  wiring.connect(terminal);
  state.change({ type: "resized", size });
  state.change({ type: "secrets", add: options.secrets });
  if (restoredNotice) terminal.show(restoredNotice);
  if (options.notice) terminal.show(`[tagent: ${options.notice}]\r\n`);
  if (!dialect) state.change({ type: "command_opened", source: "program", text: plain.argv.join(" ") });
  state.change({ type: "launched", program: { ...(await locate()), channelPid: terminal.channel.pid, relayed } });
  return wiring.toSession();
}

export function terminalEnvironment({ env, pager }: LaunchOptions): Environment {
  return { TERM: "xterm-256color", ...(pager ? {} : NO_PAGERS), ...env };
}

/** Waits until the program is ready for input or has ended, but not long. */
export async function awaitReady(session: Session): Promise<void> {
  const { terminal, watcher, shells, briefing } = session;
  const deadline = performance.now() + READY_TIMEOUT_MS;
  const settled = (): boolean => shells?.isHooked === true || terminal.exitCode !== undefined;
  while (performance.now() < deadline && !(await terminal.bell.until(settled, shells ? 40 : watcher.pauseMs))) {
    if (!(await watcher.verdict())) continue;
    if (!shells) briefing.note({ greetedAt: terminal.lastOutputAt });
    break;
  }
  await awaitPrompt(session, deadline - performance.now());
}
