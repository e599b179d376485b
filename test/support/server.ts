import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { EventSource } from "eventsource";
import { expect, onTestFinished, vi } from "vitest";
import { docker } from "../services/docker.ts";
import { eventually } from "./eventually.ts";
import type { User } from "./tagent.ts";

export const ADA = { id: "ada", email: "ada@example.com" };

export async function newSession(user: User): Promise<string> {
  return (await (await user.fetch("/terminal/session")).json()).sessionId;
}

export async function execute(user: User, sessionId: string, command: string, more = {}) {
  const response = await user.fetch("/execute", { json: { sessionId, user: ADA, command, ...more } });
  return { status: response.status, ...(await response.json()) };
}

export async function ticketFor(user: User, id: string): Promise<string> {
  return (await (await user.fetch("/v1/stream/ticket", { json: { id } })).json()).ticket;
}

/** What a listener has heard. */
export class Heard {
  readonly messages = [];

  get text() {
    return this.messages.map(({ output }) => output.text).join("");
  }

  until(text: string) {
    return vi.waitUntil(() => this.text.includes(text), { timeout: 60_000, interval: 10 });
  }
}

/** A real EventSource on one channel, let in by a ticket as a browser would be. */
export async function listen(user: User, id: string, channel: string, query = "") {
  const url = `${user.server.url}/terminal/listen/${channel}/${id}?ticket=${await ticketFor(user, id)}${query}`;
  const source = new EventSource(url);
  onTestFinished(() => source.close());
  const heard = Object.assign(new Heard(), { source, gaps: [] });
  source.onmessage = ({ data }) => heard.messages.push(JSON.parse(data));
  source.addEventListener("gap", ({ data }) => heard.gaps.push(JSON.parse(data)));
  await new Promise((resolve, reject) => Object.assign(source, { onopen: resolve, onerror: reject }));
  return heard;
}

/** What `seq first last` prints. */
export function numbers(first: number, last: number) {
  return Array.from({ length: last - first + 1 }, (_, index) => `${first + index}\n`).join("");
}

export async function end({ child }, signal: NodeJS.Signals) {
  child.kill(signal);
  return (await once(child, "exit"))[0];
}

export function ownerOf(user: User): string {
  return JSON.parse(readFileSync(join(user.state, "owner.json"), "utf8")).owner;
}

export function containersOf(user: User) {
  return docker("ps", "-aq", "--no-trunc", "--filter", `label=tagent.owner=${ownerOf(user)}`)
    .split("\n")
    .filter(Boolean);
}

/** Waits until the user's servers have made `count` spares, and returns the container or pod of that one. */
export function readySpare(user: User, count: number): Promise<string> {
  return eventually(() => {
    const log = readFileSync(join(user.state, "logs.jsonl"), "utf8");
    const spares = log.match(/[^"]+(?=","message":"spare ready")/g) ?? [];
    expect(spares.length).toBeGreaterThanOrEqual(count);
    return spares[count - 1];
  });
}

/** Shell text that prints the command lines of all processes that match, in any image. */
export function processesLike(pattern: string) {
  return `for p in /proc/[0-9]*; do tr '\\0' ' ' <$p/cmdline; echo; done 2>/dev/null | grep '^${pattern}'; true`;
}

export const expectAlive = async (user: User, id: string) =>
  expect((await user.json("run", id, "echo alive")).output).toBe("alive\n");
