import type { OperationName } from "./operations.ts";

/** The operations that return a step's output. Named here, so that a caller need not load the table of operations. */
const STEP = /^pty\/(run|enter|send|press|click|wait|wait-many)$/;

/** Gives a step the budget `maxBytes`, unless it names one. A step with no budget gets all of its output. */
export function withBudget<Fields extends object>(name: OperationName, input: Fields, maxBytes?: number): Fields {
  if (maxBytes === undefined || !STEP.test(name)) return input;
  return { ...input, max_bytes: (input as { max_bytes?: number }).max_bytes ?? maxBytes };
}
