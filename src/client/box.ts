import type { BoxInfo } from "../protocol/box-operations.ts";
import { TagentError } from "../protocol/errors.ts";
import type { CallOptions, Input, Reply } from "../protocol/operations.ts";
import type { ClientCall } from "./patterns.ts";
import type { Abortable, Terminal } from "./terminal.ts";

type InBox = Pick<Input<"pty/start">, "name" | "shell" | "args" | "cwd" | "env" | "rows" | "cols" | "pager"> &
  CallOptions;

/** What a box needs of the client that made its handle. */
interface Owner {
  call: ClientCall;
  start(options: InBox & { box: string }): Promise<Terminal>;
}

/** One box. It is not disposable: a box stays until it is removed. */
export class Box {
  readonly name: string;
  readonly #client: Owner;

  constructor(name: string, client: Owner) {
    this.name = name;
    this.#client = client;
  }

  /** Starts a shell or a program in the box, and the box itself if it is stopped. */
  start(options: InBox = {}): Promise<Terminal> {
    return this.#client.start({ ...options, box: this.name });
  }

  async info({ signal }: Abortable = {}): Promise<BoxInfo> {
    const info = (await this.#client.call("box/list", {}, { signal })).boxes.find(({ name }) => name === this.name);
    if (info) return info;
    throw new TagentError("box_not_found", `Box not found: ${this.name}`, "`boxes()` lists them.");
  }

  /** Saves the box's files, while its programs go on. Without a name, the checkpoint gets the next number. */
  checkpoint(name?: string, { signal }: Abortable = {}): Promise<Reply<"box/checkpoint">> {
    return this.#client.call("box/checkpoint", { box: this.name, name }, { signal });
  }

  /** Puts a checkpoint's files back. The box's terminals get fresh shells. */
  restore(checkpoint: string, { signal }: Abortable = {}): Promise<Reply<"box/restore">> {
    return this.#client.call("box/restore", { box: this.name, checkpoint }, { signal });
  }

  /** Makes another box with the same settings, and the files of now or of a checkpoint. */
  async fork(name: string, { checkpoint, signal }: { checkpoint?: string } & Abortable = {}): Promise<Box> {
    await this.#client.call("box/fork", { box: this.name, name, checkpoint }, { signal });
    return new Box(name, this.#client);
  }

  /** Ends the box's sessions and processes, and keeps its files. */
  stop({ signal }: Abortable = {}): Promise<Reply<"box/stop">> {
    return this.#client.call("box/stop", { box: this.name }, { signal });
  }

  /** Removes the box with its sessions, files and checkpoints; or only one checkpoint. */
  remove({ checkpoint, signal }: { checkpoint?: string } & Abortable = {}): Promise<Reply<"box/remove">> {
    return this.#client.call("box/remove", { box: this.name, checkpoint }, { signal });
  }
}
