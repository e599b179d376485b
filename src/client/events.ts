import type { IncomingMessage } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import { TagentError } from "../protocol/errors.ts";
import { EVENTS_HEADERS, EVENTS_PATH } from "../protocol/event-stream.ts";
import type { StreamPosition, TerminalEvent } from "../protocol/events.ts";
import { LIMITS } from "../protocol/limits.ts";
import { type Connection, lostServer } from "./connection.ts";
import type { Sidecar } from "./sidecar.ts";

const RETRY_MS = 200;

export interface FollowOptions {
  /** Begin after the event with this number. Default: with the first. */
  after?: StreamPosition;
  signal?: AbortSignal;
}

/** A session's events, each once and in order, until it ends. A broken stream is resumed, also across a restart. */
export async function* followEvents(
  server: Sidecar,
  idOrName: string,
  { after = 0, signal }: FollowOptions = {},
): AsyncGenerator<TerminalEvent> {
  let id = idOrName;
  const open = (connection: Connection): Promise<IncomingMessage> =>
    connection.request({
      method: "GET",
      path: `${EVENTS_PATH}?${new URLSearchParams({ id, after: String(after) })}`,
      timeoutMs: 4 * LIMITS.heartbeatMs,
      signal,
    });
  let response = await server.use(open);
  while (response.statusCode !== 204) {
    // Keep the resolved id and position for resuming: a name may pass to another session, and `now` moves.
    id = String(response.headers[EVENTS_HEADERS.id]);
    after = Number(response.headers[EVENTS_HEADERS.after]);
    let last: TerminalEvent | undefined;
    for await (last of eventsOf(response)) {
      after = last.seq;
      yield last;
    }
    if (response.complete && (last?.type === "exit" || last?.type === "lost")) return;
    response = await reopen(server, open, signal);
  }
  response.resume();
}

/** Parses the events of one response. Ends quietly if the connection breaks. */
async function* eventsOf(response: IncomingMessage): AsyncGenerator<TerminalEvent> {
  const parsed: TerminalEvent[] = [];
  const parser = createParser({ onEvent: ({ data }) => parsed.push(JSON.parse(data) as TerminalEvent) });
  try {
    for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
      parser.feed(chunk);
      yield* parsed.splice(0);
    }
  } catch (error) {
    if (error instanceof SyntaxError) throw lostServer("the stream", "it does not hold tagent's events");
  }
}

/** Waits for the server to return. Starts no sidecar, which would take the place of a restarting `tagent serve`. */
async function reopen(
  server: Sidecar,
  open: (connection: Connection) => Promise<IncomingMessage>,
  signal: AbortSignal | undefined,
): Promise<IncomingMessage> {
  for (const deadline = Date.now() + LIMITS.resumeMs; Date.now() < deadline; ) {
    await delay(RETRY_MS, undefined, { signal });
    try {
      const connection = (await server.find())?.connection;
      if (connection) return await open(connection);
    } catch (error) {
      if (!(error instanceof TagentError && error.code === "server_unavailable")) throw error;
    }
  }
  throw lostServer("the server", `it did not come back within ${LIMITS.resumeMs / 1000} s`);
}
