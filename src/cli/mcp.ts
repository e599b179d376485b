import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { TerminalHost } from "../agent/tools/terminals.ts";
import { asCaller } from "../client/caller.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { ContainerSettings } from "../protocol/operations.ts";
import { createMcpServer } from "../sidecar/mcp/server.ts";
import { terminalSet } from "../sidecar/mcp/terminal-set.ts";
import type { Local } from "./context.ts";

export interface McpFlags {
  docker?: boolean;
  image?: string;
  mount?: ContainerSettings["mounts"];
  network?: string;
}

/** Serves one client until it closes standard input. The sidecar starts with the first call that needs it. */
export async function serveMcp(flags: McpFlags, local: Local): Promise<void> {
  const { docker, image, mount, network } = flags;
  const runtime = docker || image || mount || network ? "docker" : local.settings.runtime;
  const caller = { ...local, settings: { ...local.settings, runtime, image: image ?? local.settings.image } };
  const tools = terminalSet(hostOf(caller, { mounts: mount, network }));
  const server = createMcpServer(tools);
  const closed = new Promise<void>((resolve) => {
    server.onclose = resolve;
  });
  const close = (): void => void server.close().catch(() => {});
  local.stdin.once("end", close);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, close);
  await server.connect(new StdioServerTransport(local.stdin, local.stdout, { maxBufferSize: LIMITS.requestBytes }));
  await closed;
  local.stdin.destroy();
  // A sidecar that is down has nothing to tidy, and asking would start it.
  if (await local.sidecar.find()) await tools.leave?.();
}

function hostOf(caller: Local, container: ContainerSettings): TerminalHost {
  const { call } = caller.sidecar;
  return {
    call,
    start: (request, options) => call("pty/start", asCaller({ ...request, ...container }, caller), options),
    isConfined: async () => (caller.settings.runtime ?? (await call("server/status", {})).runtime) === "docker",
  };
}
