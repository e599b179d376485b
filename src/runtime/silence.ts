// A link to another machine can hang without dropping. Questions to that machine then stay open, since "no answer" must
// not be mistaken for "no such process". So a caller that cannot wait for ever gives up here instead.

import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { System } from "./system.ts";

const CHECK_MS = 100;

export const SILENT = Symbol("silent");

/**
 * Awaits `work`, which asks things of `system`. Returns `SILENT` instead if the system has stopped answering and
 * `isOutOfTime` is true. The work is not cancelled, and goes on if the link comes back.
 */
export async function unlessSilent<Result>(
  system: System,
  work: Promise<Result>,
  isOutOfTime = after(LIMITS.linkPatienceMs),
): Promise<Result | typeof SILENT> {
  if (system.silentMs === undefined) return work;
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<typeof SILENT>((resolve) => {
    timer = setInterval(
      () => (system.silentMs ?? 0) > LIMITS.linkSilenceMs && isOutOfTime() && resolve(SILENT),
      CHECK_MS,
    );
  });
  return Promise.race([work, silence]).finally(() => clearInterval(timer));
}

function after(ms: number): () => boolean {
  const deadline = performance.now() + ms;
  return () => performance.now() >= deadline;
}

/** `consequence` says what has become of the call. */
export function notAnswering(consequence: string): TagentError {
  const hint = `${consequence} Try again when the link is back, or \`stop\` the session.`;
  return new TagentError("not_answering", "The session's machine does not answer", hint);
}
