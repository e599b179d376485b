import { z } from "zod";
import { Refusal } from "./errors.ts";

type Part = "query" | "body";

/** Stands for a body of broken JSON, which is refused only once it is known which API the request is for. */
export const NOT_JSON = Symbol("not JSON");

const NUMBER = /^\s*[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?\s*$/i;
const TYPE_NAMES: Record<string, string> = {
  number: "float",
  boolean: "bool",
  array: "list",
  object: "dict",
  record: "dict",
};

/** Reads one part of a request as leniently as FastAPI does, and refuses in its words. */
export function validateAsFastApi<Schema extends z.ZodType>(
  schema: Schema,
  given: unknown,
  part: Part,
): z.output<Schema> {
  if (given === NOT_JSON) {
    throw new Refusal(422, [{ type: "json_invalid", loc: [part], msg: "JSON decode error", input: {} }]);
  }
  const value = loosen(schema, given, part);
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  throw new Refusal(
    422,
    result.error.issues.slice(0, 100).map((issue) => describe(issue, schema, value, part)),
  );
}

function loosen(schema: z.core.$ZodType, given: unknown, part: Part): unknown {
  const value = part === "query" && Array.isArray(given) && !isList(schema) ? given.at(-1) : given;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) {
    const isNull = value === null || (part === "query" && typeof value === "string" && /^null$/i.test(value));
    return isNull || value === undefined ? undefined : loosen(schema.unwrap(), value, part);
  }
  if (schema instanceof z.ZodObject && isTable(value)) {
    return Object.fromEntries(
      Object.entries(schema.shape).map(([key, field]) => [key, loosen(field, value[key], part)]),
    );
  }
  if (schema instanceof z.ZodArray) {
    if (part === "query") return [value].flat().map(String).flatMap(splitList);
    return Array.isArray(value) ? value.map((item) => loosen(schema.element, item, part)) : value;
  }
  if (schema instanceof z.ZodNumber && typeof value === "string" && NUMBER.test(value)) return Number(value);
  if (schema instanceof z.ZodBoolean && (typeof value === "string" || typeof value === "number")) {
    if (/^(true|1|yes|on)$/i.test(String(value))) return true;
    if (/^(false|0|no|off)$/i.test(String(value))) return false;
  }
  return value;
}

/** Open WebUI sends a list as one value: `['a', 'b']` from its backend, `a,b` from the browser. */
function splitList(text: string): string[] {
  if (text === "" || text === "[]") return [];
  if (/^\[['"]/.test(text) && /['"]\]$/.test(text)) {
    return [...text.matchAll(/'([^']*)'|"([^"]*)"/g)].map(([, single, double]) => single ?? double ?? "");
  }
  // Keep the whole text as an item too, since a comma may be part of a name or of a glob's set.
  return [...new Set([text, ...text.split(",").flatMap((item) => item.trim() || [])])];
}

function describe(issue: z.core.$ZodIssue, schema: z.ZodType, whole: unknown, part: Part): object {
  const { input, path } = issue;
  const entry = (type: string, msg: string, ctx?: object): object => ({ type, loc: [part, ...path], msg, input, ctx });
  if (input === undefined) {
    const parent = path.slice(0, -1).reduce((value, key) => (value as Record<PropertyKey, unknown>)[key], whole);
    return { ...entry("missing", "Field required"), input: (part === "body" && parent) || null };
  }
  switch (issue.code) {
    case "invalid_type": {
      const field = schema instanceof z.ZodObject ? schema.shape[String(path[0])] : undefined;
      const isWhole = issue.expected === "number" && field && z.toJSONSchema(field).type === "integer";
      const name = isWhole ? "int" : (TYPE_NAMES[issue.expected] ?? issue.expected);
      const isParsed = typeof input === "string" && ["int", "float", "bool"].includes(name);
      return entry(`${name}_${isParsed ? "parsing" : "type"}`, `Input should be a valid ${name}`);
    }
    case "too_small": {
      const ge = issue.minimum;
      return entry("greater_than_equal", `Input should be greater than or equal to ${ge}`, { ge });
    }
    case "too_big":
      return entry("less_than_equal", `Input should be less than or equal to ${issue.maximum}`, { le: issue.maximum });
    case "invalid_value": {
      const pattern = `^(${issue.values.join("|")})$`;
      return entry("string_pattern_mismatch", `String should match pattern '${pattern}'`, { pattern });
    }
    default:
      return entry("value_error", issue.message);
  }
}

function isList(schema: z.core.$ZodType): boolean {
  return (schema instanceof z.ZodOptional ? schema.unwrap() : schema) instanceof z.ZodArray;
}

function isTable(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
