import type { ContainerSettings } from "../protocol/operations.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Handover } from "../pty/channel.ts";
import type { Settings } from "../settings/settings.ts";
import type { ProviderKind, RuntimeRecord } from "./kinds.ts";
import type { Environment, Runtime } from "./runtime.ts";

/** One kind of place. A provider only carries things out: `Places` decides when a place is made, kept and removed. */
export interface Provider {
  /** Never falls back to another kind: a place that cannot be had is an error. */
  create(request: PlaceRequest): Promise<Runtime>;
  /**
   * Opens a place of an earlier run again. With the `handover` from its runtime's `survival`, the place's processes are
   * not disturbed. Without, a confined place comes back with its files and none of its processes.
   * Undefined means that the place is certainly gone or another owner's. If it cannot be reached, this throws.
   */
  attach(record: RuntimeRecord, handover?: Handover): Promise<Runtime | undefined>;
  /**
   * Removes the owner's places at one site, except the wanted ones, and returns how many are left. Only a provider that
   * adds sites has this. A place is the owner's only if a record names it, or the provider can tell that it is not a
   * user's copy.
   */
  sweep?(host: string, isWanted: (found: FoundPlace) => boolean, sweep?: Sweep): Promise<number>;
  /**
   * Ends the processes of a confined place and keeps its files, which `attach` brings back. It works on a place that has
   * stopped already. Undefined means that the place is certainly gone or another owner's.
   */
  stop?(record: RuntimeRecord): Promise<StoppedPlace | undefined>;
  /** The state of each of the owner's confined places at one site, by its `container`. One that is missing is gone. */
  survey?(host: string): Promise<Map<string, "running" | "stopped">>;
  readonly checkpoints?: Checkpoints;
  /**
   * Whether an unused place that was made ahead can stand in for `create(request)`, where both have the same container
   * settings. It `differs` if the request names another site or image. It is `stale` if it has stopped, or would no
   * longer be made the same, as after a rebuild of its image. Every confined provider needs this for `warm_pool`.
   */
  judgeSpare?(spare: Runtime, request: PlaceRequest): Promise<SpareFit>;
  /** Where this server makes its places. Only a kind that `canChangeOwner` has this and the next three. */
  site?(): Promise<Site>;
  /** Gives all places of these former owners to this server's owner, without disturbing them. */
  takeOver?(host: string, owners: readonly string[]): Promise<void>;
  /** Keeps a text with a place, for a later server that has lost the state directory. */
  writeNote?(host: string, container: string, note: string): Promise<void>;
  /** The places of this server's installation, whichever server made them. Oldest first. */
  readNotes?(host: string): Promise<NotedPlace[]>;
  /** Where commands run, in words that complete "Commands run". This contacts nothing, so it cannot fail. */
  describe(): string;
  /** Throws, with the remedy, if no place could be made now. */
  check(): Promise<unknown>;
}

export interface StoppedPlace {
  /** The place could not keep its files if it were stopped. So only its processes were ended, and it runs on. */
  isRunning: boolean;
  /** Certainly nothing was written in the place, except by tagent and by a shell as it started. Mounts do not count. */
  isUntouched: boolean;
  /** The disk space of its own files, beyond those of its image. */
  bytes: number;
}

/** Saved copies of a place's files. Each has an `id` that the caller chooses, and lies at the site of its place. */
export interface Checkpoints {
  /** Saves the files and the settings of a place, whether it runs or has stopped. Its programs go on. */
  save(record: RuntimeRecord, id: string): Promise<{ bytes: number } & LeftOut>;
  /** Makes a new place with the files and the settings of a checkpoint of the place `record`, which may be gone. */
  start(record: RuntimeRecord, id: string, request: CheckpointRequest): Promise<{ runtime: Runtime } & LeftOut>;
  /** Removes the owner's checkpoints at one site, except the wanted ones and those that a place still needs. */
  sweep(host: string, isWanted: (id: string) => boolean): Promise<void>;
}

export interface CheckpointRequest extends Pick<PlaceRequest, "key" | "pool" | "firstTerminal"> {
  /** The new place will stand in for the old one, which is then removed. Otherwise it is a fork, and both go on. */
  isReplacement: boolean;
}

interface LeftOut {
  /** Where the place has mounts and volumes. Their files are in no checkpoint. */
  mounts: string[];
}

export interface Sweep {
  /** Why the places are removed, for the log. */
  reason: string;
  /** The containers that the owner's records name. */
  recorded?: readonly string[];
}

export type SpareFit = "fits" | "differs" | "stale";

/** Each provider takes the fields that mean something to it. */
export interface PlaceRequest extends ContainerSettings {
  /** Whom the place is for: a session's id, or a key of `pool`. */
  key: string;
  pool?: string;
  image?: string;
  /**
   * Where programs start in a confined place, instead of the image's work directory. It is made if it is missing,
   * and may lose what the image has there.
   */
  workDirectory?: string;
  /** One more directory that must outlast a stop, in a place that keeps only some. It may be relative. */
  alsoKept?: string;
  /** A destination for ssh. */
  ssh?: string;
  /** The name or id of a running container that is someone else's. */
  container?: string;
  /** Variables for everything that runs in a confined place. */
  env?: Environment;
  /** On this host, programs get these instead of the server's own. Elsewhere they only say how to reach the place. */
  callerEnv?: Environment;
  callerCwd?: string;
  /** What an account's name begins with. */
  accountPrefix?: string;
  /** A terminal of this size will probably be asked for, so the provider may begin to open it. */
  firstTerminal?: Size;
  progress?: (text: string) => void;
  /**
   * Aborts when nobody waits for the place any more. A provider that may wait long then gives up, and removes what it
   * has made.
   */
  signal?: AbortSignal;
}

/** Somewhere that places can be left behind, such as one Docker engine. */
export interface Site {
  kind: ProviderKind;
  host: string;
  /** The directory of its TLS certificates, or its kubeconfig. A later server may have another environment. */
  certificates?: string;
}

export interface FoundPlace {
  record: RuntimeRecord;
  /** The `Owner.run` that made the place. */
  run: string | undefined;
}

export interface NotedPlace {
  name: string;
  /** The `Owner.id` that the place is labelled with. */
  owner: string;
  note: string | undefined;
}

/** The state directory for which places are made. A provider labels them with it, and never touches another's. */
export interface Owner {
  readonly id: string;
  /** Tells the places that this process made, or is still making, from those of an earlier one. */
  readonly run: string;
  /** The owners whose places are this one's now, though some may still bear the old label. */
  readonly formerOwners: readonly string[];
  readonly sites: readonly Site[];
  /** Call this before making a place at the site, so that no crash can leave a place that nobody looks for. */
  addSite(site: Site): void;
  /** Call this after each removal of a container or a pod, so that the log can tell a user where it went. */
  noteRemoval(container: string, reason: string | undefined): void;
}

export interface ProviderContext {
  settings: Settings;
  /** The server's own directory, and its environment without its keys. */
  cwd: string;
  env: Environment;
  owner: Owner;
  /**
   * Whether places are reached as each caller's shell would, as in a sidecar. A server that an operator started uses
   * its own environment.
   */
  followsCallers?: boolean;
  /** Aborts when the server begins to end. */
  stopping?: AbortSignal;
}
