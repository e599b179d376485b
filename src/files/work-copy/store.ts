// Keeps files from an archive on the server's disk. Their contents follow one another in a single file, so no name from
// a box ever becomes a path here.
import { createHash, type Hash } from "node:crypto";
import { appendFileSync, constants } from "node:fs";
import { dirname } from "node:path";
import { MIB } from "../../protocol/limits.ts";
import { cannotWrite } from "../../settings/record-file.ts";
import type { Piece } from "../copy/header.ts";
import { readRange } from "./read-range.ts";

/** A stored file or symbolic link. A link's content is its target. */
export interface Stored {
  /** As in `stat`, with the type. */
  mode: number;
  /** The SHA-1 of the content. */
  hash: string;
  store: string;
  offset: number;
  size: number;
}

export class Store {
  readonly files = new Map<string, Stored>();
  readonly #path: string;
  #size = 0;
  #unwritten: Buffer[] = [];
  #written = 0;
  #current: { file: Stored; hash: Hash } | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** Takes the next piece of an archive whose names begin with `./`. */
  take(piece: Piece, wants: (path: string) => boolean): void {
    if (Buffer.isBuffer(piece)) {
      this.#append(piece);
      return;
    }
    this.#endFile();
    const { type, linkname = "", mode = 0 } = piece;
    const path = piece.name.slice(2);
    if (!wants(path)) return;
    const original = type === "link" && this.files.get(linkname.slice(2));
    if (original) this.files.set(path, original);
    if (type !== "file" && type !== "symlink") return;
    const kind = type === "file" ? constants.S_IFREG : constants.S_IFLNK;
    const file = { mode: kind | (mode & 0o777), hash: "", store: this.#path, offset: this.#size, size: 0 };
    this.files.set(path, file);
    this.#current = { file, hash: createHash("sha1") };
    if (type === "symlink") this.#append(Buffer.from(linkname, "latin1"));
  }

  /** Call this after an archive's last piece. */
  end(): void {
    this.#endFile();
    this.#write();
  }

  #append(content: Buffer): void {
    if (!this.#current) return;
    this.#current.hash.update(content);
    this.#current.file.size += content.length;
    this.#size += content.length;
    this.#unwritten.push(content);
    if (this.#size - this.#written > MIB) this.#write();
  }

  #endFile(): void {
    if (this.#current) this.#current.file.hash = this.#current.hash.digest("hex");
    this.#current = undefined;
  }

  #write(): void {
    try {
      appendFileSync(this.#path, Buffer.concat(this.#unwritten), { mode: 0o600 });
    } catch (error) {
      throw cannotWrite(dirname(this.#path), error);
    }
    [this.#unwritten, this.#written] = [[], this.#size];
  }
}

export function contentOf({ store, offset, size }: Stored): Generator<Buffer> {
  return readRange(store, offset, size);
}

/** The mode as git records it: that of a link, an executable or a plain file. */
export function gitMode({ mode }: { mode: number }): "120000" | "100755" | "100644" {
  if ((mode & constants.S_IFMT) === constants.S_IFLNK) return "120000";
  return mode & 0o100 ? "100755" : "100644";
}
