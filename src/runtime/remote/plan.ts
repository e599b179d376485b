// Guesses what a look at a terminal will ask, from what earlier looks have asked. A question is a script, and a round is
// the questions that a look asks at once. See `lookahead.ts`.

/** For how many looks a question that none asks is still sent, as while the program is busy, and still remembered. */
const LOOKS = { sent: 24, remembered: 500 };
/** So many new questions at once are a survey of the machine. They are expected again only once they have been repeated. */
const SURVEY = 32;
/** How many questions a round keeps besides those of the last look that came there. */
const SPARES = { cheap: 48, costly: 2 };
/** For how many new questions of a round the rest of the look is guessed. */
const GUESSED = 2;
/** How many rounds a look may repeat at its end, to see that nothing has changed meanwhile. */
const REPEATED = 4;
/** The numbers in which questions of one kind differ: a process, a thread, and an address in memory. */
const SUBJECT = /(?<=\/proc\/|\/task\/|skip=)\d+/g;
/** These scripts start no process, so they cost next to nothing. */
const CHEAP = /^(show|numbers) /;

export interface Round {
  /** Each question, with the number of the last look that asked it. */
  asked: Map<string, number>;
  survey?: Set<string>;
  /** What the present look may ask here besides. */
  guesses: string[];
}

/** Questions to send, in the order of their rounds. */
export type Batch = [Round, string[]][];

export class Plan {
  #look = 0;
  #rounds: Round[] = [];
  /** The present look has passed the rounds before this one. */
  #next = 0;
  /** What callers have asked once a look was over. */
  readonly #sequels: Round = { asked: new Map(), guesses: [] };

  begin(): void {
    this.#look++;
    this.#next = 0;
    for (const round of [...this.#rounds, this.#sequels]) {
      round.guesses = [];
      for (const [script, look] of round.asked) if (this.#look - look > LOOKS.remembered) round.asked.delete(script);
    }
    this.#rounds = this.#rounds.filter(({ asked }) => asked.size > 0);
  }

  /** What the previous look asked. */
  get likely(): Batch {
    return this.#rounds.map((round) => [round, this.#recent(round, 1)]);
  }

  /** All that the rest of this look and its caller may ask. */
  get possible(): Batch {
    return [...this.#rounds.slice(this.#next), this.#sequels].map((round) => [
      round,
      [...this.#recent(round, LOOKS.sent), ...round.guesses],
    ]);
  }

  /** Moves on to the next round with questions of this kind, or adds one, and notes what has been asked there. */
  follow(scripts: string[]): Round {
    const kinds = new Set(scripts.map(kindOf));
    const passed = this.#rounds.slice(0, this.#next).map((round) => this.#recent(round, 0));
    const round =
      this.#rounds
        .slice(this.#next)
        .find(({ asked, guesses }) => [...asked.keys(), ...guesses].some((script) => kinds.has(kindOf(script)))) ??
      this.#addRound([...passed.filter(({ length }) => length > 0), scripts]);
    this.#next = this.#rounds.indexOf(round) + 1;

    const recent = new Set([...this.#recent(round, LOOKS.sent), ...(round.survey ?? [])]);
    const added = scripts.filter((script) => !recent.has(script));
    // Nothing is guessed about a process until the look comes back to it. It may be a stranger.
    const met = new Set(passed.flat().map(pidOf));
    for (const script of added.filter((one) => met.has(pidOf(one))).slice(0, GUESSED)) this.#guess(round, script);

    round.survey = new Set(added.length > SURVEY ? added : []);
    const kept = scripts.filter((script, index) => index === 0 || !round.survey?.has(script));
    round.asked = new Map([...this.#spares(round, scripts), ...kept.map((script) => [script, this.#look] as const)]);
    return round;
  }

  /** Notes a question that has come after a look, and whether it is worth sending with the next ones. */
  noteSequel(script: string, isWorthIt: boolean): void {
    if (isWorthIt) this.#sequels.asked.set(script, this.#look);
    else this.#sequels.asked.delete(script);
  }

  #recent({ asked }: Round, looks: number): string[] {
    return [...asked].filter(([, look]) => this.#look - look <= looks).map(([script]) => script);
  }

  /** The latest of a round's other questions that are worth keeping. A program may wait at several places by turns. */
  #spares({ asked }: Round, scripts: string[]): [string, number][] {
    const [present, pids] = [new Set(scripts), new Set(scripts.map(pidOf))];
    const others = [...asked].filter(([script, look]) => !present.has(script) && this.#look - look <= LOOKS.sent);
    return [
      ...others.filter(([script]) => CHEAP.test(script)).slice(-SPARES.cheap),
      ...others.filter(([script]) => !CHEAP.test(script) && pids.has(pidOf(script))).slice(-SPARES.costly),
    ];
  }

  /** If no look has come further, the best guess is that this one will repeat the last of its `rounds`. */
  #addRound(rounds: string[][]): Round {
    const create = (guesses: string[]): Round => ({ asked: new Map(), guesses });
    const round = create([]);
    const ahead = this.#rounds.splice(this.#next).filter(({ asked }) => asked.size > 0);
    const repeats = rounds.slice(-REPEATED).filter(({ length }) => length === 1);
    this.#rounds.push(round, ...(ahead.length > 0 ? ahead : repeats.map(create)));
    return round;
  }

  /** Where `script` has come instead of another of its kind, the later questions probably differ in the same way. */
  #guess(round: Round, script: string): void {
    const numbers = script.match(SUBJECT) ?? [];
    for (const later of [...this.#rounds.slice(this.#next), this.#sequels]) {
      for (const model of [...round.asked.keys()].filter((one) => kindOf(one) === kindOf(script)).slice(-GUESSED)) {
        const changes = new Map(model.match(SUBJECT)?.map((number, index) => [number, numbers[index]]));
        const guesses = [...later.asked.keys()]
          .filter((one) => pidOf(one) === pidOf(model))
          .map((one) => one.replace(SUBJECT, (number) => changes.get(number) ?? number));
        // Memory is read only at an address that a look has asked for.
        later.guesses.push(...guesses.filter((guess) => !guess.includes("skip=") || guess === script));
      }
    }
  }
}

function kindOf(script: string): string {
  return script.replace(SUBJECT, "");
}

function pidOf(script: string): string | undefined {
  return script.match(SUBJECT)?.[0];
}
