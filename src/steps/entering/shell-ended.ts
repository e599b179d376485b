import { TagentError } from "../../protocol/errors.ts";
import type { EnteredShell } from "../../protocol/replies.ts";
import { quote, whereIs } from "../../protocol/step-text.ts";
import type { StepSession } from "../step-session.ts";

/**
 * Throws if an entered shell has ended without the caller's knowledge, since what was meant for it must not go to the
 * shell outside. `meantFor` is the shell that was current when the call began: another caller may have been told since.
 */
export function refuseAfterShellEnd({ briefing, commands: { stack } }: StepSession, meantFor?: EnteredShell): void {
  const ended = [briefing.swapShell(stack.entered), meantFor].find((shell) => stack.hasLost(shell));
  if (!ended) return;
  const next = stack.entered ? `the shell of ${whereIs(stack.entered)}` : "the session's own shell";
  throw new TagentError(
    "shell_ended",
    `The shell that ${quote(ended.via)} opened has ended`,
    `Nothing was typed. The next call goes to ${next}. \`screen\` may show why.`,
  );
}
