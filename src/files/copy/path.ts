import { basename, resolve } from "node:path/posix";

/** One end of a copy. */
export interface CopyPath {
  /** Absolute, with no `/` or `/.` at its end. */
  path: string;
  /** The last part of `path`. Empty for the root directory. */
  name: string;
  /** Whether the path was given with `/` or `/.` at its end, so that it must be a directory or a link to one. */
  isDirectory: boolean;
}

/** `directory/.` stands for what is in the directory. */
export function namesContents(given: string): boolean {
  return /(^|\/)\.\/*$/.test(given);
}

/** A `..` inside the path is left to the kernel, since the directory before it may be a link. */
export function copyPath(cwd: string, given: string): CopyPath {
  const parts = (given.startsWith("/") ? given : `${cwd}/${given}`).split("/");
  const joined = `/${parts.filter((part) => part !== "" && part !== ".").join("/")}`;
  const path = joined.endsWith("/..") ? resolve(joined) : joined;
  return { path, name: basename(path), isDirectory: /^\.{0,2}$/.test(parts.at(-1) ?? "") };
}
