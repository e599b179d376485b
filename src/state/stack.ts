// A session can hold more than one hooked shell: a startup file may start another, and a caller may enter one that a
// command has opened. The newest one, on top of the stack, gets the commands while the others wait for it. When a shell
// further down speaks again, the ones above it have ended.
import type { EnteredShell } from "../protocol/replies.ts";
import type { HookedShell } from "../shell/hooked-shell.ts";
import type { SessionState } from "./state.ts";

/** Answers questions about a session's shells. It holds no state of its own. */
export class ShellStack {
  readonly #state: SessionState;

  constructor(state: SessionState) {
    this.#state = state;
  }

  /** Bottom first. */
  get all(): readonly HookedShell[] {
    return this.#state.shells;
  }

  get top(): HookedShell {
    const top = this.all.at(-1);
    if (!top) throw new Error("The session has no hooked shell");
    return top;
  }

  /** The entered shell that gets the commands. A shell that has not written a mark yet does not count. */
  get entered(): EnteredShell | undefined {
    return this.all.findLast(({ count }) => count > 0)?.entered;
  }

  /** The topmost shell whose processes can be seen. */
  get nearest(): HookedShell | undefined {
    return this.all.findLast(({ roundTripMs }) => roundTripMs === undefined);
  }

  /** Whether the top shell has shown a prompt. */
  get isHooked(): boolean {
    return this.top.pid !== undefined;
  }

  /** Whether this entered shell has ended. */
  hasLost(entered: EnteredShell | undefined): boolean {
    return entered !== undefined && !this.all.some((shell) => shell.entered === entered);
  }

  /**
   * Whether a mark is one of these shells', and new. A mark that comes again, as in a redrawn prompt, means nothing.
   * The lookout of a far shell does not count its marks.
   */
  admits(nonce: string, count: number): boolean {
    if (count === 0) return this.all.at(-1)?.nonce === nonce && this.top.roundTripMs !== undefined;
    return this.all.some((shell) => shell.nonce === nonce && count > shell.count);
  }
}
