// What containers and pods have in common, so that a session is the same in either.

import { MIB } from "../protocol/limits.ts";
import type { PlaceRequest } from "./provider.ts";

/** Holds the identity of the state directory that owns the place. A user's copy of the place has this label too. */
export const OWNER_LABEL = "tagent.owner";
export const RUN_LABEL = "tagent.run";
export const SESSION_LABEL = "tagent.session";

export const DEFAULT_MEMORY = 2048 * MIB;
/** What apt, apk, pip and npm need to unpack files with their owners and to drop to their own users. */
export const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"];

/** What the engine, tagent and a shell add by themselves. */
const INCIDENTAL = [
  /^(\/usr)?\/s?bin\/docker-init$/,
  /^\/run\/(podman-init|\.containerenv)$/,
  /^\/tmp\/\.tagent-/,
  /^(\/root|\/home\/[^/]+)?\/\.(zcompdump[^/]*|(ash|bash|zsh)_history)$/,
  /^(\/root|\/home\/[^/]+)\/\.(oh-my-zsh\/cache|cache\/oh-my-zsh)\/(completions|grep-alias|\.zsh-update)$/,
];

/** Whether a new file of this path is none of the user's work. */
export function isIncidental(path: string): boolean {
  return INCIDENTAL.some((pattern) => pattern.test(path));
}

export function sessionLabel({ pool, key }: Pick<PlaceRequest, "pool" | "key">): string {
  return pool ? `${pool}:${key}` : key;
}
