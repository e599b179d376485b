import { statSync } from "node:fs";
import { join } from "node:path";
import { readConfigText } from "./config-file.ts";

/** The variables of a directory's `.env`, if it has one. */
export async function readDotEnv(directory: string): Promise<NodeJS.ProcessEnv> {
  const path = join(directory, ".env");
  // A Python virtual environment often has that name.
  const text = statSync(path, { throwIfNoEntry: false })?.isFile() ? readConfigText(path) : undefined;
  // Node's own `parseEnv` drops the variable that follows a line of spaces or an indented comment.
  return text ? (await import("dotenv")).parse(text) : {};
}
