import type { CommandRecord } from "../log/history.ts";
import type { Size } from "../protocol/terminal.ts";
import { type Mark, statusOf } from "../pty/marks.ts";
import { type Books, type Command, closeRecord, openRecord, rename, shorten, type Turn } from "./command.ts";
import { SYNTAX_ERRORS, whyNoExitCode } from "./exit-code.ts";
import { type LineState, PromptLine } from "./prompt-line.ts";
import type { HookedShell, ShellStack } from "./stack.ts";

// Follows a session's marks, input and output, to know who has the keyboard and which output belongs to which command.
// A shell goes round one cycle, and a mark ends each part of it:
//
//   at the prompt ──typed, run──▶ a command ──end, done──▶ the user's prompt hooks ──prompt, ready──▶ at the prompt
//
// It starts in the third part, with its startup files. Any mark can be lost, to an interrupt or to a command that
// overwrites the hooks, so each also stands in for the ones before it.
//
// When a shell is entered, the command that opened it is set aside. Steps count it as ended, but its record stays open
// until the shell below reports its exit code.

const LEAVES_SHELL = /^\s*(exit|logout)\b[^\n;&|]*$/;

/** All that `Commands` knows, as plain data. One command may appear in several places. */
export interface CommandsState {
  shells: readonly HookedShell[];
  line: LineState;
  openers: Command[];
  endedOpener: Command | undefined;
  active: Command | undefined;
  last: Command | undefined;
  interlude: Turn | undefined;
  hasOpenLine: boolean;
  endStatus: number | undefined;
}

interface CommandsParts extends Books {
  size: () => Size;
  cwd: string;
  stack: ShellStack;
  /** Takes the secrets out of a command's text. */
  blank: (text: string) => string;
  /** An entered shell has ended. */
  onLeave: () => void;
  /** The last command under an earlier server. */
  last?: CommandRecord;
}

export class Commands {
  readonly line = new PromptLine();
  readonly stack: ShellStack;
  readonly #parts: CommandsParts;
  /** The commands that opened the entered shells, outermost first. */
  readonly #openers: Command[] = [];
  /** The one among them that has just ended. */
  #endedOpener: Command | undefined;
  #active: Command | undefined;
  #last: Command | undefined;
  #interlude: Turn | undefined;
  #hasOpenLine = false;
  /** The latest input was a person's. So is a command that the shell starts by itself: it was typed ahead. */
  #isPersonTyping = false;
  #endStatus: number | undefined;

  constructor(parts: CommandsParts) {
    const { last: record } = parts;
    this.#parts = parts;
    this.stack = parts.stack;
    this.#interlude = this.shells && {};
    const ended = { ended: true, isOver: true };
    this.#last = record && { source: "run", text: record.command, named: true, createdAt: 0, record, ...ended };
  }

  /** Undefined while no shell is hooked, or about to be. */
  get shells(): ShellStack | undefined {
    return this.stack.isEmpty ? undefined : this.stack;
  }

  /** The shell's directory after its last command. */
  get cwd(): string {
    return this.shells?.top.cwd ?? this.#parts.cwd;
  }

  get active(): Command | undefined {
    return this.#active;
  }

  /** The last one that began, perhaps under an earlier server. */
  get last(): Command | undefined {
    return this.#last;
  }

  /** Defined while the shell runs its startup files or its prompt hooks, either of which may ask a question. */
  get interlude(): Turn | undefined {
    return this.#interlude;
  }

  /** What has the keyboard. Undefined at the shell's prompt. */
  get turn(): Turn | undefined {
    return this.#active && !this.#active.isOver ? this.#active : this.#interlude;
  }

  /** Whether a command that the shell has started is certainly what would get input now. */
  get isInCommand(): boolean {
    const active = this.#active;
    return active !== undefined && active.source !== "program" && !active.isOver && !active.mayBeAnswer;
  }

  /** The latest input, wherever it went, did not end its line. */
  get hasOpenLine(): boolean {
    return this.#hasOpenLine;
  }

  get state(): CommandsState {
    return {
      shells: this.stack.all,
      line: this.line.state,
      openers: this.#openers,
      endedOpener: this.#endedOpener,
      active: this.#active,
      last: this.#last,
      interlude: this.#interlude,
      hasOpenLine: this.#hasOpenLine,
      endStatus: this.#endStatus,
    };
  }

