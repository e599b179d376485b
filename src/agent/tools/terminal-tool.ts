import { z } from "zod";
import type { SessionCallOptions, Terminals } from "./terminals.ts";

export interface ToolReply {
  /** What the model reads. */
  text: string;
  /** The last part of `text`, if it tells the state or the next move. */
  status?: string;
  /** The operation's own reply. */
  reply: Record<string, unknown>;
  /** Whether a command ended with a failing code. */
  failed?: boolean;
  /** In base64. Only an MCP client can show it to its model. */
  picture?: { data: string; mimeType: string };
}

/** A native operation as a model is offered it, over MCP and in the chat agent alike. */
export interface TerminalTool<Arguments = unknown> {
  name: string;
  description: string;
  parameters: z.ZodType<Arguments>;
  /** Whether the tool only looks: it types nothing, and changes no file. */
  readOnly?: boolean;
  /** Whether the tool makes something, and can destroy nothing. */
  onlyAdds?: boolean;
  run(args: Arguments, terminals: Terminals, options: SessionCallOptions): Promise<ToolReply>;
}

/** Completes a tool with what all of them do: it takes null for no argument, and passes on the news of the client's box. */
export function tool<Arguments>(declared: TerminalTool<Arguments>): TerminalTool<Arguments> {
  return {
    ...declared,
    parameters: z.preprocess(withoutNulls, declared.parameters),
    async run(args, terminals, options) {
      const [result, notices] = await terminals.serve(options, () => declared.run(args, terminals, options));
      if (notices.length === 0) return result;
      const notice = notices.join(". ");
      return { ...result, text: `[${notice}]\n${result.text}`, reply: { ...result.reply, notice } };
    },
  };
}

/** Models write null for an argument that they mean to leave out. */
function withoutNulls(args: unknown): unknown {
  return Object.fromEntries(Object.entries(args ?? {}).filter(([, value]) => value !== null));
}
