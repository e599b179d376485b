import { TagentError } from "../protocol/errors.ts";
import type { Reporter } from "../protocol/reporter.ts";
import type { Settings } from "../settings/settings.ts";
import { DEFAULT_BLOCKED, type Objection, type PolicyRules } from "./rules.ts";

interface PolicyRequest {
  /** Who asks, for the log: an operation, a tool or a route. */
  source: string;
  signal?: AbortSignal;
  /** Whether the text may be a password. A refusal then does not quote it. */
  secret?: boolean;
  /** An API's own rules. They hold even while the policy is off. */
  rules?: PolicyRules;
}

export class CommandRefused extends TagentError {
  readonly objection: Objection;

  constructor(objection: Objection) {
    const hint = "Nothing was run. Change the command, or ask the operator about the server's `policy` settings.";
    super("command_refused", `Refused by the command policy (${objection.rule}): ${objection.reason}`, hint);
    this.objection = objection;
  }
}

/** The server's command policy. Every refusal is logged here, with its rule. */
export class Policy {
  /** Undefined while the policy is off. */
  readonly #rules: PolicyRules | undefined;
  readonly #log: Reporter;

  constructor({ enabled, allow, block }: Settings["policy"], log: Reporter) {
    this.#rules = enabled ? { allowed: allow, blocked: [...DEFAULT_BLOCKED, ...block] } : undefined;
    this.#log = log;
  }

  /** Throws `command_refused` if a rule applies to any of the forms that a command may take. */
  async enforce(forms: readonly string[], { source, signal, secret, rules: own }: PolicyRequest): Promise<void> {
    for (const command of new Set(forms)) {
      for (const rules of [own, this.#rules]) {
        if (!rules) continue;
        const { checkCommand } = await import("./policy.ts");
        const ruling = await checkCommand(command, rules, signal);
        if (ruling.safe) continue;
        const reason = secret ? "The secret text would have run as a command." : ruling.reason;
        this.#log.warn({ source, rule: ruling.rule, reason }, "command refused");
        throw new CommandRefused({ ...ruling, reason });
      }
    }
  }
}
