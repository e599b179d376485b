// MCP gives a client no way to say what it shows its model, or how long it waits for a tool. So the agents that differ from
// a plain program are known here by the name with which they introduce themselves. `npm run clients` checks four of them.
import { KIB } from "../../protocol/limits.ts";

export interface ClientTraits {
  /** If a result has `structuredContent`, the client shows its model that JSON and drops the text. */
  hidesText?: boolean;
  /** The client gives up on a call that takes longer than this, even if it gets progress notifications. */
  maxStepMs?: number;
  /** The default budget for output. The client would cut lines out of a longer output. */
  readerBytes?: number;
  /** The most characters in a result's text. The client may drop a longer text whole, with its status line. */
  maxLength?: number;
}

/** The commonest limit is a minute. This leaves ten seconds for the work before and after the wait. */
const WITHIN_A_MINUTE_MS = 50_000;

const KNOWN: readonly [name: RegExp, traits: ClientTraits][] = [
  [/^claude-code$/, { hidesText: true, maxLength: 40_000 }],
  // Codex's time limit has been 1, 2 and 5 minutes, depending on the version.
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
