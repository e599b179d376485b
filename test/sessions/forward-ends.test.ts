// How a forwarded connection ends: cleanly with every byte, or else in a reset.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { reportResets } from "../../src/runtime/local/sockets.ts";
import { freePort } from "../services/programs.ts";
import { crash } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { dial, failure } from "../support/port-server.ts";
import { newUser, sharedUser, type User } from "../support/tagent.ts";

/** More than a caller's kernel takes unread, and less than the sidecar's kernel does. */
const DOWNLOAD = Buffer.alloc(600_000, "x");
const LAST_ACK = "09";

/** Forwards to a server in this process. `connect` gives both ends of a new connection. */
async function forwardOf(user: User) {
  const server = createServer({ allowHalfOpen: true }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const [id, port, local] = [await user.start(), (server.address() as AddressInfo).port, await freePort()];
  const { address } = await user.json("forward", id, String(port), "--local", String(local));
  const connect = async () => {
    const caller = dial(address);
    const [served] = (await once(server, "connection")) as [Socket];
    onTestFinished(() => void served.destroy());
    for (const socket of [caller, served]) reportResets(socket.on("error", () => {}));
    return { caller, served };
  };
  return { id, local, connect };
}

/** A download whose caller has ended its side and reads nothing, so that the rest waits in the sidecar's kernel. */
async function stalledDownload({ local, connect }: Awaited<ReturnType<typeof forwardOf>>) {
  const { caller, served } = await connect();
  caller.end();
  await once(served.resume(), "end");
  served.end(DOWNLOAD);
  const row = new RegExp(`:${local.toString(16).padStart(4, "0")} \\S+ ${LAST_ACK} `, "i");
  await eventually(() => expect(readFileSync("/proc/net/tcp", "utf8")).toMatch(row));
  return caller;
}

describe("a forwarded connection", () => {
  const user = sharedUser();

  test("gives every byte to a slow reader that has ended its own side", async () => {
    const caller = await stalledDownload(await forwardOf(user));
    // The sidecar answers only once it has dealt with the end of the download.
    await user.pty("list");
    expect((await buffer(caller)).length).toBe(DOWNLOAD.length);
  });

  test("takes an upload after the server has ended its side", async () => {
    const { caller, served } = await (await forwardOf(user)).connect();
    served.end();
    expect(await failure(caller)).toBe("a clean end");
    caller.end(DOWNLOAD);
    expect((await buffer(served)).length).toBe(DOWNLOAD.length);
  });

  test.each(["caller", "served"] as const)("passes on a reset that follows data from the %s end", async (from) => {
    const { caller, served } = await (await forwardOf(user)).connect();
    const [sender, receiver] = from === "caller" ? [caller, served] : [served, caller];
    const cut = failure(receiver);
    // So the sidecar finds the data and the reset together.
    process.kill(user.server.pid, "SIGSTOP");
    await new Promise((resolve) => sender.write("part", resolve));
    await once(sender.resetAndDestroy(), "close");
    process.kill(user.server.pid, "SIGCONT");
    expect(await cut).toBe("ECONNRESET");
  });

  test("is reset at both ends when its session is stopped", async () => {
    const forward = await forwardOf(user);
    const [{ caller, served }, stalled] = [await forward.connect(), await stalledDownload(forward)];
    const cuts = [failure(caller), failure(served)];
    await user.pty("stop", forward.id);
    expect(await Promise.all([...cuts, failure(stalled)])).toEqual(Array(3).fill("ECONNRESET"));
  });

  test.each([
    ["with Perl", {}],
    ["where Perl does not work", { PERL5OPT: "-Mmissing" }],
  ])("is reset by a crash and by a restart, %s", async (_where, env) => {
    const own = newUser({ env });
    const { connect } = await forwardOf(own);
    for (const end of [() => crash(own), () => own.pty("server", "restart"), () => crash(own)]) {
      // The next sidecar answers once it has opened the forward again.
      await own.pty("list");
      const cut = failure((await connect()).caller);
      await end();
      expect(await cut).toBe("ECONNRESET");
    }
  });
});
