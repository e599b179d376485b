import { TagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Pane } from "../../../sessions/panes/pane.ts";
import { PaneClient } from "../../../sessions/panes/pane-client.ts";
import { CLOSE, type Peer, parseFrame } from "./sockets.ts";

export const TERMINAL_SIZE = { rows: 24, cols: 80 };
const MAX_CHAT_ID_LENGTH = 128;

/** Serves a pane on a socket. An older client prints any text frame, so a client gets only those that it asks for. */
export async function servePane(pane: Pane, peer: Peer): Promise<void> {
  const { resume, cursor = 0, flow_control, process_info } = peer.hello;
  const resumes = resume === true;
  if (resumes && !(isOffset(cursor) && cursor <= pane.output.length)) {
    return peer.close(CLOSE.invalid, "Invalid output cursor");
  }
  const acknowledges = resumes && flow_control === true;
  const client = new PaneClient(pane, resumes ? { cursor: Number(cursor), acknowledges } : undefined);
  if (acknowledges) void peer.send({ type: "flow_control" });
  sendOutput(client, peer, resumes).then(
    () => peer.close(CLOSE.ended),
    () => peer.close(CLOSE.failed),
  );
  // These only name the tab, so their failure must not close the terminal.
  if (process_info === true) sendPrograms(client, peer).catch(() => {});
  try {
    for await (const frame of peer.frames) {
      const message = parseFrame(frame);
      if (message) await act(message, client, peer);
      else if (frame[1] && pane.session.terminal.exitCode === undefined) await type(frame[0], client, peer);
    }
  } finally {
    client.leave();
  }
}

async function sendOutput(client: PaneClient, { send, gone }: Peer, resumes: boolean): Promise<void> {
  for await (const { start, data, hasSkipped } of client.output(gone)) {
    if (resumes) void send({ type: "output", start, end: start + data.length, truncated: hasSkipped });
    else if (hasSkipped) void send(notice("Some output was skipped"));
    await send(data);
  }
}

async function sendPrograms(client: PaneClient, { send, gone }: Peer): Promise<void> {
  for await (const program of client.programs(gone)) await send({ type: "process", ...program });
}

async function act(message: Record<string, unknown>, client: PaneClient, peer: Peer): Promise<void> {
  const { pane } = client;
  switch (message.type) {
    case "ack":
      if (isOffset(message.cursor) && client.acknowledge(message.cursor)) return;
      return peer.close(CLOSE.invalid, "Invalid output acknowledgement");
    case "activity":
      return client.setVisible(message.active === true);
    case "chat":
      await peer.send({ type: "chat", ...join(pane, message.chat_id) });
      return;
    case "resize": {
      const { rows = TERMINAL_SIZE.rows, cols = TERMINAL_SIZE.cols } = message;
      // A hidden pane reports no usable size.
      if (typeof rows !== "number" || typeof cols !== "number" || rows < 1 || cols < 2) return;
      if (pane.session.terminal.exitCode !== undefined) return;
      return pane.session.resize({
        rows: Math.min(Math.floor(rows), LIMITS.rows),
        cols: Math.min(Math.floor(cols), LIMITS.cols),
      });
    }
  }
}

function join(pane: Pane, chat: unknown): object {
  if (typeof chat !== "string" || chat === "" || chat.length > MAX_CHAT_ID_LENGTH) return { error: "Invalid chat ID" };
  return pane.join(chat) ? { chat_id: chat } : { error: "Terminal already belongs to another chat" };
}

/** Types keys. A refusal is only shown, since closing the socket could end a session that someone controls. */
async function type(keys: Buffer, client: PaneClient, { send }: Peer): Promise<void> {
  try {
    await client.type(keys);
  } catch (error) {
    if (!(error instanceof TagentError)) throw error;
    if (error.code === "controlled") await send(notice(`${error.message}, so nothing was typed`));
    else if (error.code !== "session_exited") throw error;
  }
}

function notice(text: string): Buffer {
  return Buffer.from(`\r\n[${text}]\r\n`);
}

function isOffset(value: unknown): value is number {
  return Number.isInteger(value) && Number(value) >= 0;
}
