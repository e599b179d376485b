import { posix } from "node:path";

/** One word as the program would receive it. An expansion whose value is unknown stays as it was written. */
export interface Argument {
  text: string;
  /** Whether the word is decided at run time, so that `text` is at best a guess. */
  computed: boolean;
}

export interface Redirect {
  writes: boolean;
  path: string;
}

export interface Loop {
  kind: "for" | "while-true" | "other";
}

/** Where a call stands in its script. Pipelines, functions and loops are told apart by identity. */
export interface Surroundings {
  /** The programs that start the call, such as `sudo`, outermost first. */
  wrappers: readonly string[];
  loops: readonly Loop[];
  pipeline?: object;
  background?: boolean;
  /** The function whose body holds the call. `wrappers` counts the wrappers around the function's definition. */
  definition?: { name: string; wrappers: number };
}

/** One program that a script would start. `sudo ls` makes two calls, and `> file` one without words. */
export interface ProgramCall {
  /** As given by `programOf`; empty if there are no words. */
  program: string;
  /** The name, then the arguments. */
  words: readonly Argument[];
  redirects: readonly Redirect[];
  place: Surroundings;
  /** Whether the program starts another command, which then has its own `ProgramCall`. */
  wraps: boolean;
}

export function programOf(name: Argument | undefined): string {
  const text = name?.text ?? "";
  return text
    .slice(text.lastIndexOf("/") + 1)
    .trim()
    .toLowerCase();
}

export function textOf(words: readonly Argument[]): string {
  return words.map((word) => word.text).join(" ");
}

/** One spelling for a path, also after `name=`: `//`, `/.` and `/tmp/..` are all `/`. */
export function normalise(word: string): string {
  const text = word.trim().toLowerCase();
  if (!text.includes("/")) return text;
  const key = /^[\w-]+=/.exec(text)?.[0] ?? "";
  const path = posix.normalize(text.slice(key.length)).replace(/\*+/g, "*");
  return key + (path.length > 1 && path.endsWith("/") ? path.slice(0, -1) : path);
}
