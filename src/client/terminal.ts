import type { CopyResult } from "../files/copy/outcome.ts";
import { TagentError } from "../protocol/errors.ts";
import type { TerminalEvent } from "../protocol/events.ts";
import type { Input, OperationName, Reply } from "../protocol/operations.ts";
import type { CommandInfo, SessionInfo, StepReply } from "../protocol/replies.ts";
import { type FollowOptions, followEvents } from "./events.ts";
import type { ClientCall, ClientInput } from "./patterns.ts";
import type { Sidecar } from "./sidecar.ts";

export interface Abortable {
  /** Cancels the wait only. What was typed or started goes on. */
  signal?: AbortSignal;
}

/** An operation's fields, less those that a method takes as arguments. */
type Options<Name extends OperationName, Given extends string = never> = Omit<ClientInput<Name>, "id" | Given> &
  Abortable;

/** One session. Each method is the operation of the same name. `await using` stops the session. */
export class Terminal {
  readonly id: string;
  readonly #sidecar: Sidecar;
  readonly #clientCall: ClientCall;
  readonly #cwd: string;

  /** Local paths start at `cwd`. */
  constructor(id: string, sidecar: Sidecar, call: ClientCall, cwd: string) {
    this.id = id;
    this.#sidecar = sidecar;
    this.#clientCall = call;
    this.#cwd = cwd;
  }

  /** Runs a command, until it ends or wants input. A failing command is a reply, not an error. */
  run(command: string, options: Options<"pty/run", "command"> = {}): Promise<StepReply> {
    return this.#call("pty/run", { ...options, command });
  }

  /** Hooks the shell whose prompt the foreground program shows, so that `run` goes to it. */
  enter(options: Options<"pty/enter"> = {}): Promise<StepReply> {
    return this.#call("pty/enter", options);
  }

  /** Types text and Enter, and waits until the program ends or wants input again. */
  send(text: string, options: Options<"pty/send", "text"> = {}): Promise<StepReply> {
    return this.#call("pty/send", { ...options, text });
  }

  /** Presses keys such as `Enter`, `Down` or `Ctrl+C`, and waits as `send` does. */
  press(keys: string | readonly string[], options: Options<"pty/press", "keys"> = {}): Promise<StepReply> {
    return this.#call("pty/press", { ...options, keys: [keys].flat() });
  }

  /** Clicks a label, or a cell counted from 0. */
  click(
    target: string | { col: number; row: number },
    options: Options<"pty/click", "text" | "col" | "row"> = {},
  ): Promise<StepReply> {
    const place = typeof target === "string" ? { text: target } : { col: target.col, row: target.row };
    return this.#call("pty/click", { ...options, ...place });
  }

  /** Types nothing, and waits until the command ends or wants input. */
  wait(options: Options<"pty/wait"> = {}): Promise<StepReply> {
    return this.#call("pty/wait", options);
  }

  /** Types a command and Enter, and returns at once. */
  exec(command: string, options: Abortable = {}): Promise<Reply<"pty/exec">> {
    return this.#call("pty/exec", { ...options, command });
  }

  /** Types input as it is, and returns at once. */
  write(input: string, options: Abortable = {}): Promise<Reply<"pty/write">> {
    return this.#call("pty/write", { ...options, input });
  }

  /** Takes the raw output since the last `read` or `exec`. */
  read(options: Options<"pty/read"> = {}): Promise<Reply<"pty/read">> {
    return this.#call("pty/read", options);
  }

  screen(options: Options<"pty/screen"> = {}): Promise<Reply<"pty/screen">> {
    return this.#call("pty/screen", options);
  }

  /** A picture of the screen, with the file in `data` as base64. */
  screenshot(options: Options<"pty/screenshot"> = {}): Promise<Reply<"pty/screenshot">> {
    return this.#call("pty/screenshot", options);
  }

  /** A command's whole output, or part of it. It works after the session has ended, too. */
  output(options: Options<"pty/output"> = {}): Promise<Reply<"pty/output">> {
    return this.#call("pty/output", options);
  }

  async history(options: Abortable = {}): Promise<CommandInfo[]> {
    return (await this.#call("pty/history", options)).commands;
  }

  async info({ signal }: Abortable = {}): Promise<SessionInfo> {
    const { sessions } = await this.#sidecar.call("pty/list", {}, { signal });
    const info = sessions.find(({ id }) => id === this.id) ?? sessions.findLast(({ name }) => name === this.id);
    if (info) return info;
    throw new TagentError("session_not_found", `Session not found: ${this.id}`, "`list` shows the sessions.");
  }

  /** Signals the foreground job. */
  signal(name = "INT", { signal }: Abortable = {}): Promise<Reply<"pty/signal">> {
    return this.#sidecar.call("pty/signal", { id: this.id, signal: name }, { signal });
  }

  resize(size: Options<"pty/resize">): Promise<Reply<"pty/resize">> {
    return this.#call("pty/resize", size);
  }

  /** Opens a loopback address on the server's machine to `port` where the session runs, until the session stops. */
  forward(port: number, options: Options<"pty/forward", "port"> = {}): Promise<Reply<"pty/forward">> {
    return this.#call("pty/forward", { ...options, port });
  }

  /** Closes the forwards to `port`, with their connections. */
  unforward(port: number, options: Abortable = {}): Promise<Reply<"pty/unforward">> {
    return this.#call("pty/unforward", { ...options, port });
  }

  /** The session's events, each once and in order, until it ends. */
  events(options: FollowOptions = {}): AsyncGenerator<TerminalEvent> {
    return followEvents(this.#sidecar, this.id, options);
  }

  /** Copies a file or directory to where the session runs, as `cp -R` would. */
  async upload(localPath: string, path: string, { signal }: Abortable = {}): Promise<CopyResult> {
    const { upload } = await import("./copy.ts");
    const local = { path: localPath, cwd: this.#cwd };
    return this.#sidecar.use((connection) => upload(connection, local, { id: this.id, path }, signal));
  }

  /** Copies a file or directory from where the session runs, as `cp -R` would. */
  async download(path: string, localPath: string, { signal }: Abortable = {}): Promise<CopyResult> {
    const { download } = await import("./copy.ts");
    const local = { path: localPath, cwd: this.#cwd };
    return this.#sidecar.use((connection) => download(connection, { id: this.id, path }, local, signal));
  }

  /** Ends the session with all its processes and its container. */
  stop(options: Abortable = {}): Promise<Reply<"pty/stop">> {
    return this.#call("pty/stop", options);
  }

  /** Stops the session unless it is stopped already, and deletes its log and its history. */
  purge(options: Abortable = {}): Promise<Reply<"pty/purge">> {
    return this.#call("pty/purge", options);
  }

  /** Stops the session. Unlike `stop`, accepts a session that has gone, and starts no sidecar to find that out. */
  async [Symbol.asyncDispose](): Promise<void> {
    try {
      await (await this.#sidecar.find())?.connection.call("pty/stop", { id: this.id });
    } catch (error) {
      if (!(error instanceof TagentError && error.code === "session_not_found")) throw error;
    }
  }

  #call<Name extends OperationName>(name: Name, { signal, ...input }: Options<Name>): Promise<Reply<Name>> {
    return this.#clientCall(name, { ...input, id: this.id } as unknown as Input<Name>, { signal });
  }
}
