// How one sidecar follows another: after a crash, or on purpose. `standby.ts` has the mechanism, `takeover.ts` the next
// sidecar's first steps, and `sessions/handover/` what is kept of each session. Only the auto-started sidecar has a failover.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Logger } from "pino";
import type { StateDirectory } from "../../client/state.ts";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { HANDOVER_VERSION } from "../../protocol/handover.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Input } from "../../protocol/operations.ts";
import { withoutInheritedDescriptors } from "../../pty/launch.ts";
import { notAnswering } from "../../runtime/silence.ts";
import { Handovers } from "../../sessions/handover/handovers.ts";
import { newKey } from "../../sessions/handover/sealing.ts";
import type { Registry } from "../../sessions/registry.ts";
import type { Session } from "../../sessions/session.ts";
import { packagePath } from "../../settings/package.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Lifecycle } from "../lifecycle.ts";
import { type HandoverRecord, type NextSidecar, Standby } from "./standby.ts";
import type { Takeover } from "./takeover.ts";

/** The delay before the standby is replaced, so that sessions which end together need only one new standby. */
const REPLACE_SOON_MS = 50;
const REPLACE_LOST_MS = 250;
/** How often a standby that could not be started is tried again. */
const RETRY_MS = 1000;
/** How long a restart waits for steps to finish typing, and for the new build to show that it can start. */
const RESTART_WAIT_MS = { typing: 5000, rehearsal: 20_000 };
/** A sidecar that has lived this long, or has carried out an operation, is not one of a series of crashes. */
const HEALTHY_AFTER_MS = 10_000;

/**
 * With this variable, a sidecar only checks that it could take over. The value is the handover's version.
 * `bin/sidecar.cjs` knows the name too.
 */
export const REHEARSAL = "TAGENT_REHEARSAL";

type ServerFacts = Pick<HandoverRecord, "listener" | "accessKey" | "settings">;

export class Failover {
  readonly handovers: Handovers;
  /** The listening socket, if this sidecar has taken over from another. */
  readonly receivedListener: number | undefined;
  /** How the last sidecar ended, if this one has taken over from it. */
  readonly startedAfter: "restart" | "crash" | undefined;
  /** Set during a restart, and resolves only if it is called off. Otherwise waiting calls go to the next sidecar. */
  restarting: Promise<void> | undefined;
  readonly #state: StateDirectory;
  readonly #standby: Standby;
  readonly #log: Logger;
  #server: ServerFacts | undefined;
  #crashes: number;
  #timer: NodeJS.Timeout | undefined;
  /** Set while no standby can be started. Unlike `#timer`, it makes no caller wait. */
  #retry: NodeJS.Timeout | undefined;

  constructor(state: StateDirectory, settings: Settings, log: Logger, takeover: Takeover | undefined) {
    const key = takeover?.key ?? newKey();
    const crashes = takeover ? 0 : state.takeCrashCount();
    this.receivedListener = takeover?.record.listener;
    this.startedAfter = takeover && (takeover.record.isRestart ? "restart" : "crash");
    this.#state = state;
    this.#standby = new Standby(state, key, takeover?.standby, () => this.#schedule(REPLACE_LOST_MS));
    this.#log = log;
    this.#crashes = takeover?.crashes ?? 0;
    this.handovers = new Handovers({
      key,
      survivesCrashes: settings.survive,
      received: takeover?.record.sessions ?? new Map(),
      lostReason: whyLost(crashes, state),
      onChange: (when) => this.#schedule(when === "now" ? 0 : REPLACE_SOON_MS),
    });
  }

  /** Call this once the server listens, and callers can find it. */
  begin(server: ServerFacts): void {
    this.#server = server;
    this.#update();
    if (this.#crashes > 0) setTimeout(() => this.noteHealthy(), HEALTHY_AFTER_MS).unref();
  }

  /** Replaces the standby now if that is due, since a caller is about to rely on it. */
  async settle(): Promise<void> {
    if (this.#timer) this.#update();
    await this.#standby.released;
  }

  async saveAgain(): Promise<void> {
    if (this.#standby.isUnrecorded) this.#update();
  }

  noteHealthy(): void {
    if (this.#crashes === 0) return;
    this.#crashes = 0;
    this.#update();
  }

  /** Call this when the server has ended. No sidecar follows it, unless `restart` has named one. */
  end(): void {
    if (!this.handovers.isHandingOver) this.#standby.dismiss();
    this.#server = undefined;
  }

  /** Ends all work but the sessions, and leaves those to a new standby. The process must then exit. */
  async restart(request: Input<"server/restart">, registry: Registry, lifecycle: Lifecycle): Promise<boolean> {
    const { handovers } = this;
    const server = this.#server;
    // The request names a program to run on this host. The API key alone does not always allow that, so it needs proof.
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
    const next = { ...request, env: { ...(request.env ?? process.env), TAGENT_HOME: this.#state.home } };
    let callOff = (): void => {};
    try {
      await rehearse(next);
      this.restarting = new Promise((resolve) => {
        callOff = resolve;
      });
      await requireNoTyping(registry.list(), request.if_safe ? 0 : RESTART_WAIT_MS.typing);
      await lifecycle.saveAgain({ forRestart: true });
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
    this.#standby.replace(next, { ...server, sessions: handovers.sessions, isRestart: true }, 0);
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
    const next: NextSidecar = { node: process.execPath, main: packagePath("bin/sidecar.cjs"), env: process.env };
    try {
      if (!server.settings.survive || !handovers.hasSessions) this.#standby.dismiss();
      else this.#standby.replace(next, { ...server, sessions: handovers.sessions, isRestart: false }, this.#crashes);
      this.#retry = undefined;
    } catch (err) {
      if (!this.#retry) this.#log.error({ err }, "there is no new standby, so new sessions would not survive a crash");
      this.#retry = setTimeout(() => this.#update(), RETRY_MS).unref();
    }
  }
}

/** Runs the new build once as a check, since an installation that cannot start must not be given the sessions. */
async function rehearse({ node, main, env }: NextSidecar): Promise<void> {
  const [file = "", ...args] = withoutInheritedDescriptors([node, main]);
  await promisify(execFile)(file, args, {
    cwd: "/",
    env: { ...env, [REHEARSAL]: String(HANDOVER_VERSION) },
    timeout: RESTART_WAIT_MS.rehearsal,
  }).catch((error) => {
    const message = `The new server does not start, so the old one goes on: ${error.stderr?.trim() || error.message}`;
    throw new TagentError("server_unavailable", message, "`tagent doctor` checks the installation.");
  });
}

async function requireNoTyping(sessions: Session[], waitMs: number): Promise<void> {
  const areOver = await Promise.all(sessions.map((session) => session.keyboard.awaitTypingOver(waitMs)));
  const busy = sessions[areOver.indexOf(false)];
  if (!busy) return;
  // A step that has given up on a silent machine keeps the keyboard, since its last request may still be carried out there.
  if ((busy.tty.system.silentMs ?? 0) > LIMITS.linkSilenceMs)
    throw notAnswering(`Session ${busy.id} has a request open there, so the server was not restarted.`);
  throw new TagentError("busy", `A step is still typing into session ${busy.id}`, "Try again when it is over.");
}

function whyLost(crashes: number, { logPath }: StateDirectory): string | undefined {
  if (crashes < LIMITS.crashesInARow) return undefined;
  return `Its server crashed ${crashes} times in a row, and gave up. ${logPath} may say why`;
}
