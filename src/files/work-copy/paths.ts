// A path in a copy is relative to its top. Each character stands for one byte, since a name need not be UTF-8.
import { readFileSync, realpathSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { attempt } from "../../protocol/attempt.ts";
import { messageOf } from "../../protocol/errors.ts";
import { asBytes, asText } from "../copy/header.ts";

/** Where a box has its copy. */
export const WORK_DIRECTORY = "/app";

/** The body that makes a box with a copy: a line of JSON, and then a tar archive. */
export const COPY_MEDIA_TYPE = "application/x-tagent-copy";

/** HFS+ ignores these characters in a name. */
const INVISIBLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;
/** `.git` in any case, and as NTFS can spell it. */
const GIT = /(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])/i;

/** Whether some file system would take a part of the path for `.git`. */
export function isInGit(path: string): boolean {
  return GIT.test(/[\x80-\xff]/.test(path) ? asText(path).replace(INVISIBLE, "") : path);
}

/** The same for two texts that some file system takes for one name. */
export function folded(name: string): string {
  return name.normalize().toLowerCase();
}

/** The directories above a path, from the top down. */
export function parentsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

/** The path as `node:fs` takes it. */
export function onDisk(root: string, path: string): Buffer {
  return Buffer.from(`${asBytes(root)}/${path}`, "latin1");
}

/** A list as git and `find` write it, with a NUL after each item. */
export function splitList(list: Buffer): string[] {
  return list.toString("latin1").split("\0").slice(0, -1);
}

/** Makes such a list of paths. The `./` keeps a name from being taken for an option or a pattern. */
export function pathList(paths: readonly string[]): Buffer[] {
  return [Buffer.from(paths.map((path) => `./${path}\0`).join(""), "latin1")];
}

/** A name for a message or a listing. One with control characters is quoted, since a box may have chosen it. */
export function shown(name: string): string {
  if (!/[\p{Cc}"]/u.test(name)) return name;
  return JSON.stringify(name).replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`);
}

/** The cause in an error of `node:fs`, without its code and its paths. */
export function reasonOf(error: unknown): string {
  return messageOf(error).replace(/^E\w+: ([^,]+),.*/s, "$1");
}

/** Where the `.git` in a directory leads. In a linked worktree or a submodule, it is a file that names the real one. */
export function gitDirectoryOf(directory: string): { path: string; isRelative: boolean } | undefined {
  return attempt(() => {
    const dotGit = `${directory}/.git`;
    if (!statSync(dotGit).isFile()) return { path: realpathSync(dotGit), isRelative: true };
    const [, named] = /^gitdir: (.+?)\r?\n?$/s.exec(readFileSync(dotGit, "utf8")) ?? [];
    if (named === undefined) return undefined;
    const isRelative = !isAbsolute(named);
    return { path: realpathSync(isRelative ? `${directory}/${named}` : named), isRelative };
  });
}
