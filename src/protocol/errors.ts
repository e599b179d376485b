/** Every error code, with the HTTP status that carries it. Codes are stable: callers branch on them. */
const STATUS_OF_CODE = {
  invalid_argument: 400,
  invalid_settings: 400,
  spawn_failed: 400,
  unsupported_signal: 400,
  unknown_key: 400,
  line_too_long: 400,
  regex_too_slow: 400,
  file_failed: 400,
  unauthorized: 401,
  forbidden: 403,
  command_refused: 403,
  not_found: 404,
  session_not_found: 404,
  box_not_found: 404,
  name_in_use: 409,
  port_in_use: 409,
  session_exited: 409,
  session_lost: 409,
  busy: 409,
  controlled: 409,
  unfinished_input: 409,
  echo_on: 409,
  unexpected_prompt: 409,
  not_run: 409,
  input_uncertain: 409,
  not_a_shell: 409,
  shell_ended: 409,
  no_mouse: 409,
  already_exists: 409,
  conflict: 409,
  output_lost: 410,
  too_large: 413,
  unsupported_file: 415,
  limit_reached: 429,
  model_rate_limited: 429,
  cancelled: 499,
  internal: 500,
  storage_failed: 507,
  image_unavailable: 502,
  container_failed: 502,
  model_failed: 502,
  host_key_refused: 502,
  login_refused: 502,
  host_unreachable: 502,
  engine_unavailable: 503,
  server_unavailable: 503,
  model_not_configured: 503,
  not_installed: 503,
  not_answering: 504,
} as const;

export type ErrorCode = keyof typeof STATUS_OF_CODE;

/** How a step stood when its output could not be given whole. The fields are those of a step's reply. */
export interface StepStatus {
  state: "done" | "input" | "running" | "exited";
  command_id: number | null;
  exit_code: number | null;
}

export interface ErrorReply extends Partial<StepStatus> {
  ok: false;
  code: ErrorCode;
  error: string;
  hint: string;
}

/** A failure with a stable code, its cause (`message`) and the remedy (`hint`). */
export class TagentError extends Error {
  override readonly name = "TagentError";
  readonly code: ErrorCode;
  readonly hint: string;
  /** Set if a step was carried out, and only its output is at fault. */
  readonly step: StepStatus | undefined;

  constructor(code: ErrorCode, message: string, hint: string, options?: ErrorOptions & { step?: StepStatus }) {
    super(message, options);
    this.code = code;
    this.hint = hint;
    this.step = options?.step;
  }

  static fromJSON({ code, error, hint, state, command_id = null, exit_code = null }: ErrorReply): TagentError {
    return new TagentError(code, error, hint, { step: state && { state, command_id, exit_code } });
  }

  get status(): number {
    return STATUS_OF_CODE[this.code] ?? 500;
  }

  toJSON(): ErrorReply {
    return { ok: false, code: this.code, error: this.message, hint: this.hint, ...this.step };
  }
}

/** The hint for a caller inside an agent's sandbox. */
export const SANDBOX_REMEDY =
  "Run tagent outside the sandbox, or give the agent its MCP tools (`tagent mcp`), which run outside it.";

export function nameInUse(name: string): TagentError {
  return new TagentError("name_in_use", `The name ${name} is in use`, "Stop that session, or choose another name.");
}

export function serverStopping(): TagentError {
  return new TagentError("server_unavailable", "The server is stopping", "Try again.");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `ENOENT`-style code of a system error. */
export function errnoOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function toTagentError(error: unknown): TagentError {
  if (error instanceof TagentError) return error;
  if (error instanceof Error && error.name === "AbortError") {
    return new TagentError("cancelled", "The call was cancelled", "Whatever it started is still running.");
  }
  const hint = "The server's log has the details: `tagent pty server status` prints its path.";
  return new TagentError("internal", messageOf(error), hint, { cause: error });
}
