import { request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import type { Readable } from "node:stream";
import { parseObject } from "../protocol/attempt.ts";
import { type ErrorReply, errnoOf, messageOf, SANDBOX_REMEDY, TagentError } from "../protocol/errors.ts";
import { ATTEMPT_HEADER, formatAttempt } from "../protocol/handover.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Call, CallOptions, OperationName } from "../protocol/operations.ts";
import { LONGEST_TIMER_MS } from "../pty/bell.ts";

/** Operations with no reply timeout: a step takes until its own timeout, and a start until its image is built. */
const UNHURRIED =
  /^(pty\/(start|run|enter|send|press|click|wait|wait-many|poll|output|screenshot|stop|purge|close)|box\/[\w-]+|image\/build|server\/(stop|restart))$/;
const PROGRESS = /^\{"progress"[^\n]*\n/;

export interface Request {
  method: "GET" | "HEAD" | "POST" | "PUT" | "DELETE";
  path: string;
  headers?: OutgoingHttpHeaders;
  body?: string | Readable;
  /** How long the server may stay silent. Default: for ever. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** No connection was made, so nothing was carried out. */
export class Unreachable extends TagentError {}

/** The connection broke, so the call may have been carried out. */
export class Lost extends TagentError {}

/** A server's address and key. */
export class Connection {
  readonly url: string;
  readonly key: string | undefined;

  constructor(url: string, key: string | undefined) {
    this.url = url.replace(/\/+$/, "");
    this.key = key;
  }

  readonly call: Call = async (name: OperationName, input: object, options: CallOptions = {}) => {
    const { signal, progress, attempt } = options;
    const response = await this.request({
      method: "POST",
      path: `/v1/${name}`,
      headers: {
        "content-type": "application/json",
        accept: progress ? "application/x-ndjson" : "application/json",
        ...(attempt && { [ATTEMPT_HEADER]: formatAttempt(attempt) }),
      },
      body: JSON.stringify(input),
      timeoutMs: patienceFor(name, input),
      signal,
    });
    return (await this.readReply(response, progress, signal)) as never;
  };

  /** Resolves when a successful response begins. For any other response, throws the error that it carries. */
  async request(request: Request): Promise<IncomingMessage> {
    const response = await this.send(request);
    if ((response.statusCode ?? 500) >= 300) await this.readReply(response, undefined, request.signal);
    return response;
  }

  /** Resolves when the response begins, whatever its status. */
  async send({ method, path, headers, body, timeoutMs, signal }: Request): Promise<IncomingMessage> {
    const send = this.url.startsWith("https:") ? (await import("node:https")).request : httpRequest;
    return new Promise<IncomingMessage>((resolve, reject) => {
      const authorization = this.key === undefined ? {} : { authorization: `Bearer ${this.key}` };
      const request = send(this.url + path, {
        method,
        headers: { ...authorization, ...headers },
        agent: false,
        signal,
      });
      let connected = false;
      request.on("socket", (socket) => {
        socket.setTimeout(LIMITS.connectMs);
        socket.on("timeout", () => request.destroy(new Error("it did not answer in time")));
        socket.once("connect", () => {
          connected = true;
          socket.setTimeout(timeoutMs ?? 0).setKeepAlive(true, LIMITS.replyMs);
        });
      });
      request.on("response", resolve).on("error", (error) => reject(this.#failure(error, connected, signal)));
      if (typeof body !== "object") request.end(body);
      else body.on("error", (error) => request.destroy(error)).pipe(request);
    });
  }

  /** A reply is one line of JSON, after any lines of progress. */
  async readReply(response: IncomingMessage, progress: CallOptions["progress"], signal?: AbortSignal): Promise<object> {
    let text = "";
    try {
      for await (const chunk of response.setEncoding("utf8") as AsyncIterable<string>) {
        text += chunk;
        if (!progress) continue;
        for (let line = PROGRESS.exec(text)?.[0]; line; line = PROGRESS.exec(text)?.[0]) {
          progress((JSON.parse(line) as { progress: string }).progress);
          text = text.slice(line.length);
        }
      }
    } catch (error) {
      throw this.#failure(error, true, signal);
    }
    const reply = parseObject<{ ok: true } | ErrorReply>(text);
    if (reply?.ok === true) return reply;
    if (reply?.ok === false) throw TagentError.fromJSON(reply);
    const message = `${this.url} answered with HTTP ${response.statusCode}, and not as tagent does`;
    throw new TagentError("server_unavailable", message, "Check TAGENT_URL.");
  }

  #failure(error: unknown, connected: boolean, signal?: AbortSignal): unknown {
    if (signal?.aborted) return signal.reason;
    if (error instanceof TagentError) return error;
    if (!connected) {
      const message = `Cannot reach the server at ${this.url}: ${messageOf(error) || "connection refused"}`;
      const hint = errnoOf(error) === "EPERM" ? SANDBOX_REMEDY : "Check that it runs, and TAGENT_URL if that is set.";
      return new Unreachable("server_unavailable", message, hint, { cause: error });
    }
    return lostServer(`the server at ${this.url}`, messageOf(error));
  }
}

export function lostServer(server: string, reason: string): TagentError {
  const hint = "The call may have been carried out. `tagent pty server status` shows the server and its log.";
  return new Lost("server_unavailable", `Lost ${server}: ${reason}`, hint);
}

/** How long the server may stay silent. A frozen server must not hold a caller who gave a timeout. */
function patienceFor(name: OperationName, input: { timeout_ms?: number; enter_delay_ms?: number }): number | undefined {
  const { timeout_ms: timeoutMs, enter_delay_ms: delayMs = 0 } = input;
  if (timeoutMs) return Math.min(timeoutMs + delayMs + LIMITS.stepGraceMs, LONGEST_TIMER_MS);
  return timeoutMs === 0 || UNHURRIED.test(name) ? undefined : LIMITS.replyMs;
}
