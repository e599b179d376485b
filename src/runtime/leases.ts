import type { Runtime } from "./runtime.ts";

const holders = new WeakMap<Runtime, number>();

/** Claims a share of a runtime. Giving up the last share, with the function returned, destroys it. */
export function lease(runtime: Runtime): () => Promise<void> {
  holders.set(runtime, (holders.get(runtime) ?? 0) + 1);
  let held = true;
  return async () => {
    if (!held) return;
    held = false;
    holders.set(runtime, (holders.get(runtime) ?? 1) - 1);
    if (holders.get(runtime) === 0) await runtime.destroy();
  };
}

export function isShared(runtime: Runtime): boolean {
  return (holders.get(runtime) ?? 0) > 1;
}
