import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { sharedSshd, through } from "../runtime/ssh/fixture.ts";
import { IMAGES } from "../services/docker.ts";
import { crash } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { byPlace } from "../support/places.ts";
import { dial, failure, greeting, servePort } from "../support/port-server.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

const COUNT_BRIDGES = "ps -eo comm= | grep -cxE 'cat|tee|wc|sleep'";
const PLACES = {
  host: [{ place: "another host", flags: ["--ssh", "box"] }],
  container: [{ place: "a container with no network", flags: ["--image", IMAGES.tools, "--network", "none"] }],
  pod: [{ place: "a pod", flags: ["--kubernetes", "--image", IMAGES.tools] }],
};

describe.each(byPlace(PLACES, ["sshd", "python3"]))("a forward to $place", ({ flags }) => {
  const box = flags.includes("--ssh") ? sharedSshd() : undefined;
  const user = sharedUser();
  async function start(more = flags) {
    Object.assign(user.env, box && through(box.config));
    const session = verbsOf(user, await user.start(...more, "--shell", "bash"));
    return { ...session, forward: (...args: string[]) => user.json("forward", session.id, ...args) };
  }

  test("reaches a web server from 127.0.0.1 alone, and ends with its session", async () => {
    const { id, run, forward } = await start();
    const serve = "cd $(mktemp -d); seq 300000 >page; python3 -u -m http.server 0 --bind 127.0.0.1";
    const [, port] = /port (\d+) /.exec((await run(serve, "--until", "port \\d+ ")).output);
    const printed = await user.pty("forward", id, port);
    expect(printed).toEqual({ status: 0, stdout: expect.stringMatching(/^127\.0\.0\.1:\d+\n$/), stderr: "" });
    const address = printed.stdout.trim();
    const page = async () => (await (await fetch(`http://${address}/page`)).text()).slice(-14);
    // More at once than an sshd allows programs.
    expect(await Promise.all(Array.from({ length: 12 }, page))).toEqual(Array(12).fill("299999\n300000\n"));
    expect(await forward(port)).toMatchObject({ address, port: Number(port), listening: true });
    expect((await user.pty("list")).stdout).toContain(`${address}->${port}`);
    expect(await failure(dial(address.replace("127.0.0.1", "127.0.0.2")))).toBe("ECONNREFUSED");
    await user.pty("stop", id);
    expect(await failure(dial(address))).toBe("ECONNREFUSED");
  });

  test("makes no connection of its own, and leaves nothing in a place that stays", async () => {
    const first = await start();
    const port = await servePort(first.run);
    const [second, third] = [await start(["--join", first.id]), await start(["--join", first.id])];
    const { address } = await second.forward(port);
    expect(await text(dial(address).end("echo!"))).toBe("hello 1.!bye");
    const open = dial(address);
    await greeting(open);
    const cut = failure(open);
    await user.pty("stop", second.id);
    expect(await cut).toBe("ECONNRESET");
    await eventually(async () => expect(await third.run(COUNT_BRIDGES)).toMatchObject({ output: "0\n" }));
  });

  test("says that nothing listens, resets callers meanwhile, and can be closed", async () => {
    const { id, run, press, forward } = await start();
    const port = await servePort(run);
    await press("Ctrl+C");
    const { stdout: address, stderr } = await user.pty("forward", id, port);
    expect(stderr).toBe(`[nothing listens on port ${port} of its loopback yet]\n`);
    expect(await failure(dial(address))).toBe("ECONNRESET");
    await run(`python3 -u -m http.server ${port} --bind 127.0.0.1`, "--until", "port \\d+");
    expect((await fetch(`http://${address.trim()}/`)).status).toBe(200);
    expect(await forward(port, "--close")).toEqual({ ok: true });
    expect(await failure(dial(address))).toBe("ECONNREFUSED");
  });

  test("takes the local port that is asked for, if that is free", async () => {
    const { run, forward } = await start();
    const port = await servePort(run);
    const rival = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void rival.close());
    await once(rival, "listening");
    const local = String((rival.address() as AddressInfo).port);
    await expect(forward(port, "--local", local)).rejects.toThrow(`Local port ${local} is in use`);
    rival.close();
    const { address } = await forward(port, "--local", local);
    expect([address, await greeting(dial(address))]).toEqual([`127.0.0.1:${local}`, "hello 1."]);
  });

  test("reaches a server that listens on IPv6 alone", async ({ skip }) => {
    const { run, forward } = await start();
    skip((await run("grep -q ' lo$' /proc/net/if_inet6")).exit_code !== 0, "there is no IPv6");
    const { address, listening } = await forward(await servePort(run, "::1"));
    expect([listening, await greeting(dial(address))]).toEqual([true, "hello 1."]);
  });

  test("resets a caller that has nothing unread or unsent when the sidecar is killed", async () => {
    const { run, forward } = await start();
    const open = dial((await forward(await servePort(run))).address);
    await greeting(open);
    const cut = failure(open);
    await crash(user);
    expect(await cut).toBe("ECONNRESET");
  });
});
