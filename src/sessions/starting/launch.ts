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
import { ShellStack } from "../../shell/stack.ts";
import { awaitPrompt } from "../../steps/standing.ts";
import type { Session } from "../session.ts";
import type { SessionRecord, StoredSession } from "../store.ts";
import { familyTag, Wiring } from "./wiring.ts";

const READY_TIMEOUT_MS = 5000;

export interface LaunchOptions {
  env?: Environment;
  /** Keep the user's pagers. */
  pager?: boolean;
  /** The session goes on from one of an earlier server. This is shown before the program's first output. */
  restoredNotice?: string;
}

/** The program that a request asks for. After a login, the default is a login shell, and one that can be hooked. */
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

/** A form has no shell to expand a `~`, and a caller's shell does not know the home in another place. */
async function expandHome(runtime: Runtime, path: string | undefined, env?: Environment): Promise<string | undefined> {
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
  const first = dialect && { dialect, name: basename(record.shell), directory: scratch, cwd: record.cwd };
  const stack = new ShellStack(runtime.system, nonce, first);
  const program = first ? await hookAtStart(runtime.system, stack.top, plain, runtime.env) : plain;
  const last = log.lastSeq > 0 ? await history.find() : undefined;

  const wiring = new Wiring(stored, stack, last);
  const request = { ...program, cwd: record.cwd, size, scratch, nonce };
  const { terminal, relayed, locate } = await startTerminal(runtime, request, wiring.listener);
  wiring.connect(terminal);
  log.append({ type: "resize", ...size });
  if (options.restoredNotice) terminal.show(options.restoredNotice);
  if (!first) wiring.commands.open("program", plain.argv.join(" "));
  return wiring.complete({ runtime, ...(await locate()), relayed, isRestored: options.restoredNotice !== undefined });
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
    if (!shells) briefing.noteGreeting(terminal.lastOutputAt);
    break;
  }
  await awaitPrompt(session, deadline - performance.now());
}
