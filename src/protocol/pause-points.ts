// A race is hard to test by repetition, since its window may last microseconds. So the code names the point where the
// window opens, and a test that runs in the same process holds it there, acts, and lets it go on. This is not public.

export type PausePoint =
  | "before guarding unread input"
  | "before booting a sidecar"
  | "before opening a forward"
  | "after finding a stale file";

/** What tests want to happen at each point. Outside of tests it is empty. */
export const pauses = new Map<PausePoint, () => Promise<void> | undefined>();

/** Await the result. Code that cannot await discards it, and a test must then act synchronously. */
export function pausePoint(name: PausePoint): Promise<void> | undefined {
  return pauses.get(name)?.();
}
