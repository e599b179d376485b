import { randomBytes } from "node:crypto";
import type { Size } from "../protocol/terminal.ts";
import type { Mark } from "../pty/marks.ts";
import { FAMILY_VARIABLE } from "../runtime/processes/family.ts";
import type { Environment, Runtime } from "../runtime/runtime.ts";
import { type StartedTerminal, startTerminal } from "../runtime/start-terminal.ts";
import { Tty } from "../runtime/tty.ts";
import { Commands } from "./commands.ts";
import { Hooks } from "./hooks.ts";
import { Session } from "./session.ts";
import type { SessionRecord, StoredSession } from "./store.ts";

const READY_TIMEOUT_MS = 5000;
const NO_PAGERS: Environment = Object.fromEntries(
  ["", "GIT_", "GH_", "AWS_", "BAT_", "PSQL_", "SYSTEMD_", "MAN"].map((prefix) => [`${prefix}PAGER`, "cat"]),
);

export interface LaunchOptions {
  env?: Environment;
  /** Keep the user's pagers. */
  pager?: boolean;
  /** Shown before the program's first output. */
  notice?: string;
}

/** Marks a session's processes. It follows from the record, so a later server can find them too. */
export function familyTag({ id, started_at }: SessionRecord): string {
  return `${id}-${started_at}`;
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
  const hooks = Hooks.for(plain.argv, runtime.system, scratch, nonce);
  const program = (await hooks?.inject(plain, runtime.env)) ?? plain;
  const last = log.lastSeq > 0 ? await history.find() : undefined;

  let session: Session | undefined;
  const commands = new Commands({
    log,
    history,
    size: () => terminal.screen.size,
    cwd: record.cwd,
    isShell: hooks !== undefined,
    last,
  });
  const onMark = (mark: Mark): void => {
    if (mark.kind === "sync") session?.watcher.drain.onMark(Number(mark.payload));
    const before = commands.shell;
    commands.mark(mark);
    if (commands.shell?.pid !== before?.pid) session?.noteHooked();
  };
  const onExit = (code: number): void => {
    commands.finish(code);
    log.append({ type: "exit", exit_code: code });
    log.close();
    session?.tty.family.leaderEnded();
  };
  const request = { ...program, cwd: record.cwd, size, scratch, nonce };
  const { terminal, relayed, locate }: StartedTerminal = await startTerminal(runtime, request, {
    output: (data) => commands.output(data),
    mark: onMark,
    exit: onExit,
  });
  log.append({ type: "resize", ...size });
  if (options.notice) terminal.show(options.notice);
  if (!hooks) commands.open("program", plain.argv.join(" "));

  const { pid, device } = await locate();
  const tty = new Tty(runtime.system, pid, device, tag);
  session = new Session({ ...stored, runtime, terminal, tty, commands, hooks, relayed });
  if (terminal.exitCode !== undefined) tty.family.leaderEnded();
  session.noteHooked();
  return session;
}

export function terminalEnvironment({ env, pager }: LaunchOptions): Environment {
  return { TERM: "xterm-256color", ...(pager ? {} : NO_PAGERS), ...env };
}

/** Waits until the program is ready for input or has ended, but not long. */
export async function awaitReady(session: Session): Promise<void> {
  const { terminal, commands, watcher, hooks } = session;
  const deadline = performance.now() + READY_TIMEOUT_MS;
  const settled = (): boolean => commands.shell !== undefined || terminal.exitCode !== undefined;
  while (performance.now() < deadline && !(await terminal.bell.until(settled, hooks ? 40 : watcher.pauseMs))) {
    if (!(await watcher.verdict())) continue;
    if (!hooks) session.greetedAt = terminal.lastOutputAt;
    break;
  }
  await session.awaitPrompt(deadline - performance.now());
}