  /** Goes on from the state of an earlier server. The stack must be empty. */
  inherit(state: CommandsState): void {
    this.stack.inherit(state.shells);
    this.line.inherit(state.line);
    this.#openers.push(...state.openers);
    this.#endedOpener = state.endedOpener;
    this.#active = state.active;
    this.#last = state.last;
    this.#interlude = state.interlude;
    this.#hasOpenLine = state.hasOpenLine;
    this.#endStatus = state.endStatus;
    if (this.#active) this.#active.createdAt = performance.now();
  }

  /** The earlier server died while it read. It may have acted on marks that the state does not show, and lost others. */
  inheritGap(latest: CommandRecord | undefined): void {
    const active = this.#active;
    if (latest && latest.id > (this.#last?.record?.id ?? 0)) {
      const command = active && !active.record ? active : this.#create("typed", latest.command, true);
      this.#last = Object.assign(command, { record: latest, confirmed: true });
    }
    const command = this.#active;
    if (command?.record && command.record.id === latest?.id && latest.duration_ms !== null) {
      Object.assign(command.record, latest);
      command.ended = command.isOver = true;
      this.#active = this.#endStatus = undefined;
    }
    // Its start mark may be among the lost, and then it must not be said that it never ran.
    if (this.#active?.source === "run") this.#begin(this.#active);
    if (this.#active) this.#active.hasGap = true;
    this.#parts.log.append({ type: "gap", missed: 1, crash: true });
  }

  /** A command is about to be handed over, or a program that is no shell takes the session. */
  open(source: "run" | "program", text: string): Command {
    const command = this.#create(source, text, true);
    if (source === "program") this.#begin(command);
    this.#hasOpenLine = false;
    return command;
  }

  /** Input was typed. At the prompt, Enter starts a command, whose `name` the caller may know. */
  input(text: string, { name, byPerson = false }: { name?: string; byPerson?: boolean } = {}): void {
    this.#isPersonTyping = byPerson;
    this.#hasOpenLine = !/[\r\n\x03]$/.test(text);
    if (!this.shells?.isHooked || this.#active) return;
    // What a person types while the hooks run may be the password that one of them asks for. If it is a command after
    // all, the shell will say so.
    if (byPerson && this.#interlude) return;
    const keys = this.line.beforeEnter(text);
    const named = name !== undefined && !this.line.hasTyped;
    this.line.type(keys);
    if (keys !== text) this.#create("typed", named ? name : keys, named).mayBeAnswer = this.#interlude !== undefined;
  }

  output(data: Buffer): void {
    const active = this.#active;
    const { log } = this.#parts;
    // Not every shell says when a typed line starts to run, but each first ends the line's echo.
    const echoEnd = active?.source === "typed" && !active.record && !active.mayBeAnswer ? data.indexOf(0x0a) + 1 : 0;
    const first = echoEnd > 0 ? data.subarray(0, echoEnd) : data;
    log.append({ type: "output", data: first });
    if (!active?.record && active?.echoEndSeq === undefined) this.line.echo(first);
    if (!active || echoEnd === 0) return;
    active.echoEndSeq ??= log.lastSeq;
    // A line editor also ends lines while it redraws. So where the shell is going to speak, nothing is guessed.
    if (active.named || this.line.isPlain || !this.shells?.top.namesLines) this.#begin(active);
    if (echoEnd < data.length) log.append({ type: "output", data: data.subarray(echoEnd) });
  }

  mark(mark: Mark): void {
    this.#followStack();
    const active = this.#active;
    const { shells } = this;
    const { log } = this.#parts;
    const before = shells?.top;
    const status = statusOf(mark.payload);
    shells?.note(mark);
    switch (mark.kind) {
      case "typed":
        // If its end was lost, the exit code that comes next is another command's.
        if (active?.hasGap && active.confirmed) this.finish(null);
        if (this.#active?.source === "run") this.#active.accepted = true;
        else this.#noteTyped(this.#active ?? this.#create("typed", "", false), mark.payload);
        break;
      case "more":
        (active ?? this.#create("typed", "", false)).mayBeAnswer = false;
        if (active?.source === "typed") this.#begin(active);
        break;
      case "refused":
        this.#noteRefused();
        break;
      case "restarted":
        if (active) active.hasRestartedShell = true;
        break;
      case "run":
        if (active?.source === "run") this.#confirm(active);
        break;
      case "end":
        if (!active?.record) break;
        active.record.last_seq ??= log.lastSeq;
        active.isOver = true;
        this.#endStatus ??= status;
        this.#interlude ??= {};
        break;
      case "unread":
        if (active) active.leftInputUnread = true;
        break;
      case "done":
        if (active && !active.record && SYNTAX_ERRORS.includes(status)) this.#noteRejected(active);
        if (active?.record && before) active.noExitCode = whyNoExitCode(active, before, this.#endStatus ?? status);
        this.finish(active?.noExitCode ? null : (this.#endStatus ?? status ?? null));
        this.#interlude ??= {};
        break;
      case "prompt":
        if (active?.confirmed || (active && before?.pid === undefined)) this.finish(this.#endStatus ?? null);
        if (shells?.top.isPromptUnmarked) this.#interlude ??= {};
        else this.#endInterlude();
        break;
      case "ready":
        if (active?.confirmed) this.finish(this.#endStatus ?? status ?? null);
        this.#endInterlude();
        if (!this.#active) this.line.forget();
        if (!this.#active) this.line.noteDrawn();
        break;
      case "cleared":
        this.line.noteCleared();
        break;
      case "seen":
        if (this.turn) this.turn.seen = mark.payload;
        break;
    }
  }

  /** The shell has been seen reading at its prompt, with all earlier input taken. */
  notePrompt(): void {
    if (this.#active) this.finish(this.#endStatus ?? null);
    this.#endInterlude();
    this.line.noteDrawn();
  }

  /** A shell further down has been seen with the keyboard, so those above it have ended. */
  noteReturnTo(shell: HookedShell): void {
    while (this.stack.top.nonce !== shell.nonce) this.stack.drop(this.stack.top);
    this.#followStack();
    this.notePrompt();
  }

  /** Something asks although the hooks are over: a command in the prompt's own text. */
  noteQuestion(): void {
    if (!this.#active && !this.line.isDrawn) this.#interlude ??= {};
  }

  /** Another shell has taken over, and is about to be hooked. */
  noteNewShell(): void {
    this.finish(null);
    this.#interlude ??= {};
  }

  /** Ends the active command, if there is one. */
  finish(exitCode: number | null): void {
    const [active, opener] = [this.#active, this.#endedOpener];
    this.#active = this.#endedOpener = this.#endStatus = undefined;
    this.line.reset(this.#hasOpenLine && this.shells?.top.namesLines === true);
    if (active && active !== opener) {
      if (opener) active.shellExitCode = exitCode;
      // A command whose shell has ended under it was cut off, and may even still be running there.
      closeRecord(this.#parts, active, opener && !LEAVES_SHELL.test(active.text) ? null : exitCode);
    }
    if (opener) closeRecord(this.#parts, opener, exitCode);
  }

  /** The session's program has ended, and every shell with it. */
  finishAll(exitCode: number | null): void {
    this.#leave(0);
    this.finish(exitCode);
  }

  /** The mark that has just been admitted may be a newly entered shell's first, or come from a shell further down. */
  #followStack(): void {
    const depth = this.stack.entered?.depth ?? 0;
    const opener = this.#active;
    if (depth < this.#openers.length) this.#leave(depth);
    if (depth === this.#openers.length || !opener?.record) return;
    this.#openers.push(opener);
    opener.ended = opener.isOver = true;
    opener.record.last_seq = this.#parts.log.lastSeq;
    this.#parts.history.record(opener.record);
    this.#active = undefined;
    this.#hasOpenLine = false;
  }

  /** The marks that follow tell of the opener's end. A command that was active inside ends in the same way. */
  #leave(depth: number): void {
    const [opener, ...inner] = this.#openers.splice(depth);
    if (!opener) return;
    for (const command of inner.reverse()) closeRecord(this.#parts, command, null);
    // One that was on its way may have started.
    if (this.#active?.source === "run") this.#confirm(this.#active);
    this.#active ??= opener;
    this.#endedOpener = opener;
    this.#endStatus = undefined;
    this.#parts.onLeave();
  }

  #endInterlude(): void {
    if (this.#interlude) this.#interlude.isOver = true;
    this.#interlude = undefined;
  }

  #create(source: Command["source"], text: string, named: boolean): Command {
    this.#active = { source, text: shorten(this.#parts.blank(text)), named, createdAt: performance.now() };
    this.line.noteLeft();
    return this.#active;
  }

  #noteTyped(command: Command, text: string): void {
    this.line.noteAccepted(text);
    this.#confirm(command);
    rename(this.#parts, command, this.line.text(this.#parts.size()));
  }

  /** A typed line that the shell could not parse has no mark, but it has the shell's complaint and a status. */
  #noteRejected(command: Command): void {
    if (command.echoEndSeq === undefined) return;
    this.#begin(command);
    if (command.record) command.record.after_seq = command.echoEndSeq;
  }

  /** The shell is at its prompt again, and has run nothing. Its editor may still hold the line. */
  #noteRefused(): void {
    const command = this.#active;
    if (command?.source !== "typed" || command.confirmed) return;
    this.#noteRejected(command);
    command.noExitCode = "not_run";
    this.finish(null);
    this.line.noteRefused();
  }

  #confirm(command: Command): void {
    if (command.confirmed) return;
    command.confirmed = true;
    command.mayBeAnswer = false;
    command.seen = undefined;
    this.#endInterlude();
    // What came since the first line end was still the line editor's.
    if (command.record) command.record.after_seq = this.#parts.log.lastSeq;
    this.#begin(command);
  }

  #begin(command: Command): void {
    const { size } = this.#parts;
    if (command.record) return;
    if (!command.named) command.text = shorten(this.line.text(size()));
    if (command.source === "typed" && !command.confirmed && command.text.trim() === "") return;
    const id = (this.#last?.record?.id ?? 0) + 1;
    const by_person = (command.source === "typed" && this.#isPersonTyping) || undefined;
    this.#last = command;
    openRecord(this.#parts, command, { id, cwd: this.cwd, shell: this.stack.entered, by_person, size: size() });
  }
}
