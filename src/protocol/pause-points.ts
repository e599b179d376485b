// A race is hard to test by repetition, since its window may last microseconds. So the code names the point where the
// window opens. A test in the same process pauses the code there, acts, and lets it go on. Pause points are not public.

export type PausePoint =
  | "before guarding unread input"
  | "before booting a sidecar"
  | "before opening a forward"
  | "after finding a stale file";

/** What tests want to happen at each point. Outside of tests it is empty. */
export const pauses = new Map<PausePoint, () => Promise<void> | undefined>();

/** Lets a test pause the code here. Await the result; where the code cannot, the test must act synchronously. */
export function pausePoint(name: PausePoint): Promise<void> | undefined {
  return pauses.get(name)?.();
}
