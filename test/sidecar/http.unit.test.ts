import { once } from "node:events";
import Fastify from "fastify";
import { expect, onTestFinished, test } from "vitest";
import { callerGone } from "../../src/sidecar/http.ts";

test("a caller counts as gone also if it left before anyone asked", async () => {
  const app = Fastify({ forceCloseConnections: true });
  onTestFinished(() => app.close());
  const caller = new AbortController();
  const gone = new Promise<boolean>((resolve) => {
    app.get("/", async (_request, reply) => {
      caller.abort();
      await once(reply.raw, "close");
      resolve(callerGone(reply).aborted);
    });
  });
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  await expect(fetch(url, { signal: caller.signal })).rejects.toThrow();
  expect(await gone).toBe(true);
});
