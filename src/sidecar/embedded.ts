import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import type { Caller } from "../client/caller.ts";
import { StateDirectory } from "../client/state.ts";
import { Places } from "../places/places.ts";
import { identityOf, isAlive } from "../settings/process-identity.ts";
import { namesIn } from "../settings/record-file.ts";
import { createServices } from "./create-services.ts";
import type { Services } from "./services.ts";

export interface Embedded {
  services: Services;
  /** Ends all the services' sessions and containers, and removes their files. */
  close(): Promise<void>;
}

/**
 * A server's services inside another program, with no port. They get a state directory of their own, named after the
 * process, since the usual one is the sidecar's. The next such program removes what a killed one has left.
 */
export async function embed(caller: Caller): Promise<Embedded> {
  const { settings, env, cwd } = caller;
  const root = join(settings.home, "embedded");
  new StateDirectory(settings.home).prepare();
  await mkdir(root, { recursive: true });
  const abandoned = namesIn(root).filter((name) => {
    const [pid, started = ""] = name.split("-");
    return !isAlive({ pid: Number(pid), started });
  });
  const swept = Promise.allSettled(abandoned.map((name) => discard(join(root, name), caller)));
  const { pid, started } = identityOf(process.pid);
  const home = await mkdtemp(join(root, `${pid}-${started}-`));
  const services = createServices({
    // No warm pool: a program that may never start a container must not wait for spares as it ends.
    settings: { ...settings, home, warmPool: { size: 0 } },
    env,
    cwd,
    log: pino({ enabled: false }),
    access: { key: "", noAuth: false, loopbackOnly: true },
  });
  services.lifecycle.begin();
  return {
    services,
    async close(): Promise<void> {
      await Promise.all([swept, services.lifecycle.end("stop")]);
      await discard(home, caller);
    },
  };
}

/** No command could reach a box of such a state directory later, so none is kept. */
async function discard(home: string, { settings, ...caller }: Caller): Promise<void> {
  const places = new Places({ ...caller, settings: { ...settings, home } });
  await Promise.allSettled(places.boxes.list().map((box) => box.remove("its program has ended")));
  await places.end("stop");
  await rm(home, { recursive: true, force: true });
}
