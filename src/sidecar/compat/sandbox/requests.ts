import { z } from "zod";
import { LIMITS, MIB } from "../../../protocol/limits.ts";

const PATH_LENGTH = 500;
/** The longest timeout that a request may give, unless `MaxTimeout` is larger. */
const TIMEOUT_SECONDS = 300;

/** The faults of a request, by field, as ASP.NET reports them. */
export class ValidationError extends Error {
  readonly errors: Record<string, string[]>;

  constructor(errors: Record<string, string[]>) {
    super(Object.values(errors).flat().join(" "));
    this.errors = errors;
  }
}

export interface SandboxRequest {
  command: string;
  workingDirectory: string | undefined;
  /** In seconds. */
  timeout: number | undefined;
}

const command = text("Command").refine(
  (value) => Buffer.byteLength(value) <= LIMITS.textBytes,
  `Command length cannot exceed ${LIMITS.textBytes / MIB} MiB`,
);

export function executeRequest(body: unknown, maxTimeout: number): SandboxRequest {
  const { Command, WorkingDirectory, Timeout } = read(body, {
    Command: command,
    WorkingDirectory: path("WorkingDirectory", "Working directory path").optional(),
    Timeout: seconds(Math.max(TIMEOUT_SECONDS, maxTimeout)).optional(),
  });
  return { command: Command, workingDirectory: WorkingDirectory, timeout: Timeout };
}

export function commandRequest(body: unknown): string {
  return read(body, { Command: command }).Command;
}

export function pathRequest(body: unknown): string {
  return read(body, { Path: path("Path", "Path") }).Path;
}

/** Validates a body. Keys may be in any case, and null or blank text counts as absent. Each field reports one fault. */
function read<Shape extends z.ZodRawShape>(body: unknown, shape: Shape): z.output<z.ZodObject<Shape>> {
  const entries = typeof body === "object" && body !== null ? Object.entries(body) : [];
  const fields = Object.keys(shape).map((field) => {
    const value: unknown = entries.findLast(([key]) => key.toLowerCase() === field.toLowerCase())?.[1];
    const isBlank = field !== "Timeout" && typeof value === "string" && value.trim() === "";
    return [field, value === null || isBlank ? undefined : value];
  });
  const result = z.object(shape).safeParse(Object.fromEntries(fields));
  if (result.success) return result.data;
  const errors: Record<string, string[]> = {};
  for (const { path, message } of result.error.issues) errors[String(path[0])] ??= [message];
  throw new ValidationError(errors);
}

function text(field: string): z.ZodString {
  return z
    .string({ error: ({ input }) => `The ${field} field ${input === undefined ? "is required" : "must be a string"}.` })
    .refine((value) => !value.includes("\0"), `The ${field} field cannot hold a NUL character.`);
}

function path(field: string, label: string): z.ZodString {
  return text(field).refine(({ length }) => length <= PATH_LENGTH, `${label} cannot exceed ${PATH_LENGTH} characters`);
}

function seconds(most: number): z.ZodType<number> {
  const fault = `Timeout must be between 1 and ${most} seconds`;
  return z.union([z.number(), z.string()], fault).transform(Number).pipe(z.int(fault).min(1, fault).max(most, fault));
}
