import { pino } from "pino";
import { onTestFinished } from "vitest";
import { loadDeployment } from "../../src/settings/deployment.ts";
import { startServer } from "../../src/sidecar/server.ts";
import { newUser } from "./tagent.ts";

/** A real server in this process, where lowered limits, a fake clock and pause points reach it. */
export async function serveInProcess(env = {}) {
  const user = newUser({ env: { TAGENT_RUNTIME: "local", ...env } });
  const deployment = await loadDeployment({ auth: true, port: 0 }, { env: user.env, cwd: user.home });
  const access = { key: "in-process-key", noAuth: false, loopbackOnly: false };
  const log = pino({ level: "silent" });
  const { services, closed } = await startServer({ ...deployment, env: user.env, deployment, access, log, routes: [] });
  onTestFinished(() => services.lifecycle.end("stop").then(() => closed));
  return { user, services };
}
