// An archive may come from a container, which is not trusted. So the tar that unpacks never sees it. It gets a new
// archive, written here, in which every member lies in a real directory below the one top entry.
import { pipeline } from "node:stream/promises";
import { extract, type Header } from "tar-stream";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { checkLimit, FileError } from "../file-error.ts";
import { asBytes, asText, BLOCK, type Member, type Piece, writeArchive } from "./header.ts";
import type { LeftOut } from "./outcome.ts";

/** What remembering a member costs, beside its name. */
export const MEMBER_BYTES = 64;

export interface Rules {
  /** The name of the top entry. With `.`, the archive holds the contents of a directory. */
  name: string;
  /** The name of the directory into which the archive is unpacked. */
  stage: string;
  /** The permissions that are taken away. */
  umask: number;
  /** `rewrite` adds each entry that it leaves out of the new archive. */
  leftOut: LeftOut[];
}

/**
 * Yields the new archive. Its directories are all writable, since BusyBox's tar cannot fill one that is not. Two files
 * follow only if `archive` has ended well: `<stage>.read-only` lists the directories that were not writable, and
 * `<stage>.count` has the number of members.
 */
export function rewrite(archive: AsyncIterable<Buffer>, rules: Rules): AsyncGenerator<Buffer> {
  async function* pieces(): AsyncGenerator<Piece> {
    const tree = new Tree(rules);
    yield* readArchive(archive, tree);
    if (tree.size === 0) throw refusal(`does not hold ${rules.name}`);
    const lists = { "read-only": tree.readOnly.map((path) => `${path}\0`).join(""), count: `${tree.size}\n` };
    for (const [suffix, text] of Object.entries(lists)) {
      yield { type: "file", name: `${rules.stage}.${suffix}`, size: text.length };
      yield Buffer.from(text, "latin1");
    }
  }
  return writeArchive(pieces());
}

/** Yields what `tree` admits of an archive. Throws at the end unless the archive was whole. */
export async function* readArchive(archive: AsyncIterable<Buffer>, tree: Tree): AsyncGenerator<Piece> {
  const entries = extract({ filenameEncoding: "latin1" } as object);
  let [received, needed] = [0, 0];
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const chunk of archive) {
      received += chunk.length;
      yield chunk;
    }
  }
  const arrived = pipeline(counted(), entries as unknown as NodeJS.WritableStream);
  arrived.catch(() => {});
  try {
    for await (const entry of entries) {
      const { type, size, byteOffset } = entry.header as Header & { byteOffset: number };
      const members = tree.admit(entry.header);
      for (const member of members) yield member;
      const contentBytes = type === "directory" ? 0 : size;
      needed = byteOffset + contentBytes + BLOCK;
      if (contentBytes === 0) continue;
      const isKept = members.at(-1)?.type === "file";
      for await (const chunk of entry) if (isKept) yield chunk as Buffer;
    }
    await arrived;
  } catch (error) {
    throw error instanceof TagentError ? error : refusal(`cannot be read: ${messageOf(error)}`);
  }
  // Without its closing block, an archive that is cut between two files would pass for a whole one.
  if (received < needed) throw refusal("breaks off");
}

/** The members so far. As in `Member`, each character of a path stands for one byte. */
export class Tree {
  /** The directories that were not writable, relative to the top entry. */
  readonly readOnly: string[] = [];
  size = 0;
  readonly #rules: Rules;
  readonly #top: string;
  readonly #seen = new Map<string, Kind>();
  #bytes = 0;

  constructor(rules: Rules) {
    this.#rules = rules;
    this.#top = asBytes(rules.name);
  }

