import { createContext, Script } from "node:vm";
import { errnoOf } from "../protocol/errors.ts";
import { KIB, LIMITS, MIB } from "../protocol/limits.ts";
import { decide } from "./decide.ts";
import { decideOffThread } from "./off-thread.ts";
import { type PolicyRules, type Ruling, tooComplex } from "./rules.ts";

export { DEFAULT_BLOCKED, type PolicyRules, type Ruling } from "./rules.ts";

/** Commands up to this length are checked on this thread. Most take a millisecond, far less than starting another. */
const INLINE_LENGTH = 16 * KIB;
/** Even a short text can be made slow to parse. After this long, the check starts again on another thread. */
const INLINE_MS = 50;

// `vm` serves only as a way to interrupt synchronous work. The command is never evaluated.
const interruptible = new Script("work()");
const slot = createContext({ work: undefined });

/**
 * Decides whether a bash command may run, and runs nothing. Every text gets a ruling: the promise is rejected only
 * when `signal` aborts, when too many long commands are waiting, or when a thread cannot be started.
 */
export async function checkCommand(command: string, rules: PolicyRules, signal?: AbortSignal): Promise<Ruling> {
  if (Buffer.byteLength(command) > LIMITS.textBytes) return tooComplex(`it is over ${LIMITS.textBytes / MIB} MiB`);
  const ruling = command.length <= INLINE_LENGTH ? decideInline(command, rules) : undefined;
  return ruling ?? decideOffThread({ command, rules: { allowed: rules.allowed, blocked: rules.blocked } }, signal);
}

function decideInline(command: string, rules: PolicyRules): Ruling | undefined {
  slot.work = (): Ruling => decide(command, rules);
  try {
    return interruptible.runInContext(slot, { timeout: INLINE_MS });
  } catch (error) {
    if (errnoOf(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    slot.work = undefined;
  }
}
