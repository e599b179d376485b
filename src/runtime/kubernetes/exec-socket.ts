// A process in a pod, over the WebSocket protocol v5.channel.k8s.io. Each message is one byte that names a stream, and
// then that stream's data. `kubectl exec` would cost a process for each session, and the official client's `Exec` has
// no back-pressure. The process is not told when the socket closes, and cannot be attached to again.

import type { Socket } from "node:net";
import type { V1Status } from "@kubernetes/client-node";
import type { ClientOptions, WebSocket } from "ws";
import { parseObject } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import type { Size } from "../../protocol/terminal.ts";
import { ANSWER_TIMEOUT_MS, type Namespace } from "./namespace.ts";

const PROTOCOL = "v5.channel.k8s.io";
const STREAM = { stdin: 0, stdout: 1, stderr: 2, status: 3, resize: 4, close: 255 };
/** A link is taken for dead after this many heartbeats in a row without a byte. */
const SILENT_HEARTBEATS = 3;
const CUT: ExecEnd = { reason: "the stream was cut" };

export interface ExecTarget {
  pod: string;
  container: string;
  command: string[];
  tty: boolean;
}

/** The process's exit code, or else why there is none. */
export type ExecEnd = { code: number } | { code?: undefined; reason: string; isClosedHere?: true };

/** How a process ended, once the state of its pod is known too. */
export interface ExecOutcome {
  /** The process's exit code, or null if that is not known. */
  code: number | null;
  /** A sentence for the user, if the pod has ended or the stream was cut. */
  lost?: string;
}

export const KILLED = 137;

export interface ExecListener {
  stdout(data: Buffer): void;
  stderr(data: Buffer): void;
}

export class ExecSocket {
  /** Resolves after the last output. */
  readonly ended: Promise<ExecEnd>;
  readonly #socket: WebSocket;
  readonly #link: Socket;
  #listener: ExecListener | undefined;
  #status = "";
  #hasInputEnded = false;
  #isClosed = false;

  private constructor(socket: WebSocket, link: Socket) {
    this.#socket = socket;
    this.#link = link;
    socket.pause();
    socket.on("message", (message: Buffer) => this.#onMessage(message));
    const heartbeat = this.#startHeartbeat();
    this.ended = new Promise((resolve) => {
      socket.on("close", () => {
        clearInterval(heartbeat);
        resolve(
          endOf(parseObject<V1Status>(this.#status)) ??
            (this.#isClosed ? { reason: "tagent closed the stream", isClosedHere: true } : CUT),
        );
      });
    });
  }

  /** Nothing is read until `listen` is called. */
  static async open(namespace: Namespace, { pod, container, command, tty }: ExecTarget): Promise<ExecSocket> {
    const query = new URLSearchParams({ container, stdin: "true", stdout: "true", [tty ? "tty" : "stderr"]: "true" });
    for (const word of command) query.append("command", word);
    const [{ WebSocket }, credentials] = await Promise.all([import("ws"), namespace.credentials()]);
    const socket = new WebSocket(`${namespace.host}/pods/${encodeURIComponent(pod)}/exec?${query}`, PROTOCOL, {
      ...(credentials as ClientOptions),
      handshakeTimeout: ANSWER_TIMEOUT_MS,
      perMessageDeflate: false,
      maxPayload: 16 * MIB,
    });
    return new Promise((resolve, reject) => {
      socket.on("error", (error) => reject(/subprotocol/.test(error.message) ? tooOld() : namespace.failure(error)));
      socket.on("upgrade", (response) => socket.once("open", () => resolve(new ExecSocket(socket, response.socket))));
      socket.on("unexpected-response", async (_request, response) => {
        reject(await namespace.refusal("run a program in the pod", response));
        socket.terminate();
      });
    });
  }

  get hasUnsentInput(): boolean {
    return this.#socket.bufferedAmount > 0;
  }

  listen(listener: ExecListener): void {
    this.#listener = listener;
    this.resume();
  }

  /** `done` is called once the data has left this process, or never can. */
  write(data: Buffer, done: () => void): void {
    if (this.#hasInputEnded) setImmediate(done);
    else this.#socket.send(Buffer.concat([Buffer.of(STREAM.stdin), data]), () => done());
  }

  endInput(done: () => void): void {
    if (this.#hasInputEnded) done();
    else this.#socket.send(Buffer.of(STREAM.close, STREAM.stdin), () => done());
    this.#hasInputEnded = true;
  }

  resize({ rows, cols }: Size): void {
    const size = Buffer.from(JSON.stringify({ Width: cols, Height: rows }));
    this.#socket.send(Buffer.concat([Buffer.of(STREAM.resize), size]), () => {});
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  /** Closes the socket. The process runs on, so the caller has to kill it. */
  close(): void {
    this.#isClosed = true;
    this.#socket.terminate();
  }

  /** Ends the socket as a broken link would. */
  cut(): void {
    this.#socket.terminate();
  }

  /** Lets this program end while the socket is open. */
  unref(): void {
    this.#link.unref();
  }

  #onMessage(message: Buffer): void {
    const data = message.subarray(1);
    if (data.length === 0) return;
    if (message[0] === STREAM.stdout) this.#listener?.stdout(data);
    else if (message[0] === STREAM.stderr) this.#listener?.stderr(data);
    else if (message[0] === STREAM.status && this.#status.length < MIB) this.#status += data.toString();
  }

  /** Keeps proxies from closing an idle link, and notices a link that has died without closing. */
  #startHeartbeat(): NodeJS.Timeout {
    let [heard, silent] = [0, 0];
    const beat = (): void => {
      // Silence proves nothing while the socket is paused, or while the ping is stuck behind input that the process has
      // not read.
      const isAlive = this.#link.bytesRead !== heard || this.#socket.isPaused || this.#socket.bufferedAmount > 0;
      [heard, silent] = [this.#link.bytesRead, isAlive ? 0 : silent + 1];
      if (silent >= SILENT_HEARTBEATS) this.#socket.terminate();
      else if (this.#socket.bufferedAmount === 0) this.#socket.ping(undefined, undefined, () => {});
    };
    return setInterval(beat, LIMITS.heartbeatMs).unref();
  }
}

function endOf(status: V1Status | undefined): ExecEnd | undefined {
  if (!status) return undefined;
  if (status.status === "Success") return { code: 0 };
  const code = status.details?.causes?.find(({ reason }) => reason === "ExitCode")?.message;
  return code === undefined ? { reason: status.message ?? "no reason was given" } : { code: Number(code) };
}

function tooOld(): TagentError {
  const hint = "Pods need Kubernetes 1.30 or later, and any proxy in front of it must pass WebSockets on.";
  return new TagentError("engine_unavailable", `The cluster does not speak ${PROTOCOL}`, hint);
}
