import { LONGEST_TIMER_MS } from "../pty/bell.ts";

/**
 * Calls `onIdle` once `idleMs` reaches the shortest of `limitsMs`, where a limit of 0 means never. It sleeps until the
 * limit could first be reached, and then looks again. The returned function ends the watch.
 */
export function whenIdle(idleMs: () => number, limitsMs: readonly number[], onIdle: () => void): () => void {
  const limitMs = Math.min(...limitsMs.filter((ms) => ms > 0));
  let timer: NodeJS.Timeout | undefined;
  const sleep = (): void => {
    const look = (): void => (idleMs() < limitMs ? sleep() : onIdle());
    timer = setTimeout(look, Math.min(limitMs - idleMs(), LONGEST_TIMER_MS)).unref();
  };
  if (Number.isFinite(limitMs)) sleep();
  return () => clearTimeout(timer);
}
