import { readAnswer } from "./answers/read-answer.ts";
import { type Outcome, Wait } from "./settle.ts";
import { withdrawCommand } from "./start-command.ts";
import type { Step } from "./step.ts";

/** Waits for the moment that the step reports. A wait only looks, so any typing or resizing on the way is done here. */
export async function reachOutcome(step: Step): Promise<Outcome> {
  const wait = new Wait(step);
  for (;;) {
    const found = await wait.settle();
    if (found === "not_started") await withdrawCommand(step);
    else if (found === "answer_due") await readAnswer(step);
    else return found;
  }
}
