import { constants } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { type Connection, lostServer } from "../client/connection.ts";
import { openViewerSocket, type ViewerSocket } from "../client/viewer-socket.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import { DEFAULT_SIZE } from "../protocol/terminal.ts";
import { LEAVE_KEY } from "../protocol/viewer.ts";
import { ENTER_MIRROR, LEAVE_MIRROR, Mirror } from "../pty/screen/mirror.ts";
import type { Local } from "./context.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const INTERRUPT_KEY = "\x03";
const RETRY_MS = 100;

export interface AttachResult {
  exited: boolean;
  exit_code: number | null;
  /** The exit status of `attach` itself. */
  status: number;
}

/** Shows a session on the caller's terminal until they leave or it ends. */
export async function attach(id: string, readOnly: boolean, local: Local): Promise<AttachResult> {
  if (!local.stdin.isTTY || !local.stdout.isTTY) {
    const hint = "In a script, `follow` streams the output and `send` types.";
    throw new TagentError("invalid_argument", "attach needs a terminal for its input and output", hint);
  }
  const left = new AbortController();
  const leave = (status: number): void => left.abort({ exited: false, exit_code: null, status } satisfies AttachResult);
  const open = (connection: Connection): Promise<ViewerSocket> => openViewerSocket(connection, id, left.signal);
  let socket = await local.sidecar.use(open);
  const terminal = new BorrowedTerminal(local, readOnly);
  const onSignal = (name: NodeJS.Signals): void => leave(128 + constants.signals[name]);
  const onKeys = (keys: Buffer): void => {
    const text = keys.toString("latin1");
    const [data = ""] = text.split(LEAVE_KEY, 1);
    if (!readOnly && data !== "") socket.send({ type: "input", data, binary: true });
    if (data !== text || (readOnly && text.includes(INTERRUPT_KEY))) leave(0);
  };
  for (const name of SIGNALS) process.on(name, onSignal);
  try {
    for (;;) {
      const result = await show(socket, terminal, readOnly, onKeys);
      if (result) return result;
      terminal.setConnected(false);
      socket = await reconnect(local, open, left.signal);
      terminal.setConnected(true);
    }
  } catch (error) {
    if (left.signal.aborted) return left.signal.reason as AttachResult;
    throw error;
  } finally {
    terminal.restore();
    for (const name of SIGNALS) process.off(name, onSignal);
    await socket.close();
  }
}

/** After a restart or a crash, the next sidecar has the session. If no sidecar takes over, none is started here. */
async function reconnect(
  { sidecar }: Local,
  open: (connection: Connection) => Promise<ViewerSocket>,
  signal: AbortSignal,
): Promise<ViewerSocket> {
  for (const deadline = Date.now() + LIMITS.takeoverMs; Date.now() < deadline; ) {
    await delay(RETRY_MS, undefined, { signal });
    try {
      const socket = await sidecar.ifRunning(open);
      if (socket) return socket;
      break;
    } catch (error) {
      // The old sidecar may still be shutting down.
      if (!(error instanceof TagentError && error.code === "server_unavailable")) throw error;
    }
  }
  throw lostServer("the session's server", "it closed the connection");
}

/** Shows the session until it ends. Returns undefined if the connection ends first. */
async function show(
  socket: ViewerSocket,
  terminal: BorrowedTerminal,
  readOnly: boolean,
  onKeys: (keys: Buffer) => void,
): Promise<AttachResult | undefined> {
  if (!readOnly) socket.send({ type: "take" });
  for await (const message of socket.messages) {
    if (message.type === "exit") return { exited: true, exit_code: message.exit_code, status: 0 };
    if (message.type === "error") {
      // A key pressed just as the session ends is no failure: the end is reported next.
      if (message.code !== "session_exited") throw TagentError.fromJSON(message);
    } else if (message.type === "control") {
      if (readOnly || message.controller === "you") terminal.borrow(onKeys);
    } else {
      await terminal.mirror.write(message.data, message.type === "screen" ? message : undefined);
      socket.send({ type: "drawn" });
    }
    terminal.paint();
  }
  return undefined;
}

/** The person's terminal, for as long as it shows the session. */
class BorrowedTerminal {
  readonly mirror = new Mirror();
  readonly #local: Local;
  readonly #readOnly: boolean;
  #onKeys: ((keys: Buffer) => void) | undefined;
  #isConnected = true;

  constructor(local: Local, readOnly: boolean) {
    this.#local = local;
    this.#readOnly = readOnly;
  }

  borrow(onKeys: (keys: Buffer) => void): void {
    if (this.#onKeys) return;
    this.#onKeys = onKeys;
    const { stdin, stdout } = this.#local;
    // Also covers a crash, which runs no `finally`.
    process.on("exit", this.restore);
    // After a hangup, every call on the terminal fails. Ignore that, since SIGHUP ends the attachment.
    stdin.on("error", () => {});
    stdin.setRawMode(true).on("data", onKeys);
    stdout.on("resize", this.paint).write(ENTER_MIRROR);
  }

  setConnected(isConnected: boolean): void {
    this.#isConnected = isConnected;
    this.paint();
  }

  readonly paint = (): void => {
    if (!this.#onKeys) return;
    const { stdout } = this.#local;
    const { rows, cols } = this.mirror.size;
    const role = this.#readOnly ? "watching" : "you have control";
    const status = `tagent | ${this.#isConnected ? role : "reconnecting; keys are dropped"} | ${cols}x${rows} | Ctrl+] leaves`;
    const size = { rows: stdout.rows || DEFAULT_SIZE.rows, cols: stdout.columns || DEFAULT_SIZE.cols };
    stdout.write(this.mirror.paint({ ...size, status, typing: !this.#readOnly }));
  };

  readonly restore = (): void => {
    if (!this.#onKeys) return;
    const { stdin, stdout } = this.#local;
    process.off("exit", this.restore);
    stdout.off("resize", this.paint).write(LEAVE_MIRROR);
    stdin.off("data", this.#onKeys).setRawMode(false).pause();
    this.#onKeys = undefined;
  };
}
