export interface PolicyRules {
  /** If there are any, only these commands may run. */
  readonly allowed: readonly string[];
  readonly blocked: readonly string[];
}

export type RuleName =
  | "blank"
  | "block-list"
  | "allow-list"
  | "sweeping-removal"
  | "removal-loop"
  | "device-write"
  | "random-read"
  | "fork-bomb"
  | "endless-loop"
  | "too-complex";

export interface Objection {
  safe: false;
  rule: RuleName;
  reason: string;
}

export type Ruling = { safe: true } | Objection;

export const DEFAULT_BLOCKED: readonly string[] = Object.freeze([
  "rm -rf /",
  "rm -rf /*",
  "mkfs",
  "dd if=/dev/zero",
  ":(){ :|:& };:",
  "shutdown",
  "reboot",
]);

const QUOTED_LENGTH = 120;

export function refuse(rule: RuleName, reason: string): Objection {
  return { safe: false, rule, reason };
}

export function tooComplex(cause: string): Objection {
  return refuse("too-complex", `The command could not be checked: ${cause}. Split it into simpler commands.`);
}

/** Reasons go to logs and terminals, so the caller's text is cut short and kept on one line. */
export function quote(text: string): string {
  return JSON.stringify(text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}…` : text);
}
