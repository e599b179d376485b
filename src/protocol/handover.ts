/** The version of all that a sidecar leaves to its heir, which may be a newer tagent. */
export const HANDOVER_VERSION = 1;

/** Names a call, so that the next sidecar can tell how far the last one got with it. */
export interface Attempt {
  id: string;
  /** The caller has sent it before, and lost that server. */
  isRepeat: boolean;
}

/** Holds an attempt's id, and after that the word `repeat` if it is one. */
export const ATTEMPT_HEADER = "tagent-call";

export function formatAttempt({ id, isRepeat }: Attempt): string {
  return isRepeat ? `${id} repeat` : id;
}

export function parseAttempt(header: unknown): Attempt | undefined {
  const [, id, repeat] = /^([\w.-]{1,100})( repeat)?$/.exec(typeof header === "string" ? header : "") ?? [];
  return id === undefined ? undefined : { id, isRepeat: repeat !== undefined };
}

/** A command line may make several calls. It makes the same ones when it is repeated, so they are named by number. */
export function numberedAttempts(whole: Attempt | undefined): () => Attempt | undefined {
  let count = 0;
  return () => whole && { ...whole, id: `${whole.id}.${count++}` };
}
