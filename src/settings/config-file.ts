import { existsSync, readFileSync, statSync } from "node:fs";
import { attempt } from "../protocol/attempt.ts";
import { errnoOf, messageOf, TagentError } from "../protocol/errors.ts";

type ConfigTable = Record<string, unknown>;

export interface ConfigFile {
  path: string;
  table: ConfigTable;
}

/** The text of a settings file, in whichever Unicode form an editor saved it. Undefined if there is no such file. */
export function readConfigText(path: string): string | undefined {
  let bytes: Buffer;
  try {
    // Check first: most calls have no file, and an exception costs more than the rest of such a call.
    if (!statSync(path, { throwIfNoEntry: false })) return undefined;
    bytes = readFileSync(path);
  } catch (error) {
    if (errnoOf(error) === "ENOENT" || errnoOf(error) === "ENOTDIR") return undefined;
    throw new TagentError("invalid_settings", `Cannot read ${path}: ${messageOf(error)}`, "Check its permissions.");
  }
  const [first, second] = bytes;
  const encoding = first === 0xff || second === 0 ? "utf-16le" : first === 0xfe || first === 0 ? "utf-16be" : "utf-8";
  // A guess at an older encoding could turn a key or a path into another one, so only Unicode is taken.
  const decoder = new TextDecoder(encoding, { fatal: true });
  let text = "";
  try {
    // Line by line, so that the error can name the line.
    for (const line of bytes.toString("latin1").split(/(?<=[\r\n])/)) {
      text += decoder.decode(Buffer.from(line, "latin1"), { stream: true });
    }
    return (text + decoder.decode()).replace(/\r\n?/g, "\n");
  } catch {
    const message = `${path}, line ${text.split(/\r\n?|\n/).length}: the text is not UTF-8`;
    throw new TagentError("invalid_settings", message, "Save the file as UTF-8.");
  }
}

/** The lines that set one of `keys`, from a file that may be faulty anywhere else. */
function linesOf(path: string, keys: readonly string[]): string | undefined {
  if (!existsSync(path)) return undefined;
  const lines = (attempt(() => readConfigText(path)) ?? readFileSync(path, "utf8")).split(/\r?\n/);
  return lines.filter((line) => keys.includes(/^\s*["']?(\w+)/.exec(line)?.[1] ?? "")).join("\n");
}

export async function readToml(path: string, keys?: readonly string[]): Promise<ConfigTable | undefined> {
  const text = keys ? linesOf(path, keys) : readConfigText(path);
  if (text === undefined) return undefined;
  const { parse, TomlError } = await import("smol-toml");
  try {
    return parse(text);
  } catch (error) {
    const place = error instanceof TomlError ? `${path}, line ${error.line}` : path;
    const hint = `Settings are written as key = "value", with straight quotes, and a Windows path in 'single' ones.`;
    throw new TagentError("invalid_settings", `${place}: ${messageOf(error).split("\n")[0]}`, hint);
  }
}
