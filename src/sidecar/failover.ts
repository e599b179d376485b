// How one sidecar follows another: after a crash, or on purpose. `standby.ts` has the mechanism, and
// `sessions/survival/` what becomes of each session. Only the auto-started sidecar has heirs.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import type { Logger } from "pino";
import type { StateDirectory } from "../client/state.ts";
import { messageOf, TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Input } from "../protocol/operations.ts";
import { openTerminals, withoutInheritedDescriptors } from "../pty/launch.ts";
import { closeInherited, descriptorsOf, Handovers } from "../sessions/handover/handovers.ts";
import { newKey, unseal } from "../sessions/handover/sealing.ts";
import type { Registry } from "../sessions/registry.ts";
import type { Session } from "../sessions/session.ts";
import { packagePath } from "../settings/package.ts";
import type { ProcessIdentity } from "../settings/process-identity.ts";
import type { Settings } from "../settings/settings.ts";
import type { Lifecycle } from "./lifecycle.ts";
import { type HandoverRecord, HEIR_VARIABLES, type Heir, Standby } from "./standby.ts";

/** Sessions that have ended are let go together. */
const REPLACE_SOON_MS = 50;
const REPLACE_LOST_MS = 250;
/** How often a standby that could not be started is tried again. */
const RETRY_MS = 1000;
/** How long a restart waits for steps to finish typing, and for the new build to show that it can start. */
const RESTART_WAIT_MS = { typing: 5000, rehearsal: 20_000 };
/** An heir that has lived this long, or has carried out an operation, is not one of a series of crashes. */
const HEALTHY_AFTER_MS = 10_000;

/** With this variable, a sidecar only checks that it could start. `bin/sidecar.cjs` knows it too. */
export const REHEARSAL = "TAGENT_REHEARSAL";

type ServerFacts = Pick<HandoverRecord, "listener" | "accessKey" | "settings">;

export interface Inheritance {
  key: Buffer;
  will: HandoverRecord;
  standby: ProcessIdentity;
  /** How many sidecars in a row have died without having been of use, this one's predecessor included. */
  crashes: number;
}

/** What this process inherits, if a standby has started it. It is to `leave` if it should not become the sidecar. */
export function readInheritance(state: StateDirectory, log: Logger): Inheritance | "leave" | undefined {
  if (process.env[HEIR_VARIABLES.main] === undefined) return undefined;
  for (const name of Object.values(HEIR_VARIABLES)) delete process.env[name];
  const key = Buffer.from(readFileSync(0, "utf8").trim(), "hex");
  const record = state.findStandby();
  const will = record?.pid === process.ppid && unseal<HandoverRecord>(key, Buffer.from(record.will, "base64"));
  if (!will) return "leave";
  const crashes = record.crashes + Number(!will.isRestart);
  state.recordStandby({ ...record, crashes });
  if (crashes >= LIMITS.crashesInARow) {
    log.error({ crashes }, "the server keeps crashing, so it gives up and its sessions end");
    return "leave";
  }
  if (!will.isRestart) log.warn({ crashes }, "the server crashed, and its heir takes over");
  for (const fd of will.descriptors) openTerminals.add(fd);
  const used = new Set([will.listener, ...[...will.sessions.values()].flatMap(descriptorsOf)]);
  closeInherited(will.descriptors.filter((fd) => !used.has(fd)));
  return { key, will, standby: record, crashes };
}

export class Failover {
  readonly handovers: Handovers;
  /** The listening socket, if this sidecar is an heir. */
  readonly inheritedListener: number | undefined;
  /** Set during a restart. It resolves only if that is called off: otherwise the calls that wait go to the heir. */
  restarting: Promise<void> | undefined;
  readonly #state: StateDirectory;
  readonly #standby: Standby;
  readonly #log: Logger;
  #server: ServerFacts | undefined;
  #crashes: number;
  #timer: NodeJS.Timeout | undefined;
  /** Set while no standby can be started. Unlike `#timer`, it makes no caller wait. */
  #retry: NodeJS.Timeout | undefined;

  constructor(state: StateDirectory, settings: Settings, log: Logger, inheritance: Inheritance | undefined) {
    const key = inheritance?.key ?? newKey();
    const crashes = inheritance ? 0 : state.takeCrashCount();
    this.inheritedListener = inheritance?.will.listener;
    this.#state = state;
    this.#standby = new Standby(state, key, inheritance?.standby, () => this.#schedule(REPLACE_LOST_MS));
    this.#log = log;
    this.#crashes = inheritance?.crashes ?? 0;
    this.handovers = new Handovers({
      key,
      isOn: settings.survive,
      inherited: inheritance?.will.sessions ?? new Map(),
      lostReason: whyLost(crashes, state),
      onChange: (when) => this.#schedule(when === "now" ? 0 : REPLACE_SOON_MS),
    });
  }

