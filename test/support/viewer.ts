import { once } from "node:events";
import { expect, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { joinRows, Screen } from "../../src/pty/screen/screen.ts";
import type { User } from "./tagent.ts";

export const eventually = <Value>(read: () => Value) => expect.poll(read, { timeout: 60_000 });

export function newScreen(size = { rows: 6, cols: 12 }) {
  const replies: string[] = [];
  const screen = new Screen(size, { reply: (text) => replies.push(text), pause() {}, resume() {} });
  const write = async (text: string) => {
    screen.write(Buffer.from(text));
    await screen.settled();
  };
  return { screen, replies, write };
}

/** A viewer with a terminal of its own, which records what that would answer. */
export async function watch(user: User, id: string, { stalled = false } = {}) {
  const { url, key } = user.server;
  const socket = new WebSocket(`${url}/v1/pty/attach?id=${id}`, { headers: { authorization: `Bearer ${key}` } });
  onTestFinished(() => socket.terminate());
  const terminal = newScreen({ rows: 24, cols: 120 });
  const messages: { type: string; data?: string }[] = [];
  const send = (message: object) => socket.send(JSON.stringify(message));
  socket.on("message", (data) => {
    const message = JSON.parse(String(data));
    messages.push(message);
    if (message.type === "screen") terminal.screen.resize(message);
    if (message.data === undefined) return;
    terminal.screen.write(Buffer.from(message.data));
    if (!stalled) send({ type: "drawn" });
  });
  await once(socket, "message");
  const resume = () => {
    stalled = false;
    for (const _ of messages) send({ type: "drawn" });
  };
  const gets = (fields: object) => eventually(() => messages).toContainEqual(expect.objectContaining(fields));
  const text = () => joinRows(terminal.screen.rows());
  return { ...terminal, socket, messages, send, resume, gets, text };
}

/** A viewer who has taken control. */
export async function takeOver(user: User, id: string) {
  const viewer = await watch(user, id);
  viewer.send({ type: "take" });
  await viewer.gets({ controller: "you" });
  return {
    ...viewer,
    type: (data: string) => viewer.send({ type: "input", data }),
    sees: (text: string | RegExp) => eventually(viewer.text).toMatch(text),
    async handBack() {
      viewer.messages.length = 0;
      viewer.send({ type: "release" });
      await viewer.gets({ controller: "nobody" });
    },
  };
}
