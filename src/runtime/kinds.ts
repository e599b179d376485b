// What can be said about a kind of place without loading its provider. Code outside `runtime/` asks these questions
// instead of comparing names, because `=== "docker"` would take any new kind for this host.
// The web page imports this file too, so it may import nothing that needs Node.

import { RUNTIME_KINDS, RUNTIMES, type RuntimeKind } from "../protocol/terminal.ts";

/**
 * A caller cannot choose `account` or `ssh` as a `runtime`. Each user gets an account on a server that keeps users
 * apart, and ssh is chosen by naming a destination.
 */
export type ProviderKind = RuntimeKind | "account" | "ssh";

/** What is needed to find a place again after a restart. */
export interface RuntimeRecord {
  kind: RuntimeKind | "ssh";
  /** The id of the container, or the name of the pod. Every confined place has one, and no other place does. */
  container?: string;
  image?: string;
  engine?: string;
  /** The account of this host, if it is not the server's own. */
  account?: string;
  /** The destination that `ssh` is given, if the place is another machine. */
  destination?: string;
}

/** Each confined kind has a flag of its name, such as `--docker`. */
export const CONFINED_KINDS = RUNTIME_KINDS.filter((kind) => RUNTIMES[kind].isConfined);
/** Those flags, as an error's hint lists them. */
export const CONFINED_FLAGS = CONFINED_KINDS.map((kind) => `--${kind}`).join(" or ");

/** Whether such a place has files and processes of its own, which go when it goes. No kind means this host. */
export function isConfined(kind: ProviderKind | undefined): boolean {
  return CONFINED_KINDS.some((confined) => confined === kind);
}

/** Whether one particular place is confined. Takes its record, or the description of a session in it. */
export function runsConfined({ container }: { container?: string }): boolean {
  return container !== undefined;
}

/** Whether one server can take such places over from another, as replicas do. */
export function canChangeOwner(kind: ProviderKind | undefined): boolean {
  return RUNTIME_KINDS.some((known) => known === kind && RUNTIMES[known].canChangeOwner);
}

/** Whether the place is another machine that tagent logs in to, and does not own. */
export function isLogin({ destination }: RuntimeRecord): boolean {
  return destination !== undefined;
}

/** Whether the place has this host's own files, processes and ports. */
export function isThisHost(record: RuntimeRecord): boolean {
  return !runsConfined(record) && !isLogin(record);
}

/** The kind that a request asks for. A request that names an image asks for a confined place. */
export function kindFor<Fallback extends RuntimeKind | undefined>(
  { runtime, image }: { runtime?: RuntimeKind; image?: string },
  fallback: Fallback,
): RuntimeKind | Fallback {
  return runtime ?? (image === undefined ? fallback : confinedKind(fallback));
}

/** The kind for a request that needs a confined place and names none. */
export function confinedKind(preferred: RuntimeKind | undefined): RuntimeKind {
  return preferred && isConfined(preferred) ? preferred : "docker";
}

export function providerOf({ kind, account }: RuntimeRecord): ProviderKind {
  return account === undefined ? kind : "account";
}

/** A key that is equal for places that see the same files and processes. */
export function machineOf({ container, destination }: RuntimeRecord): string {
  return container ?? (destination === undefined ? "host" : `ssh ${destination}`);
}
