import { checkCommand, DEFAULT_BLOCKED } from "../../src/policy/policy.ts";

// These commands are only ever judged. Nothing here may run them.
export const DEFAULTS = { allowed: [], blocked: DEFAULT_BLOCKED };

export async function ruleFor(command, rules = {}) {
  const verdict = await checkCommand(command, { ...DEFAULTS, ...rules });
  return verdict.safe ? "safe" : verdict.rule;
}
