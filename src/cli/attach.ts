import { constants } from "node:os";
import { lostServer } from "../client/connection.ts";
import { openViewerSocket, type ViewerSocket } from "../client/viewer-socket.ts";
import { TagentError } from "../protocol/errors.ts";
import { DEFAULT_SIZE } from "../protocol/terminal.ts";
import { LEAVE_KEY } from "../protocol/viewer.ts";
import { ENTER_MIRROR, LEAVE_MIRROR, Mirror } from "../pty/screen/mirror.ts";
import type { Local } from "./context.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const INTERRUPT_KEY = "\x03";

export interface AttachResult {
  exited: boolean;
  exit_code: number | null;
  /** For `attach` itself to exit with. */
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
  const socket = await local.sidecar.use((connection) => openViewerSocket(connection, id, left.signal));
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
    return await show(socket, terminal, readOnly, onKeys);
  } catch (error) {
    if (left.signal.aborted) return left.signal.reason as AttachResult;
    throw error;
  } finally {
    terminal.restore();
    for (const name of SIGNALS) process.off(name, onSignal);
    await socket.close();
  }
}

async function show(
  socket: ViewerSocket,
  terminal: BorrowedTerminal,
  readOnly: boolean,
  onKeys: (keys: Buffer) => void,
): Promise<AttachResult> {
  if (!readOnly) socket.send({ type: "take" });
  for await (const message of socket.messages) {
    if (message.type === "exit") return { exited: true, exit_code: message.exit_code, status: 0 };
    if (message.type === "error") {
      // A key pressed just as the session ends is no failure: the end is reported next.
      if (message.code !== "session_exited") throw new TagentError(message.code, message.error, message.hint);
    } else if (message.type === "control") {
      if (readOnly || message.controller === "you") terminal.borrow(onKeys);
    } else {
      await terminal.mirror.write(message.data, message.type === "screen" ? message : undefined);
      socket.send({ type: "drawn" });
    }
    terminal.paint();
  }
  throw lostServer("the session's server", "it closed the connection");
}

/** The person's terminal, for as long as it shows the session. */
class BorrowedTerminal {
  readonly mirror = new Mirror();
  readonly #local: Local;
  readonly #readOnly: boolean;
  #onKeys: ((keys: Buffer) => void) | undefined;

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
    // A terminal that has hung up fails every call, and SIGHUP ends the rest.
    stdin.on("error", () => {});
    stdin.setRawMode(true).on("data", onKeys);
    stdout.on("resize", this.paint).write(ENTER_MIRROR);
  }

  readonly paint = (): void => {
    if (!this.#onKeys) return;
    const { stdout } = this.#local;
    const { rows, cols } = this.mirror.size;
    const status = `tagent | ${this.#readOnly ? "watching" : "you have control"} | ${cols}x${rows} | Ctrl+] leaves`;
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
