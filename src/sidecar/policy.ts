import type { Logger } from "pino";
import type { PolicyRules, Verdict } from "../policy/policy.ts";
import { DEFAULT_BLOCKED } from "../policy/rules.ts";
import { TagentError } from "../protocol/errors.ts";
import type { Settings } from "../settings/settings.ts";

export interface PolicyRequest {
  /** Who asks, for the log: an operation, a tool or a route. */
  source: string;
  signal?: AbortSignal;
  /** The text may be a password, so that a refusal must not quote it. */
  secret?: boolean;
}

/** The server's command policy. Every refusal is logged here, with its rule. */
export class Policy {
  /** Undefined while the policy is off. */
  readonly #rules: PolicyRules | undefined;
  readonly #log: Logger;

  constructor({ enabled, allow, block }: Settings["policy"], log: Logger) {
    this.#rules = enabled ? { allowed: allow, blocked: [...DEFAULT_BLOCKED, ...block] } : undefined;
    this.#log = log;
  }

  /** Throws `command_refused` if the policy is on and one of its rules applies. */
  async enforce(command: string, request: PolicyRequest): Promise<void> {
    const verdict = await this.judge(command, request);
    if (verdict.safe) return;
    const message = `Refused by the command policy (${verdict.rule}): ${verdict.reason}`;
    const hint = "Nothing was run. Change the command, or ask the operator about the server's `policy` settings.";
    throw new TagentError("command_refused", message, hint);
  }

  /** An API with rules of its own passes them as `extra`. They hold even while the policy is off. */
  async judge(command: string, { source, signal, secret }: PolicyRequest, extra?: PolicyRules): Promise<Verdict> {
    for (const rules of [extra, this.#rules]) {
      if (!rules) continue;
      const { checkCommand } = await import("../policy/policy.ts");
      const verdict = await checkCommand(command, rules, signal);
      if (verdict.safe) continue;
      const reason = secret ? "The secret text would have run as a command." : verdict.reason;
      this.#log.warn({ source, rule: verdict.rule, reason }, "command refused");
      return { ...verdict, reason };
    }
    return { safe: true };
  }
}
