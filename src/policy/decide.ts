import { checkAllowList } from "./allow-list.ts";
import { checkBlockList } from "./block-list.ts";
import { checkDangers } from "./dangers.ts";
import { readScript } from "./read-script.ts";
import { type PolicyRules, type Ruling, refuse, tooComplex } from "./rules.ts";

/** The whole decision, synchronous and with no limit on its time. */
export function decide(command: string, rules: PolicyRules): Ruling {
  if (command.trim() === "") return refuse("blank", "The command is blank.");
  try {
    const script = readScript(command);
    const refusal =
      checkBlockList(script, rules.blocked) ?? checkAllowList(command, rules.allowed) ?? checkDangers(script.calls);
    return refusal ?? { safe: true };
  } catch (error) {
    // Thrown at the nesting limit, and at the engine's own limits on its stack and strings.
    if (error instanceof RangeError) return tooComplex("it nests too deeply or expands too far");
    throw error;
  }
}
