// What can be said about a kind of place without loading its provider. Code outside `runtime/` asks these questions
// instead of comparing names, because `=== "docker"` would take any new kind for this host.
// The web page imports this file too, so it may import nothing that needs Node.

import { TagentError } from "../protocol/errors.ts";
import { RUNTIME_KINDS, RUNTIMES, type RuntimeKind } from "../protocol/terminal.ts";

/**
 * A place that tagent uses and does not own: a host that ssh reaches, or a `foreign` container, which is someone else's.
 * Either may reach all that the server's user can, so it is a way out of any confinement.
 */
export type BorrowedKind = "ssh" | "foreign";

/**
 * A caller can choose only a `RuntimeKind` as a `runtime`. Each user gets an account on a server that keeps users apart,
 * and a borrowed place is chosen by naming it.
 */
export type ProviderKind = RuntimeKind | "account" | BorrowedKind;

/** What is needed to find a place again after a restart. */
export interface RuntimeRecord {
  kind: RuntimeKind | BorrowedKind;
  /** The id of the container, or the name of the pod. Every confined place has one, and no other place does. */
  container?: string;
  image?: string;
  engine?: string;
  /** The directories that outlast a stop, in a pod that has a volume. In any other confined place, all files do. */
  keptDirectories?: string[];
  /** The account of this host, if it is not the server's own. */
  account?: string;
  /** The destination that `ssh` is given, if the place is another machine. */
  destination?: string;
  foreign?: ForeignRecord;
}

/** One run of a container that is someone else's. */
export interface ForeignRecord {
  id: string;
  name: string;
  /** When the run began, as the engine says it. */
  started: string;
  /** Whom programs run as, if that is not the container's own user. */
  user?: string;
  /** The engine's address, and the directory of its TLS certificates. */
  host: string;
  certificates?: string;
  /** Where the sessions have their private directories. */
  scratch: string;
  /** Marks the processes that carry forwarded connections, so that a later server can end them. */
  tag: string;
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

export function isBorrowed(kind: ProviderKind): kind is BorrowedKind {
  return kind === "ssh" || kind === "foreign";
}

/** The kind of the borrowed place that a request names, if it names one. */
export function borrowedKind({ ssh, container }: { ssh?: string; container?: string }): BorrowedKind | undefined {
  return ssh !== undefined ? "ssh" : container !== undefined ? "foreign" : undefined;
}

/** Call this where callers are confined or kept apart. It throws if the request names a borrowed place. */
export function refuseBorrowed(request: { ssh?: string; container?: string }): void {
  const kind = borrowedKind(request);
  if (!kind) return;
  const [flag, command] = kind === "ssh" ? ["ssh", "ssh"] : ["--container", "`docker exec`"];
  const hint = `Use a server with runtime = "local" and one user, or run ${command} inside a session.`;
  throw new TagentError("forbidden", `${flag} is refused where callers are confined to containers or kept apart`, hint);
}

/** Whether the place has this host's own files, processes and ports. */
export function isThisHost(record: RuntimeRecord): boolean {
  return !runsConfined(record) && !isBorrowed(record.kind);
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
export function machineOf({ container, destination, foreign }: RuntimeRecord): string {
  if (foreign) return `foreign ${foreign.id}`;
  return container ?? (destination === undefined ? "host" : `ssh ${destination}`);
}
