import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ENTRIES } from "../../support/tagent.ts";

export const TRANSPORTS = {
  stdio(user, { flags = [], cwd = user.home } = {}) {
    const [command, ...args] = ENTRIES.node;
    return new StdioClientTransport({ command, args: [...args, "mcp", ...flags], env: user.env, cwd });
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
