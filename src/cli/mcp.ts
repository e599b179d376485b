import { randomUUID } from "node:crypto";
import { Readable } from "node:stream";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { TerminalHost } from "../agent/tools/terminals.ts";
import { asCaller, boxAsCaller } from "../client/caller.ts";
import type { Connection } from "../client/connection.ts";
import { createWithCopy, directoryToCopy } from "../client/work-copy.ts";
import { boxNotFound } from "../places/box.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS, MIB } from "../protocol/limits.ts";
import type { ToolSetName } from "../protocol/mcp.ts";
import type { CallOptions, Reply } from "../protocol/operations.ts";
import { confinedKind, isConfined } from "../runtime/kinds.ts";
import { openTerminalSet } from "../sidecar/mcp/open-terminal-set.ts";
import { createMcpServer, type ToolSet } from "../sidecar/mcp/server.ts";
import { terminalSet } from "../sidecar/mcp/terminal-set.ts";
import { type ContainerFlags, containerFields } from "./container-flags.ts";
import type { Context, Local } from "./context.ts";
import { chosenKind, type KindFlags } from "./kind-flags.ts";
import { reportLeftOut } from "./verbs/copy.ts";

export interface McpFlags extends KindFlags, ContainerFlags {
  tools: ToolSetName;
  box?: string;
  copy?: string;
  maxStep?: number;
}

/** Serves one client until it closes standard input. The sidecar starts when it is first needed. */
export async function serveMcp(flags: McpFlags, local: Local, err: Context["err"]): Promise<void> {
  const { settings } = local;
  const needsBox = Object.values({ ...containerFields(flags), box: flags.box, copy: flags.copy }).some(
    (it) => it !== undefined,
  );
  const runtime = chosenKind(flags) ?? (needsBox ? confinedKind(settings.runtime) : settings.runtime);
  const caller = { ...local, settings: { ...settings, runtime } };
  const tools =
    flags.tools === "terminal" ? await terminalsFor(caller, flags, err) : await openTerminalFor(caller, needsBox);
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

async function terminalsFor(caller: Local, flags: McpFlags, err: Context["err"]): Promise<ToolSet> {
  const { sidecar, settings } = caller;
  const { call } = sidecar;
  const { box, copy } = flags;
  const from = copy === undefined ? undefined : { ...caller, path: directoryToCopy({ ...caller, path: copy }) };
  const given = box === undefined ? undefined : (await call("box/list", {})).boxes.find(({ name }) => name === box);
  if (box !== undefined && !given) throw boxNotFound(box);
  /** A client that a server has confined stays so, even if that server is replaced by one that would not confine it. */
  const noteRuntime = (status: Reply<"server/status"> | undefined): void => {
    if (isConfined(status?.runtime)) settings.runtime = status?.runtime;
  };
  // A server that is not up would be a sidecar with this caller's settings. One that is at fault says so at the first call.
  if (settings.runtime === undefined) noteRuntime((await sidecar.find().catch(() => undefined))?.status);
  const image = given === undefined ? (flags.image ?? settings.image) : undefined;
  const create = async (otherImage: string | undefined, options: CallOptions): Promise<string> => {
    const request = boxAsCaller({ ...containerFields(flags), image: otherImage ?? image, temporary: true }, caller);
    if (from === undefined || otherImage !== undefined) {
      const { name } = await call("box/create", request, options);
      err(`The client works in the box ${name}\n`);
      return name;
    }
    const made = await sidecar.use((connection) => createWithCopy(connection, request, from, options));
    reportLeftOut({ err }, made);
    err(`The client works on a copy. Take its changes with: tagent box apply ${made.name}\n`);
    return made.name;
  };
  const host: TerminalHost = {
    call,
    maxBytes: settings.maxBytes,
    start: (request, options) => call("pty/start", asCaller(request, caller), options),
    boxes: { given, image, copies: copy !== undefined, create },
    async isConfined() {
      if (settings.runtime === undefined) noteRuntime(await call("server/status", {}));
      return isConfined(settings.runtime);
    },
  };
  return terminalSet(host, { hasBox: isConfined(settings.runtime), maxStepMs: flags.maxStep });
}

/** Open Terminal's tools. The server decides where they run, so a caller's choice of containers is only checked. */
function openTerminalFor({ sidecar, settings, cwd }: Local, needsBox: boolean): Promise<ToolSet> {
  const hint = "Run `tagent serve --runtime docker` first, with the --image that you want.";
  if (needsBox) {
    throw new TagentError(
      "invalid_argument",
      "Open Terminal's tools take no --box, --copy or settings of a container",
      hint,
    );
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
