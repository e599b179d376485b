import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { SerialQueue } from "../../protocol/serial-queue.ts";
import type { Controller, FromViewer, ToViewer } from "../../protocol/viewer.ts";
import { Bell } from "../../pty/bell.ts";
import type { Session } from "../session.ts";
import { framesOf } from "./frames.ts";

/** Enough frames to hide a network's delay. A viewer that has stalled holds up no more than these. */
const MAX_UNDRAWN_FRAMES = 8;

/** One person who watches a session, and may take control of it until `signal` says that they have gone. */
export class Viewer {
  readonly #person = Symbol("viewer");
  readonly #session: Session;
  readonly #send: (message: ToViewer) => void;
  readonly #signal: AbortSignal;
  readonly #drawn = new Bell();
  /** Keeps the viewer's actions in order, since a key may have to wait for a look at the terminal. */
  readonly #actions = new SerialQueue();
  #queuedLength = 0;
  #undrawn = 0;

  constructor(session: Session, send: (message: ToViewer) => void, signal: AbortSignal) {
    this.#session = session;
    this.#send = send;
    this.#signal = signal;
    signal.addEventListener("abort", () => void this.#actions.run(() => this.#release()));
  }

  /** Resolves when all has been sent: the session has ended, or this server is leaving it to the next. */
  async watch(): Promise<void> {
    await Promise.race([this.#sendFrames(), this.#reportControl()]);
    const { exitCode, lostReason } = this.#session.terminal;
    if (exitCode === undefined || this.#session.isSuspended) return;
    if (lostReason)
      this.#send({ type: "error", ...new TagentError("session_lost", lostReason, "Start another.").toJSON() });
    this.#send({ type: "exit", exit_code: exitCode });
  }

  async receive(message: FromViewer): Promise<void> {
    switch (message.type) {
      case "drawn":
        this.#undrawn = Math.max(0, this.#undrawn - 1);
        return this.#drawn.ring();
      case "take":
        return this.#inOrder(1, () => this.#take());
      case "release":
        return this.#inOrder(1, () => this.#release());
      case "input":
        return this.#inOrder(1 + message.data.length, () =>
          this.#type(Buffer.from(message.data, message.binary ? "latin1" : "utf8")),
        );
    }
  }

  get #controller(): Controller {
    const holder = this.#session.keyboard.person;
    return holder === undefined ? "nobody" : holder === this.#person ? "you" : "another";
  }

  async #inOrder(length: number, action: () => Promise<void>): Promise<void> {
    if (this.#queuedLength > LIMITS.textBytes)
      throw new TagentError("limit_reached", "Too much input is waiting", "This part was dropped. Send it later.");
    this.#queuedLength += length;
    await this.#actions.run(action).finally(() => {
      this.#queuedLength -= length;
    });
  }

  async #type(keys: Buffer): Promise<void> {
    if (this.#controller !== "you") throw new TagentError("forbidden", "You are only watching", "Take control first.");
    await this.#session.keyboard.typeForPerson(this.#person, keys);
  }

  async #release(): Promise<void> {
    this.#session.keyboard.releaseControl(this.#person);
  }

  async #take(): Promise<void> {
    if (this.#controller === "you") return;
    if (this.#controller === "another") {
      const hint = "You can watch until they hand it back, as `attach --read-only` does.";
      throw new TagentError("controlled", "Another person has control of this session", hint);
    }
    await this.#session.keyboard.takeControl(this.#person, this.#signal);
  }

  async #sendFrames(): Promise<void> {
    for await (const frame of framesOf(this.#session, this.#signal)) {
      this.#send(frame);
      this.#undrawn++;
      await this.#drawn.until(() => this.#undrawn < MAX_UNDRAWN_FRAMES, Number.POSITIVE_INFINITY, this.#signal);
    }
  }

  async #reportControl(): Promise<never> {
    for (;;) {
      const controller = this.#controller;
      this.#send({ type: "control", controller });
      const changed = (): boolean => controller !== this.#controller;
      await this.#session.keyboard.bell.until(changed, Number.POSITIVE_INFINITY, this.#signal);
    }
  }
}
