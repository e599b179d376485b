import type { Node } from "jsonc-parser";
import { TagentError } from "../protocol/errors.ts";
import { readConfigText } from "./config-file.ts";

/** One value of a .NET configuration section. */
export interface DotnetValue {
  /** The keys below the section, as written. An array's are its indices. */
  keys: string[];
  /** Undefined for an empty array or object. */
  raw: string | undefined;
  /** Where the value was set, for messages. */
  name: string;
}

const JSON_HINT =
  'Use JSON with straight "double quotes" and \\\\ for a backslash. Comments and trailing commas are fine.';

/** The values of `section` in a file such as appsettings.json. Undefined if there is no such file. */
export async function sectionOfFile(path: string, section: string): Promise<DotnetValue[] | undefined> {
  const text = readConfigText(path);
  if (text === undefined) return undefined;
  const { parseTree, printParseErrorCode } = await import("jsonc-parser");
  const place = (offset: number): string => `${path}, line ${text.slice(0, offset).split("\n").length}`;
  const errors: { error: number; offset: number; length: number }[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [fault] = errors;
  if (fault) {
    const cause = printParseErrorCode(fault.error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase();
    const column = fault.offset - text.slice(0, fault.offset).lastIndexOf("\n");
    throw new TagentError("invalid_settings", `${place(fault.offset)}: ${cause} at column ${column}`, JSON_HINT);
  }
  if (root && root.type !== "object") {
    throw new TagentError("invalid_settings", `${place(root.offset)}: the settings must be one { object }`, JSON_HINT);
  }
  const entries = new Map<string, DotnetValue>();
  for (const { keys, node } of root ? leaves(root, []) : []) {
    if (keys[0]?.toLowerCase() !== section.toLowerCase() || node.type === "null") continue;
    const name = `${place(node.offset)}: ${keys.join(":")}`;
    const id = keys.join(":").toLowerCase();
    if (entries.has(id)) throw new TagentError("invalid_settings", `${name} is set twice`, "Remove one of them.");
    entries.set(id, { keys: keys.slice(1), raw: node.children ? undefined : String(node.value), name });
  }
  return [...entries.values()];
}

/** The values of variables such as `Section__Key__0`. */
export function sectionOfEnvironment(env: NodeJS.ProcessEnv, section: string): DotnetValue[] {
  return Object.entries(env).flatMap(([name, raw]) => {
    const [first, ...keys] = name.split(/__|:/);
    return first?.toLowerCase() === section.toLowerCase() && keys.length > 0 ? [{ keys, raw, name }] : [];
  });
}

function* leaves(node: Node, keys: string[]): Generator<{ keys: string[]; node: Node }> {
  if (!node.children?.length) yield { keys, node };
  for (const [index, child] of (node.children ?? []).entries()) {
    const [key, value] = child.type === "property" ? (child.children ?? []) : [undefined, child];
    if (value) yield* leaves(value, [...keys, ...String(key?.value ?? index).split(":")]);
  }
}
