import type { Client } from "../../client/client.ts";
import { isConfined } from "../../runtime/kinds.ts";
import type { Tool } from "../tool.ts";
import { ChatTerminals } from "./chat-terminals.ts";
import { TERMINAL_TOOLS } from "./terminal-tools.ts";
import { Terminals } from "./terminals.ts";

/** The terminal tools in the chat agent's form. Each needs approval unless it is read-only. */
export function offerTerminals(terminals: Terminals): Tool[] {
  const chat = new ChatTerminals(terminals);
  return TERMINAL_TOOLS.map((tool) => ({
    name: tool.name,
    description: tool.description,
    parameters: tool.parameters,
    needsApproval: !tool.readOnly,
    reportsCancellation: true,
    secretArgument: (sent) => chat.secretArgument(tool.name, sent),
    run: (args, context) => chat.run(tool, args, context),
  }));
}

/** The terminal tools for a `ChatAgent` of your own. They work on the client's server. */
export function terminalTools(client: Client): Tool[] {
  return offerTerminals(
    new Terminals({
      call: client.call,
      maxBytes: client.maxBytes,
      async start(request, options) {
        const { id, pid, rows, cols, shell } = await (await client.start({ ...request, ...options })).info();
        return { ok: true, id, pid, rows, cols, shell };
      },
      boxes: {
        create: async (image, options) => (await client.createBox({ image, temporary: true, ...options })).name,
      },
      isConfined: async () => isConfined((await client.status()).runtime),
    }),
  );
}
