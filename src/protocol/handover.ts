/**
 * The version of all that a sidecar leaves to the next one, which may be a newer tagent. Raise it with any change to
 * `SessionState`, `HandoverRecord` or a handover's `facts` that would make one build misread another's. No code reads
 * another version: a sidecar of another version goes on running with its sessions.
 */
export const HANDOVER_VERSION = 2;

/** Identifies a call, so that the next sidecar can tell how far the previous sidecar got with it. */
export interface Attempt {
  id: string;
  /** Whether the caller has sent this call before, to a server that it then lost. */
  isRepeat: boolean;
}

/** The header with an attempt's id, followed by the word `repeat` for a repeated call. */
export const ATTEMPT_HEADER = "tagent-call";

export function formatAttempt({ id, isRepeat }: Attempt): string {
  return isRepeat ? `${id} repeat` : id;
}

export function parseAttempt(header: unknown): Attempt | undefined {
  const [, id, repeat] = /^([\w.-]{1,100})( repeat)?$/.exec(typeof header === "string" ? header : "") ?? [];
  return id === undefined ? undefined : { id, isRepeat: repeat !== undefined };
}

/** Numbers the calls of one command line. A repeat makes the same calls in the same order, so they get the same ids. */
export function numberedAttempts(whole: Attempt | undefined): () => Attempt | undefined {
  let count = 0;
  return () => whole && { ...whole, id: `${whole.id}.${count++}` };
}
