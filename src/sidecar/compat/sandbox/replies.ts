import { once } from "node:events";
import type { FastifyReply } from "fastify";
import type { Channel } from "../../../jobs/capture.ts";
import { LIMITS, MIB } from "../../../protocol/limits.ts";
import type { SandboxOutcome } from "./sandbox.ts";

const BLOCKED = "Command blocked for security reasons";
const CANCELLED = "Command execution was cancelled";
const TRUNCATED = `[Output was cut at ${LIMITS.sandboxOutputBytes / MIB} MiB. /execute/stream gives all of it.]`;

/** The body of `/execute`. */
export function executeReply(outcome: SandboxOutcome, executionTimeMs: number): object {
  const reply = (exitCode: number, standardOutput: string, standardError: string): object => ({
    exitCode,
    standardOutput,
    standardError,
    executionTimeMs,
    isSuccess: exitCode === 0,
    combinedOutput: `${standardOutput}\n${standardError}`.trim(),
  });
  switch (outcome.kind) {
    case "ended": {
      const { exitCode, stdout, stderr, truncated } = outcome.result;
      return reply(exitCode ?? -1, tidy(stdout), tidy(truncated ? `${stderr.trimEnd()}\n${TRUNCATED}` : stderr));
    }
    case "refused":
      return { ...reply(-1, "", BLOCKED), rule: outcome.rule, reason: outcome.reason };
    case "timeout":
      return reply(-1, "", `Command timed out after ${outcome.seconds} seconds`);
    case "cancellation":
      return reply(-1, "", CANCELLED);
    case "failed":
      return reply(-1, "", `Execution failed: ${outcome.reason}`);
  }
}

function tidy(output: string): string {
  return output.replace(/\r\n?/g, "\n").trim();
}

/** The body of `/execute/stream`: each line of output as it happens, behind its channel's name. */
export class LineStream {
  readonly #reply: FastifyReply;
  readonly #channels = { stdout: new Lines("[STDOUT] "), stderr: new Lines("[STDERR] ") };

  constructor(reply: FastifyReply) {
    this.#reply = reply;
  }

  open(): void {
    const { raw } = this.#reply.hijack();
    if (raw.headersSent) return;
    raw.writeHead(200, {
      "content-type": "text/plain; charset=utf-8",
      "cache-control": "no-cache",
      "x-content-type-options": "nosniff",
      "x-accel-buffering": "no",
    });
    raw.flushHeaders();
  }

  /** A slow reader holds the command up, so that nothing piles up here. */
  async write(channel: Channel, text: string, signal: AbortSignal): Promise<void> {
    const { raw } = this.#reply;
    if (!raw.write(this.#channels[channel].push(text))) await once(raw, "drain", { signal }).catch(() => {});
  }

  end(outcome: SandboxOutcome): void {
    this.open();
    this.#reply.raw.end(this.#channels.stdout.flush() + this.#channels.stderr.flush() + lastLine(outcome));
  }
}

function lastLine(outcome: SandboxOutcome): string {
  if (outcome.kind === "failed") return `Error: ${outcome.reason.replace(/[\r\n]+/g, " ")}\n`;
  const lines = { refused: `Error: ${BLOCKED}`, timeout: "Error: Command timed out", cancellation: CANCELLED };
  return outcome.kind === "ended" ? "" : `${lines[outcome.kind]}\n`;
}

/** Cuts text into lines at LF, CR or CRLF, wherever its chunks end. */
class Lines {
  readonly #prefix: string;
  #rest = "";
  #afterReturn = false;

  constructor(prefix: string) {
    this.#prefix = prefix;
  }

  push(text: string): string {
    const lines = (this.#afterReturn ? text.replace(/^\n/, "") : text).split(/\r\n?|\n/);
    this.#afterReturn = text.endsWith("\r");
    lines[0] = this.#rest + lines[0];
    this.#rest = lines.pop() ?? "";
    const whole = lines.map((line) => `${this.#prefix}${line}\n`).join("");
    return this.#rest.length > LIMITS.lineLength ? whole + this.flush() : whole;
  }

  flush(): string {
    const rest = this.#rest;
    this.#rest = "";
    return rest && `${this.#prefix}${rest}\n`;
  }
}
