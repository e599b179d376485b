import { z } from "zod";
import { parseObject } from "../protocol/attempt.ts";
import type { Message, ToolMessage } from "./messages.ts";

/** One round's results get this much of the budget, so that one long output does not push out all that went before. */
const RESULTS_SHARE = 1 / 4;

const resultWithOutput = z.looseObject({ output: z.string() });

/**
 * Fits a conversation into `budget` bytes of JSON. Long results lose their middle, then the oldest turns go, then the
 * oldest rounds of the last turn. A call and its results go together. System messages, the last user message and the
 * round after it always stay, even over budget.
 */
export function trim(messages: readonly Message[], budget: number): Message[] {
  if (sizeOf(messages) <= budget) return [...messages];
  const rounds = splitBefore(messages, ({ role }) => role !== "tool");
  const shortened = rounds.flatMap((round) => shortenResults(round, budget * RESULTS_SHARE));
  const dialogue = shortened.filter(({ role }) => role !== "system");
  const turns = splitBefore(dialogue, ({ role }) => role === "user");
  const lastRounds = splitBefore(turns.pop() ?? [], ({ role }) => role !== "tool");
  const dropped = new Set<Message>();
  let size = sizeOf(shortened);
  for (const group of [...turns, ...lastRounds.slice(1, -1)]) {
    if (size <= budget) break;
    size -= sizeOf(group);
    for (const message of group) dropped.add(message);
  }
  return shortened.filter((message) => !dropped.has(message));
}

function sizeOf(values: readonly unknown[]): number {
  return values.reduce<number>((sum, value) => sum + Buffer.byteLength(JSON.stringify(value)), 0);
}

function splitBefore(messages: readonly Message[], starts: (message: Message) => boolean): Message[][] {
  const groups: Message[][] = [];
  for (const message of messages) {
    const group = groups.at(-1);
    if (group && !starts(message)) group.push(message);
    else groups.push([message]);
  }
  return groups;
}

function shortenResults(round: readonly Message[], budget: number): Message[] {
  const each = budget / (round.length - 1);
  return round.map((message) => (message.role === "tool" ? shortenResult(message, each) : message));
}

function shortenResult(message: ToolMessage, budget: number): ToolMessage {
  const size = sizeOf([message.content]);
  if (size <= budget) return message;
  const result = resultWithOutput.safeParse(parseObject(message.content)).data;
  // Cutting inside `output` keeps the result valid JSON.
  const content = result
    ? JSON.stringify({ ...result, output: withoutMiddle(result.output, budget / size) })
    : withoutMiddle(message.content, budget / size);
  return content.length < message.content.length ? { ...message, content } : message;
}

function withoutMiddle(text: string, keptShare: number): string {
  const half = Math.floor((text.length * keptShare) / 2);
  // Providers refuse half of a surrogate pair.
  const head = text.slice(0, half).replace(/[\ud800-\udbff]$/, "");
  const tail = text.slice(text.length - half).replace(/^[\udc00-\udfff]/, "");
  return `${head}\n[${text.length - head.length - tail.length} characters left out]\n${tail}`;
}
