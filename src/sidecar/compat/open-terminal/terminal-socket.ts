import { on } from "node:events";
import type { WebSocket } from "@fastify/websocket";
import { parseObject } from "../../../protocol/attempt.ts";
import { TagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Session } from "../../../sessions/session.ts";
import type { Services } from "../../services.ts";
import { awaitGreeting, whenGone } from "../../socket-deadlines.ts";

export const TERMINAL_SIZE = { rows: 24, cols: 80 };
const CLOSE = { ended: 1000, unauthorized: 4001, notFound: 4004 };
/** The socket pauses while this many frames wait. */
const QUEUED_FRAMES = 16;
/** What follows the escape in a terminal's answer to a query. The session's own emulator has given it already. */
const REPORT = /^\[(\??\d+;\d+R|[?>][\d;]*c|0n|\??[\d;]+\$y)$/;

type SocketFrame = [data: Buffer, isBinary: boolean];
type JsonFrame = Record<string, unknown>;

/** Joins a socket to its terminal once its first frame has the key, and ends the terminal when it closes. */
export async function serveSocket(
  socket: WebSocket,
  find: () => Session | undefined,
  { access, registry }: Services,
): Promise<void> {
  const gone = whenGone(socket);
  const frames = on(socket, "message", {
    close: ["close"],
    highWaterMark: QUEUED_FRAMES,
  }) as AsyncIterableIterator<SocketFrame>;
  const refuse = (code: number, reason: string): void => {
    void frames.return?.();
    socket.resume();
    socket.close(code, reason);
  };
  const first = await awaitGreeting(frames, () => refuse(CLOSE.unauthorized, "Auth timeout or invalid payload"));
  const hello = first.done ? undefined : parse(first.value);
  if (!hello) return refuse(CLOSE.unauthorized, "Auth timeout or invalid payload");
  const hasKey = access.rules.noAuth || (typeof hello.token === "string" && access.isKey(hello.token));
  if (hello.type !== "auth" || !hasKey) return refuse(CLOSE.unauthorized, "Invalid API key");
  const session = find();
  if (!session) return refuse(CLOSE.notFound, "Session has ended");

  sendOutput(session, socket, gone).then(
    () => socket.close(CLOSE.ended),
    () => socket.terminate(),
  );
  try {
    for await (const frame of frames) if (session.terminal.exitCode === undefined) await take(frame, session, socket);
  } finally {
    await registry.stop(session);
  }
}

/** Pulls from the log as fast as the client takes it, so a slow one holds up nothing else. */
async function sendOutput(session: Session, socket: WebSocket, signal: AbortSignal): Promise<void> {
  for await (const entries of session.log.read(0, undefined, signal)) {
    const output = Buffer.concat(entries.flatMap((entry) => (entry.type === "output" ? [entry.data] : [])));
    if (output.length > 0) await send(socket, output);
  }
}

async function take(frame: SocketFrame, session: Session, socket: WebSocket): Promise<void> {
  const [data, isBinary] = frame;
  if (isBinary && !(data[0] === 0x1b && REPORT.test(data.toString("latin1", 1)))) await type(data, session, socket);
  const message = parse(frame);
  if (message?.type === "chat") await send(socket, data.toString());
  if (message?.type !== "resize") return;
  const { rows = TERMINAL_SIZE.rows, cols = TERMINAL_SIZE.cols } = message;
  // A hidden pane measures nothing.
  if (typeof rows !== "number" || typeof cols !== "number" || rows < 1 || cols < 2) return;
  await session.resize({
    rows: Math.min(Math.floor(rows), LIMITS.rows),
    cols: Math.min(Math.floor(cols), LIMITS.cols),
  });
}

function parse([data, isBinary]: SocketFrame): JsonFrame | undefined {
  return isBinary ? undefined : parseObject<JsonFrame>(data.toString());
}

/** A refusal is shown on the client's terminal: to close the socket would end the session under whoever has control. */
async function type(keys: Buffer, session: Session, socket: WebSocket): Promise<void> {
  try {
    session.write(keys);
  } catch (error) {
    if (!(error instanceof TagentError) || error.code !== "controlled") throw error;
    await send(socket, Buffer.from(`\r\n[${error.message}, so nothing was typed]\r\n`));
  }
}

/** Resolves when the data has left, or cannot. */
function send(socket: WebSocket, data: Buffer | string): Promise<unknown> {
  return new Promise((resolve) => socket.send(data, resolve));
}