  /** The server listens, and callers can find it. */
  begin(server: ServerFacts): void {
    this.#server = server;
    this.#update();
    if (this.#crashes > 0) setTimeout(() => this.noteHealthy(), HEALTHY_AFTER_MS).unref();
  }

  /** Makes a change that is due now, since a caller is about to rely on it. */
  async settle(): Promise<void> {
    if (this.#timer) this.#update();
    await this.#standby.released;
  }

  noteHealthy(): void {
    if (this.#crashes === 0) return;
    this.#crashes = 0;
    this.#update();
  }

  /** The server has ended, and wants no heir unless `restart` has named one. */
  end(): void {
    if (!this.handovers.isHandingOver) this.#standby.dismiss();
    this.#server = undefined;
  }

  /** Ends all work but the sessions, and leaves those to a new standby. The process must then exit. */
  async restart(request: Input<"server/restart">, registry: Registry, lifecycle: Lifecycle): Promise<boolean> {
    const { handovers } = this;
    const server = this.#server;
    // The request names a program to run on this host, which the key alone does not always allow.
    if (!this.#state.isProof(request.proof))
      throw new TagentError(
        "forbidden",
        "The proof is wrong",
        "Run `tagent pty server restart` as the sidecar's user.",
      );
    const wouldGoOn = (session: Session): boolean => handovers.canHandOver(session) || session.activity.exited;
    const isWanted = (): boolean =>
      !lifecycle.ending && (!request.if_safe || (lifecycle.isIdleBut(registry) && registry.list().every(wouldGoOn)));
    if (!server || !isWanted()) return false;
    const heir = { ...request, env: { ...(request.env ?? process.env), TAGENT_HOME: this.#state.home } };
    let callOff = (): void => {};
    try {
      await rehearse(heir);
      this.restarting = new Promise((resolve) => {
        callOff = resolve;
      });
      await requireNoTyping(registry.list(), request.if_safe ? 0 : RESTART_WAIT_MS.typing);
      if (!isWanted()) throw new TagentError("busy", "The server has taken on other work", "Try again.");
    } catch (error) {
      this.restarting = undefined;
      callOff();
      this.#log.warn({ error: messageOf(error) }, "the restart was called off");
      if (request.if_safe) return false;
      throw error;
    }
    handovers.isHandingOver = true;
    await lifecycle.end("shutdown");
    this.#standby.replace(heir, { ...server, sessions: handovers.sessions, isRestart: true }, 0);
    return true;
  }

  #schedule(ms: number): void {
    if (this.#timer && ms > 0) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#update(), ms);
  }

  #update(): void {
    const { handovers } = this;
    const server = this.#server;
    clearTimeout(this.#timer);
    clearTimeout(this.#retry);
    this.#timer = undefined;
    if (!server) return;
    const heir: Heir = { node: process.execPath, main: packagePath("bin/sidecar.cjs"), env: process.env };
    try {
      if (!server.settings.survive || !handovers.hasSessions) this.#standby.dismiss();
      else this.#standby.replace(heir, { ...server, sessions: handovers.sessions, isRestart: false }, this.#crashes);
      this.#retry = undefined;
    } catch (err) {
      if (!this.#retry) this.#log.error({ err }, "there is no new standby, so new sessions would not survive a crash");
      this.#retry = setTimeout(() => this.#update(), RETRY_MS).unref();
    }
  }
}

/** An installation that cannot start must not be given the sessions. */
async function rehearse({ node, main, env }: Heir): Promise<void> {
  const [file = "", ...args] = withoutInheritedDescriptors([node, main]);
  await promisify(execFile)(file, args, {
    cwd: "/",
    env: { ...env, [REHEARSAL]: "1" },
    timeout: RESTART_WAIT_MS.rehearsal,
  }).catch((error) => {
    const message = `The new server does not start, so the old one goes on: ${error.stderr?.trim() || error.message}`;
    throw new TagentError("server_unavailable", message, "`tagent doctor` checks the installation.");
  });
}

async function requireNoTyping(sessions: Session[], waitMs: number): Promise<void> {
  const areOver = await Promise.all(sessions.map((session) => session.awaitTypingOver(waitMs)));
  const busy = sessions[areOver.indexOf(false)];
  if (busy)
    throw new TagentError("busy", `A step is still typing into session ${busy.id}`, "Try again when it is over.");
}

function whyLost(crashes: number, { logPath }: StateDirectory): string | undefined {
  if (crashes < LIMITS.crashesInARow) return undefined;
  return `Its server crashed ${crashes} times in a row, and gave up. ${logPath} may say why`;
}
