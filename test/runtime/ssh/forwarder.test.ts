import { once } from "node:events";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { available } from "../../services/needs.ts";
import { serveInProcess } from "../../support/in-process.ts";
import { lower } from "../../support/limits.ts";
import { sharedSshd, through } from "./fixture.ts";

describe.runIf(available("sshd"))("an ssh connection", () => {
  const box = sharedSshd();

  test("forwards only so many different ports, and goes on with those", async () => {
    lower({ sshForwardedPorts: 2 });
    const { registry } = (await serveInProcess()).services;
    const { runtime } = await registry.start({ ssh: "box", caller_env: { ...process.env, ...through(box.config) } });
    const servers = [1, 2, 3].map(() =>
      createServer((socket) => socket.on("error", () => {}).end("hello")).listen(0, "127.0.0.1"),
    );
    onTestFinished(() => servers.forEach((server) => void server.close()));
    await Promise.all(servers.map((server) => once(server, "listening")));
    const greeting = async (index: number) => {
      const endpoint = servers[index].address();
      return text(await runtime.connect(endpoint, new AbortController().signal));
    };
    expect([await greeting(0), await greeting(1)]).toEqual(["hello", "hello"]);
    await expect(greeting(2)).rejects.toMatchObject({ code: "limit_reached" });
    expect(await greeting(0)).toBe("hello");
  });
});
