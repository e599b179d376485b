import { parseObject } from "../../protocol/attempt.ts";
import type { AgentEvent } from "../../protocol/chat.ts";
import { KIB } from "../../protocol/limits.ts";

/** Of a call's output so far, the page keeps the end. */
const LIVE_OUTPUT_LENGTH = 256 * KIB;

export interface CallItem {
  kind: "call";
  id: string;
  tool: string;
  display: string;
  state: "running" | "asking" | "passed" | "failed";
  output: string;
}

export type ChatItem = { kind: "user" | "assistant"; text: string } | CallItem;

/** A message of `GET /history`. */
export interface StoredMessage {
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  tool_call_id?: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}

export function itemsOf(history: readonly StoredMessage[]): ChatItem[] {
  const items: ChatItem[] = [];
  for (const { role, content, tool_calls: calls = [], tool_call_id: answered } of history) {
    if ((role === "user" || role === "assistant") && content.trim() !== "") items.push({ kind: role, text: content });
    for (const { id, function: called } of calls) {
      const display = String(parseObject<{ command?: unknown }>(called.arguments)?.command ?? called.arguments);
      items.push({ kind: "call", id, tool: called.name, display, state: "running", output: "" });
    }
    if (role !== "tool") continue;
    const { success, output = content } = parseObject<Record<string, unknown>>(content) ?? {};
    const call = items.findLast((item) => item.kind === "call" && item.id === answered);
    Object.assign(call ?? {}, { state: success ? "passed" : "failed", output: String(output) });
  }
  return items;
}

export function withEvent(items: readonly ChatItem[], event: AgentEvent): ChatItem[] {
  if (event.type === "text") return [...items, { kind: "assistant", text: event.text }];
  if (event.type === "call") {
    const { id, tool, display } = event;
    return [...items, { kind: "call", id, tool, display, state: "running", output: "" }];
  }
  return items.map((item) => {
    if (item.kind !== "call" || item.id !== event.id) return item;
    if (event.type === "approval") return { ...item, state: "asking" };
    if (event.type === "result") return { ...item, state: event.success ? "passed" : "failed", output: event.output };
    return { ...item, state: "running", output: (item.output + event.text).slice(-LIVE_OUTPUT_LENGTH) };
  });
}
