import { type Command, isOver, type Turn } from "./command.ts";
import type { PromptLine } from "./prompt-line.ts";
import { ShellStack } from "./stack.ts";
import type { SessionState } from "./state.ts";

/** Answers questions about a session's commands. It holds no state of its own: `CommandsState` explains the fields. */
export class Commands {
  readonly stack: ShellStack;
  readonly line: PromptLine;
  readonly #state: SessionState;

  constructor(state: SessionState) {
    this.stack = new ShellStack(state);
    this.line = state.line;
    this.#state = state;
  }

  /** The shell stack, or undefined if the session's program is not a shell that can be hooked. */
  get shells(): ShellStack | undefined {
    return this.stack.all.length > 0 ? this.stack : undefined;
  }

  /** The shell's directory after its last command. */
  get cwd(): string {
    return this.shells?.top.cwd ?? this.#state.terminal.cwd;
  }

  get active(): Command | undefined {
    return this.#state.commands.active;
  }

  get last(): Command | undefined {
    return this.#state.commands.last;
  }

  get interlude(): Turn | undefined {
    return this.#state.commands.interlude;
  }

  get hasOpenLine(): boolean {
    return this.#state.commands.hasOpenLine;
  }

  /** What has the keyboard. Undefined at the shell's prompt. */
  get turn(): Turn | undefined {
    return this.active && !isOver(this.active) ? this.active : this.interlude;
  }

  /** Whether input would certainly go to a command of the shell's, and not to its prompt. */
  get isInCommand(): boolean {
    const { active } = this;
    return active !== undefined && active.source !== "program" && active.phase !== "maybe_answer" && !isOver(active);
  }
}
