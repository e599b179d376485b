import Fastify from "fastify";
import { expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../../src/protocol/limits.ts";
import { Bell } from "../../../src/pty/bell.ts";
import { sendEvents } from "../../../src/sidecar/streams/sse.ts";
import { Tickets } from "../../../src/sidecar/streams/tickets.ts";

test("a silent stream gets heartbeats", async () => {
  const app = Fastify({ forceCloseConnections: true });
  onTestFinished(() => app.close().then(() => void vi.useRealTimers()));
  async function* batches(signal) {
    await new Bell().next(Number.POSITIVE_INFINITY, signal);
    yield [];
  }
  app.get("/", (_request, reply) => sendEvents(reply, { after: 7, isOver: false, batches }));
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const reader = (await fetch(url)).body.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reader.read()).value).toContain("id: 7\n");
  vi.advanceTimersByTime(LIMITS.heartbeatMs);
  expect((await reader.read()).value).toBe(": ping\n\n");
});

test("a ticket holds on any server with the same key, until it expires", () => {
  onTestFinished(() => void vi.useRealTimers());
  const { ticket, expires_at } = new Tickets("key").issue("session");
  const request = { query: { ticket }, routeOptions: { config: { streamOf: () => "session" } } };
  expect([new Tickets("key").admits(request), new Tickets("other").admits(request)]).toEqual([true, false]);
  vi.setSystemTime(expires_at);
  expect(new Tickets("key").admits(request)).toBe(false);
});
