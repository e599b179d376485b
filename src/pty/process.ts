// Runs a program on a pseudo-terminal of this host. Only the fork comes from node-pty (`binding.ts` says why), so
// reading and writing are done here. Output must not be lost at the exit: the kernel may still hold some, so it is
// drained before the exit is reported. Input must not block the event loop: a PTY takes only a few KiB at a time, so
// the rest is queued and retried on a timer.
//
// A terminal may also be taken over from an earlier sidecar. Its program is then no child of this process, so the kernel
// reports neither its end nor its exit code. The end usually shows as a hang-up. If a background job keeps the terminal
// open, it is noticed at the next activity.
import { writeSync } from "node:fs";
import { ReadStream } from "node:tty";
import { attempt } from "../protocol/attempt.ts";
import { errnoOf, messageOf, TagentError } from "../protocol/errors.ts";
import type { Size } from "../protocol/terminal.ts";
import { hasEnded, identityOf, type ProcessIdentity } from "../settings/process-identity.ts";
import { type Binding, loadBinding } from "./binding.ts";
import {
  type ChannelListener,
  checkInputRoom,
  type Handover,
  type OpenChannel,
  type SurvivingChannel,
} from "./channel.ts";
import { Intake } from "./intake.ts";
import { type Launch, openTerminals, withoutInheritedDescriptors } from "./launch.ts";

/** A full PTY gives no event when it has room again, so a write is retried: soon at first, then less often. */
const RETRY_MS = { first: 1, last: 50 };
/** How long after its last activity a terminal that was taken over checks whether its program has ended. */
const LOOK_FOR_END_MS = 100;

interface Child {
  fd: number;
  device: string;
  identity: ProcessIdentity;
}

export function forked(launch: Launch, size: Size): OpenChannel<SurvivingChannel> {
  return (listener) => new PtyProcess((onExit) => fork(launch, size, onExit), listener);
}

/** Takes over a terminal that an earlier sidecar had forked. */
export function takenOver({ facts }: Handover): OpenChannel<SurvivingChannel> {
  return (listener) => new PtyProcess(facts as Child, listener);
}

function fork(launch: Launch, { cols, rows }: Size, onExit: (code: number) => void): Child {
  const { binding, spawnHelper } = loadBinding();
  const [file = "", ...args] = withoutInheritedDescriptors(launch.argv);
  const env = Object.entries(launch.env).map(([name, value]) => `${name}=${value}`);
  const onEnd = (code: number, signal: number): void => onExit(signal ? 128 + signal : code);
  let child: ReturnType<Binding["fork"]>;
  try {
    child = binding.fork(file, args, env, launch.cwd, cols, rows, -1, -1, true, spawnHelper, onEnd);
  } catch (error) {
    const hint = "The system may be out of terminals, descriptors or processes: stop some sessions.";
    throw new TagentError("spawn_failed", `Failed to spawn PTY: ${messageOf(error)}`, hint);
  }
  return { fd: child.fd, device: child.pty, identity: identityOf(child.pid) };
}

class PtyProcess implements SurvivingChannel {
  readonly survives = true;
  readonly pid: number;
  /** The path of the child's side of the terminal. */
  readonly device: string;
  readonly #child: Child;
  readonly #listener: ChannelListener;
  readonly #intake: Intake;
  /** Only a terminal that was taken over has these two. */
  readonly lookForEnd: (() => void) | undefined;
  readonly #endTimer: NodeJS.Timeout | undefined;
  #pending: Buffer[] = [];
  #pendingBytes = 0;
  #retry: NodeJS.Timeout | undefined;
  #exited = false;
  #isFrozen = false;

  constructor(source: Child | ((onExit: (code: number) => void) => Child), listener: ChannelListener) {
    const child = typeof source === "function" ? source((code) => this.#onExit(code)) : source;
    this.pid = child.identity.pid;
    this.device = child.device;
    this.#child = child;
    this.#listener = listener;
    if (child === source) {
      this.lookForEnd = (): void => this.#lookForEnd();
      this.#endTimer = setTimeout(this.lookForEnd, LOOK_FOR_END_MS).unref();
    }
    openTerminals.add(child.fd);
    this.#intake = new Intake((options) => new ReadStream(child.fd, options), {
      reading: (isReading) => listener.reading(isReading),
      data: (chunk) => {
        this.#endTimer?.refresh();
        listener.data(chunk);
      },
      closed: () => {
        this.discardPendingInput();
        if (this.#endTimer) this.#onExit(null);
      },
    });
  }

  get hasPendingInput(): boolean {
    return this.#pendingBytes > 0;
  }

  get handover(): Handover | undefined {
    return this.#intake.fd === undefined ? undefined : { descriptors: [this.#child.fd], facts: this.#child };
  }

  write(data: Buffer): void {
    if (this.#intake.fd === undefined || data.length === 0) return;
    checkInputRoom(this.#pendingBytes, data);
    this.#pending.push(data);
    this.#pendingBytes += data.length;
    this.#endTimer?.refresh();
    if (!this.#retry) this.#flush(RETRY_MS.first);
  }

  discardPendingInput(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    this.#pending = [];
    this.#pendingBytes = 0;
  }

  takePendingInput(): Buffer {
    const input = Buffer.concat(this.#pending);
    this.discardPendingInput();
    return input;
  }

  resize({ cols, rows }: Size): void {
    const { fd } = this.#intake;
    if (fd !== undefined) loadBinding().binding.resize(fd, cols, rows, 0, 0);
  }

  pause(): void {
    this.#intake.setPaused("back-pressure", true);
  }

  resume(): void {
    this.#intake.setPaused("back-pressure", false);
  }

  freeze(isFrozen: boolean): void {
    this.#isFrozen = isFrozen;
    this.#intake.setPaused("handover", isFrozen);
    this.#endTimer?.refresh();
  }

  kill(signal: NodeJS.Signals): void {
    this.lookForEnd?.();
    // It fails if the process has just ended, or has become another user's.
    if (!this.#exited) attempt(() => process.kill(this.pid, signal));
    this.#endTimer?.refresh();
  }

  #lookForEnd(): void {
    if (!this.#isFrozen && attempt(() => hasEnded(this.#child.identity))) this.#onExit(null);
  }

  #flush(retryMs: number): void {
    this.#retry = undefined;
    let progressed = false;
    for (let head = this.#pending[0]; head && this.#intake.fd !== undefined; head = this.#pending[0]) {
      try {
        const written = writeSync(this.#child.fd, head);
        progressed = true;
        this.#pendingBytes -= written;
        if (written === head.length) this.#pending.shift();
        else this.#pending[0] = head.subarray(written);
      } catch (error) {
        if (errnoOf(error) !== "EAGAIN") break;
        const delay = progressed ? RETRY_MS.first : retryMs;
        this.#retry = setTimeout(() => this.#flush(Math.min(delay * 2, RETRY_MS.last)), delay);
        return;
      }
    }
    this.discardPendingInput();
  }

  #onExit(code: number | null): void {
    if (this.#exited) return;
    this.#exited = true;
    clearTimeout(this.#endTimer);
    this.#intake.drainAndClose();
    this.#listener.exit(code);
  }
}
