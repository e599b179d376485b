import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { TerminalHost } from "../agent/tools/terminals.ts";
import { asCaller } from "../client/caller.ts";
import type { Connection } from "../client/connection.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS, MIB } from "../protocol/limits.ts";
import type { ToolSetName } from "../protocol/mcp.ts";
import type { ContainerSettings } from "../protocol/operations.ts";
import { confinedKind, isConfined } from "../runtime/kinds.ts";
import { openTerminalSet } from "../sidecar/mcp/open-terminal-set.ts";
import { createMcpServer, type ToolSet } from "../sidecar/mcp/server.ts";
import { terminalSet } from "../sidecar/mcp/terminal-set.ts";
import type { Local } from "./context.ts";
import { chosenKind, type KindFlags } from "./kind-flags.ts";

export interface McpFlags extends KindFlags {
  tools: ToolSetName;
  image?: string;
  mount?: ContainerSettings["mounts"];
  network?: string;
  maxStep?: number;
}

/** Serves one client until it closes standard input. The sidecar starts when it is first needed. */
export async function serveMcp(flags: McpFlags, local: Local): Promise<void> {
  const { image, mount, network } = flags;
  const chosen = chosenKind(flags);
  const runtime = chosen ?? (image || mount || network ? confinedKind(local.settings.runtime) : local.settings.runtime);
  const caller = { ...local, settings: { ...local.settings, runtime, image: image ?? local.settings.image } };
  const tools =
    flags.tools === "terminal"
      ? terminalSet(hostOf(caller, { mounts: mount, network }), flags.maxStep)
      : await openTerminalFor(caller, flags);
  const server = createMcpServer(tools);
  const closed = new Promise<void>((resolve) => {
    server.onclose = resolve;
  });
  const close = (): void => void server.close().catch(() => {});
  const input = Readable.from(wholeLines(local.stdin)).once("end", close).on("error", close);
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, close);
  await server.connect(new StdioServerTransport(input, local.stdout, { maxBufferSize: Number.POSITIVE_INFINITY }));
  await closed;
  local.stdin.destroy();
  // A sidecar that is down has nothing to tidy, and asking would start it.
  if (await local.sidecar.find()) await tools.leave?.();
  if (input.errored instanceof TagentError) throw input.errored;
}

/** Yields whole lines. The transport recopies a partial message for each chunk, which takes seconds for a large one. */
async function* wholeLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let [held, bytes]: [Buffer[], number] = [[], 0];
  for await (const chunk of chunks) {
    const end = chunk.lastIndexOf("\n") + 1;
    bytes += end > 0 ? chunk.indexOf("\n") : chunk.length;
    if (bytes > LIMITS.requestBytes) {
      const message = `An MCP message may have at most ${LIMITS.requestBytes / MIB} MiB`;
      throw new TagentError("too_large", message, "Pass long text in a file.");
    }
    if (end > 0) {
      yield Buffer.concat([...held, chunk.subarray(0, end)]);
      [held, bytes] = [[], chunk.length - end];
    }
    held.push(chunk.subarray(end));
  }
}

function hostOf(caller: Local, container: ContainerSettings): TerminalHost {
  const { call } = caller.sidecar;
  return {
    call,
    image: caller.settings.image,
    maxBytes: caller.settings.maxBytes,
    start: (request, options) =>
      call("pty/start", asCaller(request.join === undefined ? { ...request, ...container } : request, caller), options),
    isConfined: async () => isConfined(caller.settings.runtime ?? (await call("server/status", {})).runtime),
  };
}

/** Open Terminal's tools. The server decides where they run, so a caller's choice of containers is only checked. */
function openTerminalFor({ sidecar, settings, cwd }: Local, { image, mount, network }: McpFlags): Promise<ToolSet> {
  const hint = "Run `tagent serve --runtime docker` first, with the --image that you want.";
  if (image || mount || network) {
    throw new TagentError("invalid_argument", "Open Terminal's tools take no --image, --mount or --network", hint);
  }
  const headers = { "x-session-id": randomUUID() };
  // Runs before every call, since the server may have been replaced since the last one.
  const prepare = async (connection: Connection): Promise<void> => {
    if (isConfined((await connection.call("server/status", {})).runtime)) return;
    if (isConfined(settings.runtime)) {
      throw new TagentError("forbidden", "Containers were chosen, but the server runs these tools on its host", hint);
    }
    if (sidecar.isRemote) return;
    const request = {
      headers: { ...headers, "content-type": "application/json" },
      body: JSON.stringify({ path: cwd }),
    };
    const { statusCode } = (await connection.send({ method: "POST", path: "/files/cwd", ...request })).resume();
    if (statusCode === 200) return;
    // Otherwise the tools would read, write and run in some other directory.
    const message = `The server cannot work in ${cwd}: it answered with HTTP ${statusCode}`;
    throw new TagentError("file_failed", message, "Check that the directory exists, and that the server has one user.");
  };
  return openTerminalSet(
    (work) => sidecar.use((connection) => prepare(connection).then(() => work(connection))),
    headers,
  );
}
