import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { TagentError } from "../protocol/errors.ts";
import { readConfigText } from "./config-file.ts";

export interface EnvFile {
  path: string;
  /** Whether the file was found rather than named. A found file may be a stranger's, or meant for another program. */
  isFound: boolean;
  variables: Record<string, string>;
  /** The lines that begin like one that sets a variable of tagent's, but do not set it. */
  faultyLines: { number: number; name: string }[];
}

/** Matches a variable of tagent's at the start of a line, also after a word such as `set` or PowerShell's `$env:`. */
const OWN_NAME = /^\s*(?:[a-zA-Z]+\s+|\$env:|-\s*|["'])?((?:TAGENT|OPEN_TERMINAL|OPENROUTER)_\w+)/;

/** The file that `--env-file` names, or else the directory's `.env`, which need not exist. */
export async function readEnvFile(directory: string, named?: string): Promise<EnvFile> {
  const isFound = named === undefined;
  const path = isFound ? join(directory, ".env") : resolve(directory, named);
  // A Python virtual environment often has the name `.env`.
  const text = !isFound || statSync(path, { throwIfNoEntry: false })?.isFile() ? readConfigText(path) : "";
  if (text === undefined) {
    throw new TagentError("invalid_settings", `--env-file: there is no file ${path}`, "Check the path.");
  }
  // Node's own `parseEnv` drops the variable that follows a line of spaces or an indented comment.
  const variables = text ? (await import("dotenv")).parse(text) : {};
  const faultyLines = text.split("\n").flatMap((line, index) => {
    const name = OWN_NAME.exec(line)?.[1];
    return name === undefined || name in variables ? [] : { number: index + 1, name };
  });
  return { path, isFound, variables, faultyLines };
}
