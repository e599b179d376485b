// For actions whose failure is an answer, not an error: a file that is gone, or text that is not JSON.

/** What `action` returns, or undefined if it throws. */
export function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Waits for `work`, and says whether it succeeded. */
export function succeeds(work: Promise<unknown>): Promise<boolean> {
  return work.then(
    () => true,
    () => false,
  );
}

/** The object or array that `text` holds as JSON, if it holds one. Its fields are not checked. */
export function parseObject<Content extends object>(text: string | undefined): Content | undefined {
  const value: unknown = text === undefined ? undefined : attempt(() => JSON.parse(text));
  return typeof value === "object" && value !== null ? (value as Content) : undefined;
}
