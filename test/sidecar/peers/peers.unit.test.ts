import { on, once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { Peers } from "../../../src/sidecar/peers/peers.ts";
import { PEER_HEADER } from "../../../src/sidecar/peers/relay.ts";
import { lower } from "../../support/limits.ts";

/** A peer that answers every check. `wait` gives the reason for which the peer is lost. */
async function startPeer() {
  const server = createServer((_request, response) => response.end()).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const peer = { id: "one", url: `http://127.0.0.1:${server.address().port}`, token: "token" };
  const peers = new Peers();
  const wait = (to) => {
    const signal = peers.lossOf(to);
    return once(signal, "abort").then(() => signal.reason.message);
  };
  return { server, peers, peer, wait };
}

test.each([
  ["stops listening", (server) => server.close()],
  ["answers no more", (server) => server.removeAllListeners("request")],
  [
    "is replaced by a server with another token",
    (server) =>
      server.removeAllListeners("request").on("request", (_, reply) => reply.setHeader(PEER_HEADER, "elsewhere").end()),
  ],
])("a request stops waiting on a peer that %s", async (_, fail) => {
  lower({ ownerSilenceMs: 100 });
  const { server, peer, wait } = await startPeer();
  fail(server);
  expect(await wait(peer)).toContain("frozen or gone");
});

test("a request outlasts the limit while its replica answers, and ends with that replica's takeover", async () => {
  lower({ ownerSilenceMs: 500 });
  const { server, peers, peer, wait } = await startPeer();
  // The clock moves only with the checks, so a busy machine cannot make the peer seem silent.
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  server.on("request", () => clock.mockReturnValue(performance.now() + 100));
  const waiting = [wait(peer), wait(peer)];
  peers.keepReplicas(["one"]);
  const checks = on(server, "request");
  for (let count = 0; count < 7; count++) await checks.next();
  peers.keepReplicas(["other"]);
  expect(await Promise.all(waiting)).toEqual(Array(2).fill(expect.stringContaining("taken over")));
});
