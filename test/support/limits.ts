import { onTestFinished, vi } from "vitest";
import { LIMITS } from "../../src/protocol/limits.ts";

/** For the current test and this process only. It spares the minutes or gigabytes that the real values would cost. */
export function lower(limits: Partial<Record<keyof typeof LIMITS, number>>) {
  const real = { ...LIMITS };
  Object.assign(LIMITS, limits);
  onTestFinished(() => void Object.assign(LIMITS, real));
}

/** Fakes these parts of the clock for the current test. */
export function fake(...toFake: ("Date" | "setTimeout" | "clearTimeout" | "setInterval" | "performance")[]) {
  vi.useFakeTimers({ toFake });
  onTestFinished(() => void vi.useRealTimers());
}

export async function replyOf(request: Promise<Response>) {
  const response = await request;
  return { status: response.status, ...(await response.json()) };
}
