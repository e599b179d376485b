import { once } from "node:events";
import { expect } from "vitest";
import { WebSocket } from "ws";
import { eventually } from "../../../support/eventually.ts";

type Headers = Record<string, string>;

/** Calls a server as Open Terminal's clients do. */
export class Client {
  readonly server: { url: string; key: string };
  readonly #headers: Headers;

  constructor(server: { url: string; key: string }, headers: Headers = {}) {
    this.server = server;
    this.#headers = headers;
  }

  with(headers: Headers) {
    return new Client(this.server, { ...this.#headers, ...headers });
  }

  fetch(route: string, body?: unknown) {
    const [method, path] = route.split(/ (.*)/s);
    const asIs = body === undefined || body instanceof FormData || typeof body === "string";
    const type: Headers = body instanceof FormData ? {} : { "content-type": "application/json" };
    const headers = { authorization: `Bearer ${this.server.key}`, ...type, ...this.#headers };
    return fetch(this.server.url + path, {
      method,
      headers,
      body: asIs ? body : JSON.stringify(body),
      redirect: "manual",
    });
  }

  /** The status and the JSON. */
  async call(route: string, body?: unknown) {
    const response = await this.fetch(route, body);
    return [response.status, JSON.parse(await response.text())];
  }

  async ok(route: string, body?: unknown) {
    const [status, reply] = await this.call(route, body);
    expect(status, JSON.stringify(reply)).toBe(200);
    return reply;
  }

  /** Runs a command to its end, and returns what it printed. */
  async run(command: string, more = {}) {
    const process = await this.ok("POST /execute?wait=30", { command, ...more });
    expect(process.status).toBe("done");
    return printed(process).replaceAll("\r\n", "\n").trim();
  }

  /** Starts a command, and returns its id once it has printed `text`. */
  async start(command: string, text: string): Promise<string> {
    const { id } = await this.ok("POST /execute", { command });
    await eventually(async () => expect(printed(await this.ok(`GET /execute/${id}/status`))).toContain(text));
    return id;
  }

  upload(directory: string, name: string, content: Uint8Array<ArrayBuffer> | string) {
    const form = new FormData();
    form.set("file", new Blob([content]), name);
    return this.call(`POST /files/upload?directory=${directory}`, form);
  }

  /** Connects as Open WebUI has since 0.16.2 of Open Terminal, with the chat and more in the first frame. */
  join(path: string, more = {}) {
    const chat_id = this.#headers["x-session-id"] ?? "";
    const first = { type: "auth", token: this.server.key, chat_id, resume: true, cursor: 0, ...more };
    const user = this.#headers["x-user-id"];
    return this.connect(path, first, user === undefined ? {} : { "x-user-id": user });
  }

  async connect(
    path: string,
    first: object | Buffer = { type: "auth", token: this.server.key },
    headers: Headers = {},
  ) {
    const socket = new WebSocket(this.server.url.replace("http", "ws") + path, { headers });
    const seen = { output: "", bytes: 0, texts: [] as string[] };
    socket.on("message", (data, isBinary) => {
      if (!isBinary) return void seen.texts.push(String(data));
      seen.output += data;
      seen.bytes += (data as Buffer).length;
    });
    await once(socket, "open");
    const send = (frame: object) => socket.send(Buffer.isBuffer(frame) ? frame : JSON.stringify(frame));
    send(first);
    return {
      ...{ socket, seen, send },
      closed: once(socket, "close").then(([code, reason]) => [code, String(reason)]),
      messages: (type?: string) => seen.texts.map((text) => JSON.parse(text)).filter((it) => !type || it.type === type),
      type: (text: string) => send(Buffer.from(text)),
      shows: (text: string) => eventually(() => expect(seen.output).toContain(text)),
    };
  }
}

export function printed(process: { output: { data: string }[] }) {
  return process.output.map(({ data }) => data).join("");
}

export const refused = (status: number, detail: unknown) => [status, { detail }];