  /** The members to write for an entry: any parents that the archive has not named, and the entry unless it is left out. */
  admit(header: Header): Member[] {
    const parts = this.#partsOf(nameIn(header, "name"));
    const name = parts.join("/");
    this.#bytes += name.length + (header.linkname?.length ?? 0) + MEMBER_BYTES;
    checkLimit("the length of all its names", this.#bytes, LIMITS.copiedNameBytes);
    if (parts[0] !== this.#top) return this.#leaveOut(name, "outside");
    // A directory that is copied into itself holds the stage.
    if (parts.includes(this.#rules.stage)) return [];
    const earlier = this.#seen.get(name);
    if (earlier === "directory" && header.type === "directory") return [];
    if (earlier) throw refusal(`holds ${asText(name)} twice`);
    const members = [...this.#parentsOf(name), ...this.#memberFor(name, header)];
    this.size += members.length;
    return members;
  }

  #parentsOf(path: string): Member[] {
    if (path === this.#top) return [];
    const name = path.slice(0, path.lastIndexOf("/"));
    const kind = this.#seen.get(name);
    if (kind === "directory") return [];
    if (kind) throw refusal(`puts files into ${asText(name)}, which is not a directory`);
    this.#bytes += name.length + MEMBER_BYTES;
    this.#seen.set(name, "directory");
    return [...this.#parentsOf(name), { type: "directory", name, mode: 0o755 & ~this.#rules.umask }];
  }

  #memberFor(name: string, header: Header): Member[] {
    const { type, size, mtime } = header;
    // A copy belongs to another user than its source, so it does not keep the setuid and setgid bits.
    const common = { name, mtime, mode: header.mode & 0o1777 & ~this.#rules.umask };
    const linkname = nameIn(header, "linkname");
    const original = type === "link" ? this.#partsOf(linkname).join("/") : undefined;
    const kind = original === undefined ? kindOf(header, linkname) : this.#seen.get(original);
    if (!kind || (original !== undefined && kind === "directory")) {
      const fault = original === undefined ? "in a form that is not supported" : "as a link to a file that it lacks";
      throw refusal(`holds ${asText(name)} ${fault}`);
    }
    this.#seen.set(name, kind);
    if (kind === "device") return this.#leaveOut(name, "device");
    // A hard link to a symbolic link becomes a second symbolic link, since macOS would link to the target instead.
    if (typeof kind === "object") return [{ ...common, type: "symlink", linkname: kind.linkname }];
    if (original !== undefined) return [{ ...common, type: "link", linkname: original }];
    if (kind !== "directory") return [{ ...common, type: kind, size: kind === "file" ? size : 0 }];
    if ((common.mode & 0o200) === 0) this.readOnly.push(`.${name.slice(this.#top.length)}`);
    return [{ ...common, type: kind, mode: common.mode | 0o700 }];
  }

  #partsOf(path: string): string[] {
    const parts = path.split("/").filter((part) => part !== "" && part !== ".");
    if (path.startsWith("/") || parts.includes("..")) throw refusal(`names ${asText(path)}, which lies outside it`);
    return this.#top === "." ? [".", ...parts] : parts;
  }

  #leaveOut(name: string, reason: LeftOut["reason"]): [] {
    this.#rules.leftOut.push({ path: asText(name), reason });
    return [];
  }
}

type Kind = "directory" | "file" | "fifo" | "device" | { linkname: string };

function kindOf({ type, pax }: Header, linkname: string): Kind | undefined {
  // The content of a sparse member is a map of its holes, followed by the pieces between them.
  if (Object.keys(pax ?? {}).some((key) => key.startsWith("GNU.sparse."))) return undefined;
  if (type === "symlink") return { linkname };
  if (type === "block-device" || type === "character-device") return "device";
  return type === "file" || type === "directory" || type === "fifo" ? type : undefined;
}

/** tar-stream decodes the names of the pax format as UTF-8, whatever encoding it is asked for. */
function nameIn(header: Header, field: "name" | "linkname"): string {
  const fromPax = (header.pax as Record<string, string> | null)?.[field === "name" ? "path" : "linkpath"];
  if (fromPax?.includes("\uFFFD")) throw refusal(`holds ${fromPax}, which only GNU's format can name`);
  const name = fromPax ? asBytes(fromPax) : (header[field] ?? "");
  checkLimit("the length of a name", name.length, LIMITS.pathBytes);
  return name;
}

function refusal(fault: string): FileError {
  return new FileError("system", `the archive ${fault}`);
}
