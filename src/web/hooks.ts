import { useEffect, useState } from "preact/hooks";
import { TagentError } from "../protocol/errors.ts";

const RETRY_MS = 1000;

export interface Loaded<Value> {
  /** The last value that was loaded. It stays while the next one loads, and if that load fails. */
  value?: Value;
  error?: unknown;
  /** Loads the value again now. */
  reload(): void;
}

/** Loads a value whenever `inputs` change, and `everyMs` after each load. Keeps trying while the server is away. */
export function useLoaded<Value>(
  load: (signal: AbortSignal) => Promise<Value>,
  inputs: readonly unknown[],
  everyMs?: number,
): Loaded<Value> {
  const [state, setState] = useState<Omit<Loaded<Value>, "reload">>({});
  const [reloads, setReloads] = useState(0);
  useEffect(() => {
    const outdated = new AbortController();
    let timer: number | undefined;
    const refresh = async (): Promise<void> => {
      const result = await load(outdated.signal).then(
        (value) => ({ value, error: undefined }),
        (error: unknown) => ({ error }),
      );
      if (outdated.signal.aborted) return;
      setState((before) => ({ ...before, ...result }));
      const isAway = result.error instanceof TagentError && result.error.code === "server_unavailable";
      const pauseMs = isAway ? Math.min(everyMs ?? RETRY_MS, RETRY_MS) : everyMs;
      if (pauseMs !== undefined) timer = window.setTimeout(refresh, pauseMs);
    };
    void refresh();
    return () => {
      outdated.abort();
      clearTimeout(timer);
    };
  }, [...inputs, everyMs, reloads]);
  return { ...state, reload: () => setReloads((count) => count + 1) };
}

export interface ActionState {
  run(work: () => Promise<unknown>): void;
  isBusy: boolean;
  error: unknown;
}

/** Runs a button's action, and tracks whether it is busy or has failed. */
export function useAction(): ActionState {
  const [state, setState] = useState<Omit<ActionState, "run">>({ isBusy: false, error: undefined });
  const run = (work: () => Promise<unknown>): void => {
    setState({ isBusy: true, error: undefined });
    work().then(
      () => setState({ isBusy: false, error: undefined }),
      (error: unknown) => setState({ isBusy: false, error }),
    );
  };
  return { ...state, run };
}
