import { vi } from "vitest";

/** Repeats `check` until it passes. The timeout only tells a hang from a busy machine. */
export function eventually<Result>(check: () => Result | Promise<Result>) {
  return vi.waitFor(check, { timeout: 60_000, interval: 25 });
}
