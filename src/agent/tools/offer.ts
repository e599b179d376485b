import type { Client } from "../../client/client.ts";
import { toTagentError } from "../../protocol/errors.ts";
import { isConfined } from "../../runtime/kinds.ts";
import type { Tool } from "../tool.ts";
import { TERMINAL_TOOLS } from "./terminal-tools.ts";
import { Terminals } from "./terminals.ts";
import { describeError } from "./wording.ts";

/** The terminal tools in the chat agent's form. All that do more than look need approval. */
export function offerTerminals(terminals: Terminals): Tool[] {
  return TERMINAL_TOOLS.map(({ name, description, parameters, readOnly, run }) => ({
    name,
    description,
    parameters,
    needsApproval: !readOnly,
    run: (args, { signal, onOutput }) =>
      run(args, terminals, { signal, progress: onOutput }).then(
        ({ text, failed }) => ({ success: !failed, output: text }),
        (error: unknown) => ({ success: false, output: describeError(toTagentError(error)) }),
      ),
  }));
}

/** The terminal tools for a `ChatAgent` of your own. They work on the client's server. */
export function terminalTools(client: Client): Tool[] {
  return offerTerminals(
    new Terminals({
      call: client.call,
      async start(request, options) {
        const { id, pid, rows, cols, shell } = await (await client.start({ ...request, ...options })).info();
        return { ok: true, id, pid, rows, cols, shell };
      },
      isConfined: async () => isConfined((await client.status()).runtime),
    }),
  );
}
