import { type Server, type ServerOptions, startServer } from "../sidecar/server.ts";
import type { RunProgram } from "./context.ts";
import { fastPath } from "./fast-path.ts";

/** Makes this process the server: it outlives its own bugs, and ends cleanly on a signal. */
export async function becomeServer(options: Omit<ServerOptions, "routes">, runProgram: RunProgram): Promise<Server> {
  const server = await startServer({ ...options, routes: [fastPath(runProgram)] });
  const { log, lifecycle } = server.services;
  // Every session lives in this process, so a failure in one request must not end it.
  process.on("uncaughtException", (err) => log.error({ err }, "uncaught exception"));
  process.on("unhandledRejection", (err) => log.error({ err }, "unhandled rejection"));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => void lifecycle.end("shutdown"));
  void server.closed.finally(() => process.exit(0));
  return server;
}
