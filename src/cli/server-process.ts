import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { MIB } from "../protocol/limits.ts";
import { type Server, type ServerOptions, startServer } from "../sidecar/server.ts";
import type { RunProgram } from "./context.ts";
import { fastPath } from "./fast-path.ts";

const COLLECT_ABOVE_BYTES = 96 * MIB;

/** Makes this process the server, which survives uncaught errors and ends cleanly on a signal. */
export async function becomeServer(options: Omit<ServerOptions, "routes">, runProgram: RunProgram): Promise<Server> {
  const server = await startServer({ ...options, routes: [fastPath(runProgram)] });
  const { log, lifecycle } = server.services;
  // Every session lives in this process, so a failure in one request must not end it.
  process.on("uncaughtException", (err) => log.error({ err }, "uncaught exception"));
  process.on("unhandledRejection", (err) => log.error({ err }, "unhandled rejection"));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => void lifecycle.end("shutdown"));
  server.services.registry.afterStops = giveBackMemory;
  void server.closed.finally(() => process.exit());
  return server;
}

/** Collects garbage. V8 does so only when it needs room, so a quiet server would keep a busy hour's garbage. */
function giveBackMemory(): void {
  const { heapUsed, external } = process.memoryUsage();
  if (heapUsed + external < COLLECT_ABOVE_BYTES) return;
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc") as () => void;
  // The second pass frees what the first has only found.
  collect();
  collect();
}
