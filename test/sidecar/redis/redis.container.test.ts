import { describe, expect, test } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { containersOf, end, execute, listen, newSession } from "../../support/server.ts";
import { documents, twoServers } from "./fixture.ts";

describe.runIf(available("redis-server", "docker"))("with an engine", () => {
  test("either server executes and streams, also after the owner was killed", async () => {
    const { client, subscribe, one, other, server, serve } = await twoServers("--image", IMAGES.busybox);
    const id = await newSession(one);
    const [stdout, stderr] = [await listen(other, id, "stdout"), await listen(other, id, "stderr")];
    const [plainOut, plainErr] = [await subscribe(`terminal:${id}:stdout`), await subscribe(`terminal:${id}:stderr`)];
    await execute(one, id, "echo kept >/tmp/file; echo out; echo err >&2");
    expect(await execute(other, id, "cat /tmp/file")).toMatchObject({ status: 200, text: "kept\n" });
    expect((await execute(other, id, "true", { user: { id: "bob", email: "" } })).status).toBe(403);
    const { listing } = await client.hgetall(`terminal:${id}:state`);
    expect(JSON.parse(listing)).toMatchObject({ user: "ada", container: containersOf(one)[0] });

    await end(server, "SIGKILL");
    expect((await execute(other, id, "true")).status).toBe(503);
    await serve(one);
    await eventually(async () => expect((await execute(other, id, "echo again")).text).toBe("again\n"));
    await Promise.all([stdout.until("again"), plainOut.until("again"), stderr.until("err"), plainErr.until("err")]);
    expect([stdout.text, stderr.text]).toEqual(["out\nkept\nagain\n", "err\n"]);
    expect([plainOut.messages, plainErr.messages]).toEqual([stdout.messages, stderr.messages]);
    expect(documents(await client.get(`terminal:${id}:stdout`))).toEqual(stdout.messages);
    for (const key of await client.keys("*")) expect(await client.pttl(key)).toBeGreaterThan(0);

    expect((await other.fetch(`/terminal/session/${id}`, { method: "DELETE" })).status).toBe(200);
    expect(containersOf(one)).toEqual([]);
    await eventually(() => expect(stdout.source.readyState).toBe(stdout.source.CLOSED));
  });
});
