import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { dockerHost } from "../../services/docker.ts";
import type { User } from "../../support/tagent.ts";

/** Leads the user to the engine through a relay, which can fail, or hold requests or their answers back. */
export async function relayFor(user: User) {
  const relay = {
    refuses: undefined as RegExp | undefined,
    holds: undefined as RegExp | undefined,
    /** The engine carries such a request out, and its answer is lost. */
    swallows: undefined as RegExp | undefined,
    swallowed: 0,
    held: [] as (() => void)[],
    terminals: new Set<Socket>(),
  };
  const server = createServer({ allowHalfOpen: true }, (near) => {
    const far = connect({ path: dockerHost.slice("unix://".length), allowHalfOpen: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ])
      from.on("error", () => {}).on("close", () => to.end());
    near.on("end", () => far.end());
    // The client may write a request's headers and its body apart.
    let sent = "";
    near.on("data", (chunk) => {
      sent += chunk;
      if (/\/start .*"Tty":true/s.test(sent)) relay.terminals.add(near);
      if (relay.swallows?.test(String(chunk)))
        far
          .unpipe(near)
          .once("data", () => relay.swallowed++)
          .resume();
      if (relay.refuses?.test(String(chunk))) near.destroy();
      else if (relay.holds?.test(String(chunk))) relay.held.push(() => far.write(chunk));
      else far.write(chunk);
    });
    far.pipe(near);
  });
  await once(server.listen(join(user.home, "engine.sock")), "listening");
  user.env.DOCKER_HOST = `unix://${user.home}/engine.sock`;
  server.unref();
  return relay;
}
