import { onTestFinished } from "vitest";
import { type PausePoint, pauses } from "../../src/protocol/pause-points.ts";

/** Runs `act` the next time that code in this process passes the point. That code goes on when `act` has ended. */
export function atPoint(name: PausePoint, act: () => Promise<void> | undefined) {
  pauses.set(name, () => {
    pauses.delete(name);
    return act();
  });
  onTestFinished(() => void pauses.delete(name));
}

/** Holds the next code in this process that passes the point, until `release` or the end of the test. */
export function holdAt(name: PausePoint) {
  let release: () => void;
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const reached = new Promise<void>((resolve) =>
    atPoint(name, () => {
      resolve();
      return released;
    }),
  );
  onTestFinished(() => release());
  return { reached, release };
}
