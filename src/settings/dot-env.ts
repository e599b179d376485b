import { statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { readConfigText } from "./config-file.ts";

/** The variables of a directory's `.env`, if it has one. */
export function readDotEnv(directory: string): NodeJS.ProcessEnv {
  const path = join(directory, ".env");
  // A Python virtual environment often has that name.
  const text = statSync(path, { throwIfNoEntry: false })?.isFile() ? readConfigText(path) : undefined;
  return parseEnv(text ?? "");
}
