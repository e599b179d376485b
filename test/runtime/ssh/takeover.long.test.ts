import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { available } from "../../services/needs.ts";
import { crash } from "../../support/crash.ts";
import { eventually } from "../../support/eventually.ts";
import { dial } from "../../support/port-server.ts";
import { newUser, type User } from "../../support/tagent.ts";
import { login, sharedSshd } from "./fixture.ts";

async function restart(user: User) {
  expect(await user.pty("server", "restart")).toMatchObject({ status: 0 });
}

/** A server that discards its input. The sshd shares this host's network, so a session can forward its port. */
async function startSink() {
  const accepted: Socket[] = [];
  const server = createServer((socket) => accepted.push(socket.on("error", () => {}).resume()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { port: String((server.address() as AddressInfo).port), accepted };
}

/** Writes until the connection is cut, or `bytes` have gone. */
function upload(socket: Socket, bytes = 2 ** 30) {
  const chunk = Buffer.alloc(2 ** 16);
  const write = (): void => void (socket.bytesWritten < bytes && socket.write(chunk, (error) => error || write()));
  socket.on("error", () => {});
  write();
}

describe.runIf(available("sshd"))("a session through ssh", () => {
  const box = sharedSshd();

  // A crash loses what is still queued in the sidecar, so that case sends no more than ssh takes at once.
  test.each([
    ["a restart", restart, 4_000_000],
    ["a crash", crash, 2000],
  ])("keeps its unread input through %s", async (_case, interrupt, length) => {
    const user = newUser();
    const { id, run, wait } = await login(user, box.config);
    const reader = `cat go; rm go; head -c ${length} >got`;
    await run(`mkfifo go; stty raw -echo; echo ready; ${reader}; stty sane; echo over`, "--until", "ready");
    const text = Array.from({ length: 700_000 }, (_, index) => index)
      .join()
      .slice(0, length);
    const json = { id, text, enter: false, timeout_ms: 200 };
    expect(await (await user.fetch("/v1/pty/send", { json })).json()).toMatchObject({ state: "running" });
    await interrupt(user);
    await box.run("setpriv --reuid dev sh -c ': >/home/dev/go'");
    await wait("--expect", "over");
    expect(readFileSync(`${box.root}/home/dev/got`, "utf8") === text).toBe(true);
  });

  describe.each([
    ["a restart", restart],
    ["a crash", crash],
  ])("after %s", (_case, interrupt) => {
    test("has closed its idle and its busy forwarded connections at the far end, and goes on", async () => {
      const user = newUser();
      const [{ id, run, send }, { port, accepted }] = await Promise.all([login(user, box.config), startSink()]);
      const { address } = await user.json("forward", id, port);
      for (const bytes of [1, undefined, undefined, undefined]) upload(dial(address), bytes);
      await eventually(() => expect(accepted.filter(({ bytesRead }) => bytesRead > 0)).toHaveLength(4));
      await interrupt(user);
      await eventually(() => expect(accepted.filter(({ closed }) => closed)).toHaveLength(4));

      expect(await run("head -n 1")).toMatchObject({ state: "input", evidence: "kernel" });
      expect(await send("fig")).toMatchObject({ state: "done", output: "fig\n" });
      dial(address).end("again");
      await eventually(() => expect(accepted[4]?.bytesRead).toBe(5));
    });

    test("still tells an exit with 255 from a dropped link", async () => {
      const [user, link] = [newUser(), await box.link()];
      const { id, run } = await login(user, link.config);
      const joined = (await user.json("start", "--join", id)).id;
      await interrupt(user);
      expect(await user.json("run", joined, "exit 255")).toMatchObject({ state: "exited", exit_code: 255 });
      await run("echo begun; sleep 600", "--until", "begun");
      link.drop();
      expect(await user.json("wait", id)).toMatchObject({ code: "session_lost" });
    });
  });
});
