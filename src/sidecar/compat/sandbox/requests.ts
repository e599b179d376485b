import { LIMITS, MIB } from "../../../protocol/limits.ts";

const PATH_LENGTH = 500;
/** A larger `MaxTimeout` raises it. */
const TIMEOUT_SECONDS = 300;

/** The faults of a request, by field, as ASP.NET reports them. */
export class ValidationError extends Error {
  readonly errors: Record<string, string[]>;

  constructor(errors: Record<string, string[]>) {
    super(Object.values(errors).flat().join(" "));
    this.errors = errors;
  }
}

export interface ExecuteRequest {
  command: string;
  workingDirectory: string | undefined;
  /** In seconds. */
  timeout: number | undefined;
}

export function executeRequest(body: unknown, maxTimeout: number): ExecuteRequest {
  const fields = new Fields(body);
  return fields.checked({
    command: fields.command(),
    workingDirectory: fields.path("WorkingDirectory", "Working directory path"),
    timeout: fields.timeout(Math.max(TIMEOUT_SECONDS, maxTimeout)),
  });
}

export function commandRequest(body: unknown): string {
  const fields = new Fields(body);
  return fields.checked(fields.command());
}

export function pathRequest(body: unknown): string {
  const fields = new Fields(body);
  return fields.checked(fields.required("Path", fields.path("Path", "Path")));
}

/** Reads a body whose keys may be in any case, and gathers its faults. A null is as good as no value. */
class Fields {
  readonly #values: Map<string, unknown>;
  readonly #errors: Record<string, string[]> = {};

  constructor(body: unknown) {
    const entries = typeof body === "object" && body !== null ? Object.entries(body) : [];
    this.#values = new Map(entries.map(([key, value]) => [key.toLowerCase(), value ?? undefined]));
  }

  checked<Value>(value: Value): Value {
    if (Object.keys(this.#errors).length > 0) throw new ValidationError(this.#errors);
    return value;
  }

  command(): string {
    const command = this.required("Command", this.#text("Command"));
    if (Buffer.byteLength(command) > LIMITS.textBytes) {
      this.#fault("Command", `Command length cannot exceed ${LIMITS.textBytes / MIB} MiB`);
    }
    return command;
  }

  path(field: string, label: string): string | undefined {
    const path = this.#text(field);
    if (path && path.length > PATH_LENGTH) this.#fault(field, `${label} cannot exceed ${PATH_LENGTH} characters`);
    return path;
  }

  timeout(most: number): number | undefined {
    const value = this.#values.get("timeout");
    if (value === undefined) return undefined;
    const seconds = typeof value === "number" || typeof value === "string" ? Number(value) : Number.NaN;
    if (!Number.isInteger(seconds) || seconds < 1 || seconds > most) {
      this.#fault("Timeout", `Timeout must be between 1 and ${most} seconds`);
    }
    return seconds;
  }

  required(field: string, value: string | undefined): string {
    if (value === undefined) this.#fault(field, `The ${field} field is required.`);
    return value ?? "";
  }

  /** Undefined if blank. */
  #text(field: string): string | undefined {
    const value = this.#values.get(field.toLowerCase());
    if (value !== undefined && typeof value !== "string") this.#fault(field, `The ${field} field must be a string.`);
    if (typeof value !== "string" || value.trim() === "") return undefined;
    if (value.includes("\0")) this.#fault(field, `The ${field} field cannot hold a NUL character.`);
    return value;
  }

  #fault(field: string, message: string): void {
    this.#errors[field] ??= [message];
  }
}
