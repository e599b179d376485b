// A look reads dozens of files, and each answer decides what it reads next. Asked one by one, that is a dozen round trips.
// But a look nearly always asks what the one before it asked. So those questions are sent together at its start, and the
// look is given their answers as it asks. The code that looks knows nothing of this.
//
// The far shell answers in order, and the look is given only answers that come later in that order than all it has had.
// So it sees what it could have seen by asking one by one, and a second read still shows whether something has changed.
// A wrong guess, such as an address that has moved, is a question that the look never asks, so its answer goes unused.

import { SerialQueue } from "../../protocol/serial-queue.ts";
import type { Looker, System } from "../system.ts";
import { type Batch, Plan, type Round } from "./plan.ts";
import type { ShellLink } from "./shell-link.ts";

/** Below this, as for a container on this host, the processes that a needless question starts cost more than a round trip. */
const FAR_MS = 5;
/** An answer that is longer, such as a busy server's table of sockets, is not fetched on the off chance. */
const MAX_SEQUEL_LENGTH = 16_384;

type Answer = Promise<string | undefined>;
/** Gives the output of a script that changes nothing, or undefined if it fails. */
export type Ask = (script: string) => Answer;

export class Lookahead implements Looker {
  readonly system: System;
  readonly #link: ShellLink;
  readonly #view: (ask: Ask) => System;
  readonly #queue = new SerialQueue();
  readonly #plan = new Plan();
  /** The answers that the present look has sent for, less those that are older than one it has had. */
  #sent = new Map<Round, Map<string, Answer>>();
  /** What the look has asked in this turn of the event loop. None of these can depend on another. */
  readonly #asked: { script: string; resolve(answer: Answer): void }[] = [];

  /** `view` makes a system that reads through `ask`. */
  constructor(link: ShellLink, view: (ask: Ask) => System) {
    this.#link = link;
    this.#view = view;
    this.system = view(
      (script) =>
        new Promise((resolve) => {
          if (this.#asked.push({ script, resolve }) === 1) setImmediate(() => void this.#answerRound());
        }),
    );
  }

  run<Found>(look: () => Promise<Found>): Promise<{ found: Found; after: System }> {
    return this.#queue.run(async () => {
      this.#plan.begin();
      this.#send(this.#isFar ? this.#plan.possible : this.#plan.likely);
      const found = await look();
      const unused = new Map([...this.#sent.values()].flatMap((answers) => [...answers]));
      return { found, after: this.#view((script) => this.#answerSequel(script, unused)) };
    });
  }

  get #isFar(): boolean {
    return this.#link.roundTripMs >= FAR_MS;
  }

  #send(batch: Batch): void {
    const send = (scripts: string[]): Map<string, Answer> =>
      new Map([...new Set(scripts)].map((script) => [script, this.#link.output(script)]));
    this.#sent = new Map(batch.map(([round, scripts]) => [round, send(scripts)]));
    // A failure counts only if the look asks for that answer.
    for (const answers of this.#sent.values()) void Promise.allSettled(answers.values());
  }

  async #answerRound(): Promise<void> {
    const asked = this.#asked.splice(0);
    const round = this.#plan.follow(asked.map(({ script }) => script));
    const sent = this.#sent.get(round);
    const answers = asked.map(({ script }) => sent?.get(script) ?? this.#link.output(script));
    if (asked.some(({ script }) => !sent?.has(script))) {
      // All that was sent before is now older than this round's answers.
      this.#send(this.#isFar ? this.#plan.possible : []);
    } else {
      for (const passed of this.#sent.keys()) if (this.#sent.delete(passed) && passed === round) break;
    }
    // Answered together, the concurrent parts of a look ask in the same rounds each time.
    await Promise.allSettled(answers);
    for (const [index, answer] of answers.entries()) asked[index]?.resolve(answer);
  }

  async #answerSequel(script: string, unused: Map<string, Answer>): Answer {
    const sent = unused.get(script);
    unused.delete(script);
    const answer = await (sent ?? this.#link.output(script));
    this.#plan.noteSequel(script, (answer?.length ?? 0) <= MAX_SEQUEL_LENGTH);
    return answer;
  }
}
