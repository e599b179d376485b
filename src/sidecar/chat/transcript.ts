import { stripVTControlCharacters } from "node:util";
import { type StoredMessage, withEveryCallAnswered } from "../../agent/messages.ts";
import { parseObject } from "../../protocol/attempt.ts";
import type { CallItem, CallState, ChatItem, ShownResult } from "../../protocol/chat-page.ts";

/** For a result that was stored without a state, these words in its text tell the state. */
const STATES_IN_WORDS: readonly [RegExp, CallState][] = [
  [/^Denied: the user/, "denied"],
  [/^(Cancelled( while it ran|: it was not run)|Interrupted: the agent)/, "stopped"],
  [/^\[input: .*\]$(?!\n)/m, "input"],
  [/^\[running: .*\]$(?!\n)/m, "running"],
];

/** A conversation as the page shows it. */
export function itemsOf(stored: readonly StoredMessage[], isWorking: boolean): ChatItem[] {
  const messages = isWorking ? stored : withEveryCallAnswered(stored);
  const items: ChatItem[] = [];
  // Results follow their calls in order.
  let open: CallItem[] = [];
  for (const message of messages) {
    const { role, content, ending } = message;
    if ((role === "user" || role === "assistant") && content.trim() !== "") items.push({ kind: role, text: content });
    if (role === "assistant") {
      open = (message.tool_calls ?? []).map(({ function: called }) => ({
        kind: "call",
        tool: called.name,
        arguments: called.arguments,
      }));
      items.push(...open);
      if (open.length === 0 && content.trim() === "") items.push({ kind: "assistant", text: "" });
    }
    if (role === "tool") Object.assign(open.shift() ?? {}, { result: resultOf(message) });
    if (ending) items.push(ending);
  }
  // A server that dies stores no ending.
  const last = messages.at(-1);
  if (!isWorking && last && last.role !== "assistant" && !last.ending) items.push({ kind: "stopped" });
  return items;
}

function resultOf({ content, shown }: StoredMessage): ShownResult {
  const { tool, success, output = content } = parseObject<Record<string, unknown>>(content) ?? {};
  const text = String(shown?.text ?? output);
  const isCommandsOwn = tool === "executeCommand" && success;
  const [, worded] = (!isCommandsOwn && STATES_IN_WORDS.find(([words]) => words.test(text))) || [];
  return { state: worded ?? (success ? "done" : "failed"), ...shown, text: plainText(text) };
}

/** Output without colours, and with only the last version of a line that a progress bar has redrawn. */
export function plainText(output: string): string {
  const lines = stripVTControlCharacters(output).split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}
