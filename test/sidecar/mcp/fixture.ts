import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { onTestFinished } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { ENTRIES, newUser } from "../../support/tagent.ts";

export const TRANSPORTS = {
  stdio(user, { flags = [], cwd = user.home, stderr = "ignore" } = {}) {
    const [command, ...args] = ENTRIES.node;
    return new StdioClientTransport({ command, args: [...args, "mcp", ...flags], env: user.env, cwd, stderr });
  },
  http(user, { query = "" } = {}) {
    const { url, key } = user.server;
    const requestInit = { headers: { authorization: `Bearer ${key}` } };
    return new StreamableHTTPClientTransport(new URL(`${url}/mcp${query}`), { requestInit });
  },
};

export async function connect(transport, name = "test") {
  const client = new Client({ name, version: "1" });
  await client.connect(transport);
  /** The structured reply, with the text beside it. */
  const call = async (name, args = {}, options?) => {
    const { structuredContent, content, isError } = await client.callTool(
      { name, arguments: args },
      undefined,
      options,
    );
    return { ...structuredContent, ...content[0], isError };
  };
  const close = async () => {
    await transport.terminateSession?.();
    await client.close();
  };
  return { client, call, close };
}

/** A client that is confined by its flags, and leaves when the test ends. */
export async function confinedClient(user = newUser(), flags = ["--image", IMAGES.busybox, "--network", "none"]) {
  const transport = TRANSPORTS.stdio(user, { flags, stderr: "pipe" });
  const printed = { stderr: "" };
  transport.stderr.on("data", (chunk) => {
    printed.stderr += chunk;
  });
  const mcp = await connect(transport);
  onTestFinished(mcp.close);
  const run = (command: string, id?: string) => mcp.call("terminal_run", { command, id });
  return { user, run, printed, pid: transport.pid, ...mcp };
}
