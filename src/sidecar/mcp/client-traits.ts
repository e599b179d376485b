// MCP gives a client no way to say what it shows its model, or how long it waits for a tool. So the agents that differ from
// a plain program are known here by the name with which they introduce themselves. `npm run clients` checks four of them.
import { KIB } from "../../protocol/limits.ts";

export interface ClientTraits {
  /** If a result has `structuredContent`, the model gets that as JSON, and never the text. */
  hidesText?: boolean;
  /** A step has to end after this long, or the client gives up on it although it hears of progress. */
  maxStepMs?: number;
  /** It would cut lines out of more output than this. */
  readerBytes?: number;
  /** It may show the model none of a longer text, and so not the state either. */
  maxLength?: number;
}

/** The commonest limit is a minute. The rest is for the work around the wait. */
const WITHIN_A_MINUTE_MS = 50_000;

const KNOWN: readonly [name: RegExp, traits: ClientTraits][] = [
  [/^claude-code$/, { hidesText: true, maxLength: 40_000 }],
  // Its limit has been 1, 2 and 5 minutes, depending on the version.
  [/^codex-mcp-client$/, { hidesText: true, maxStepMs: WITHIN_A_MINUTE_MS, readerBytes: 8 * KIB }],
  [/^gemini-cli-mcp-client$/, { maxStepMs: 590_000 }],
  [/^opencode$/, { readerBytes: 8 * KIB }],
  [/^(Visual Studio Code|Code - OSS|VSCodium)/, { hidesText: true }],
  // Claude Desktop, and Cursor.
  [/^(claude-ai|cursor-vscode)$/, { maxStepMs: WITHIN_A_MINUTE_MS }],
];

export function traitsOf(name = ""): ClientTraits {
  return KNOWN.find(([pattern]) => pattern.test(name))?.[1] ?? {};
}
