import { buffer } from "node:stream/consumers";
import type { Applied } from "../files/work-copy/apply.ts";
import type { BoxInfo } from "../protocol/box-operations.ts";
import { TagentError } from "../protocol/errors.ts";
import type { CallOptions, Input, Reply } from "../protocol/operations.ts";
import type { Caller } from "./caller.ts";
import type { ClientCall } from "./patterns.ts";
import type { Sidecar } from "./sidecar.ts";
import type { Abortable, Terminal } from "./terminal.ts";

type InBox = Pick<Input<"pty/start">, "name" | "shell" | "args" | "cwd" | "env" | "rows" | "cols" | "pager"> &
  CallOptions;

type Rest<Name extends "box/read-file" | "box/edit-file"> = Omit<Input<Name>, "box" | "path"> & Abortable;

/** What a box needs of the client that made its handle. */
interface Owner {
  call: ClientCall;
  start(options: InBox & { box: string }): Promise<Terminal>;
}

type Here = Pick<Caller, "cwd" | "env"> & { sidecar: Sidecar };

/** One box. It is not disposable: a box stays until it is removed. */
export class Box {
  readonly name: string;
  readonly #client: Owner;
  readonly #here: Here;

  constructor(name: string, client: Owner, here: Here) {
    this.name = name;
    this.#client = client;
    this.#here = here;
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

  /** Reads a page of a text file, or a picture. A relative path starts at the box's work directory. */
  readFile(path: string, { signal, ...page }: Rest<"box/read-file"> = {}): Promise<Reply<"box/read-file">> {
    return this.#client.call("box/read-file", { ...page, box: this.name, path }, { signal });
  }

  writeFile(path: string, content: string, { signal }: Abortable = {}): Promise<Reply<"box/write-file">> {
    return this.#client.call("box/write-file", { box: this.name, path, content }, { signal });
  }

  /** Replaces exact text in a file, and keeps its encoding and line ends. */
  editFile(path: string, { signal, ...edit }: Rest<"box/edit-file">): Promise<Reply<"box/edit-file">> {
    return this.#client.call("box/edit-file", { ...edit, box: this.name, path }, { signal });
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
    return new Box(name, this.#client, this.#here);
  }

  /** What has changed in the box's copy: the files, and the patch as text. */
  diff({ signal, ...options }: Omit<Input<"box/diff">, "box"> & Abortable = {}): Promise<Reply<"box/diff">> {
    return this.#client.call("box/diff", { ...options, box: this.name }, { signal });
  }

  /** The exact bytes of the patch, whatever its size. */
  async patch({ signal }: Abortable = {}): Promise<Buffer> {
    const { readPatch } = await import("./work-copy.ts");
    return this.#here.sidecar.use(async (connection) => buffer(await readPatch(connection, this.name, signal)));
  }

  /** Brings the changes to a directory of this machine, all or none. Default: the one that was copied. */
  async apply(path?: string, { signal }: Abortable = {}): Promise<Applied> {
    const { applyChanges } = await import("./work-copy.ts");
    const { sidecar } = this.#here;
    const to = { ...this.#here, path, isRemote: sidecar.isRemote };
    return sidecar.use((connection) => applyChanges(connection, this.name, to, signal));
  }

  /** Ends the box's sessions and processes, and keeps its files. */
  stop({ signal }: Abortable = {}): Promise<Reply<"box/stop">> {
    return this.#client.call("box/stop", { box: this.name }, { signal });
  }

  /** Removes the box with its sessions, files and checkpoints. The server refuses any other argument that is given by mistake. */
  remove({ signal, ...unknown }: Abortable = {}): Promise<Reply<"box/remove">> {
    return this.#client.call("box/remove", { ...unknown, box: this.name }, { signal });
  }

  /** A missing name is sent as an empty one, which is refused. With none at all, the whole box would go. */
  removeCheckpoint(name: string, { signal }: Abortable = {}): Promise<Reply<"box/remove">> {
    return this.#client.call("box/remove", { box: this.name, checkpoint: name ?? "" }, { signal });
  }
}
