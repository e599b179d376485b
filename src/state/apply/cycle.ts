// Follows a session's marks, input and output, to know who has the keyboard and which output belongs to which command.
// A shell goes round one cycle, and a mark ends each part of it:
//
//   at the prompt ──typed, run──▶ a command ──end, done──▶ the user's prompt hooks ──prompt, ready──▶ at the prompt
//
// A new shell starts in the third part, with its startup files. Any mark can be lost, to an interrupt or to a command
// that overwrites the hooks, so each mark also stands in for the ones before it.
//
// When a shell is entered, the command that opened it is set aside. Steps count it as ended, but its record stays open
// until the shell below reports its exit code.
import type { CommandRecord } from "../../log/history.ts";
import { type Mark, statusOf } from "../../pty/marks.ts";
import type { HookedShell } from "../../shell/hooked-shell.ts";
import type { Command } from "../command.ts";
import { Commands } from "../commands.ts";
import { EMPTY_LINE, isPlain, textOf } from "../prompt-line.ts";
import type { CommandsState, SessionState } from "../state.ts";
import type { Effects } from "./effects.ts";
import { mayFollowLostEnd, SYNTAX_ERRORS, whyNoExitCode } from "./exit-code.ts";
import { addAccepted, addEcho, takeEchoForPrompt, typeUntilEnter } from "./line.ts";
import { advance, closeRecord, endOutput, openRecord, rename, shorten } from "./records.ts";
import { learnedFrom, returnTo, updateTop } from "./shells.ts";
import { update } from "./update.ts";

const LEAVES_SHELL = /^\s*(exit|logout)\b[^\n;&|]*$/;

/** Carries out one change. It keeps nothing between changes. */
export class Cycle {
  readonly #state: SessionState;
  readonly #commands: CommandsState;
  readonly #view: Commands;
  readonly #effects: Effects;

  constructor(state: SessionState, effects: Effects) {
    this.#state = state;
    this.#commands = state.commands;
    this.#view = new Commands(state);
    this.#effects = effects;
  }

  open(source: "run" | "program", text: string): void {
    const command = this.#create(source, text, true);
    if (source === "program") this.#begin(command);
    update(this.#commands, { hasOpenLine: false });
  }

  /** Follows typed keys. At the prompt, Enter starts a command. */
  keys(text: string, name: string | undefined, byPerson: boolean): void {
    const { shells, active, interlude, line } = this.#view;
    update(this.#commands, { isPersonTyping: byPerson, hasOpenLine: !/[\r\n\x03]$/.test(text) });
    if (!shells?.isHooked || active) return;
    // What a person types while the hooks run may be the password that one of them asks for. If it is a command after
    // all, the shell will say so.
    if (byPerson && interlude) return;
    const named = name !== undefined && !line.hasTyped;
    const keys = typeUntilEnter(line, text);
    if (keys !== text) this.#create("typed", named ? name : keys, named, interlude ? "maybe_answer" : "sent");
  }

  output(data: Buffer): void {
    const { shells, active, line } = this.#view;
    const { log } = this.#effects;
    // Not every shell says when a typed line starts to run, but each first ends the line's echo.
    const echoEnd = active?.source === "typed" && active.phase === "sent" ? data.indexOf(0x0a) + 1 : 0;
    const first = echoEnd > 0 ? data.subarray(0, echoEnd) : data;
    log.append({ type: "output", data: first });
    if (!active?.record && active?.echoEndSeq === undefined) addEcho(line, first);
    if (!active || echoEnd === 0) return;
    update(active, { echoEndSeq: active.echoEndSeq ?? log.lastSeq });
    // A line editor also ends lines while it redraws. So if a mark is going to name the line, nothing is guessed.
    if (active.named || isPlain(line) || !shells?.top.namesLines) this.#begin(active);
    if (echoEnd < data.length) log.append({ type: "output", data: data.subarray(echoEnd) });
  }

  /** The mark must be one that the stack `admits`. */
  mark(mark: Mark): void {
    const { stack, turn } = this.#view;
    if (mark.kind === "seen") {
      if (turn) update(turn, { seen: mark.payload });
      return;
    }
    returnTo(this.#state, mark.nonce);
    const before = stack.top;
    updateTop(this.#state, { count: mark.count, hasGap: false });
    this.#followStack();
    if (this.#commands.active?.record && mayFollowLostEnd(mark, before)) this.finish(this.#commands.endStatus ?? null);
    updateTop(this.#state, learnedFrom(mark, stack.top));
    this.#followMark(mark, before);
  }

  notePrompt(): void {
    if (this.#commands.active) this.finish(this.#commands.endStatus ?? null);
    this.#endInterlude();
    update(this.#state.line, { isDrawn: true });
    updateTop(this.#state, { hasGap: false });
  }

  noteReturnTo({ nonce }: HookedShell): void {
    returnTo(this.#state, nonce);
    this.#followStack();
    this.notePrompt();
  }

  /**
   * Repairs the state after a crash. The earlier sidecar may have acted on marks that the state does not show, and may
   * have lost others.
   */
  noteGap(latest: CommandRecord | undefined): void {
    const commands = this.#commands;
    if (latest && latest.id > (commands.last?.record?.id ?? 0)) {
      const { active } = commands;
      const started = active && !active.record ? active : this.#create("typed", latest.command, true);
      update(started, { record: latest, isConfirmed: true, phase: "running" });
      update(commands, { last: started });
    }
    if (latest && commands.active?.record?.id === latest.id && latest.duration_ms !== null) {
      update(commands.active.record, latest);
      advance(commands.active, "ended");
      update(commands, { active: undefined, endStatus: undefined });
    }
    // The start mark of a `run` may be among the lost ones, and then nobody must be told that it never ran.
    if (commands.active?.source === "run") this.#begin(commands.active);
    if (commands.active) update(commands.active, { hasGap: true });
    update(this.#state, { shells: this.#state.shells.map((shell) => ({ ...shell, hasGap: true })) });
    this.#effects.log.append({ type: "gap", missed: 1, crash: true });
  }

  beginInterlude(): void {
    if (!this.#commands.interlude) update(this.#commands, { interlude: { phase: "running" } });
  }

  /** Ends the active command, if there is one. */
  finish(exitCode: number | null): void {
    const { active, endedOpener: opener, hasOpenLine } = this.#commands;
    update(this.#commands, { active: undefined, endedOpener: undefined, endStatus: undefined });
    update(this.#state.line, {
      ...EMPTY_LINE,
      hasTypeAhead: hasOpenLine && this.#view.shells?.top.namesLines === true,
    });
    update(this.#state.typing, { message: undefined });
    if (active && active !== opener) {
      if (opener) update(active, { shellExitCode: exitCode });
      // A command whose shell has ended under it was cut off, and may even still be running there.
      closeRecord(this.#effects, active, opener && !LEAVES_SHELL.test(active.text) ? null : exitCode);
    }
    if (opener) closeRecord(this.#effects, opener, exitCode);
  }

  /** The session's program has ended, and every shell with it. */
  finishAll(exitCode: number | null): void {
    this.#leave(0);
    this.finish(exitCode);
  }

  /** `before` is the shell as it was before the mark. */
  #followMark({ kind, payload }: Mark, before: HookedShell): void {
    const { active, endStatus } = this.#commands;
    const { line, stack } = this.#view;
    const status = endStatus ?? statusOf(payload);
    switch (kind) {
      case "typed":
        this.#noteTyped(payload);
        break;
      case "more":
        advance(active ?? this.#create("typed", "", false), "sent");
        if (active?.source === "typed") this.#begin(active);
        break;
      case "refused":
        this.#noteRefused();
        break;
      case "restarted":
        if (active) update(active, { hasRestartedShell: true });
        break;
      case "run":
        if (active?.source === "run") this.#confirm(active);
        break;
      case "end":
        if (!active?.record) break;
        endOutput(this.#effects, active);
        advance(active, "over");
        update(this.#commands, { endStatus: status });
        this.beginInterlude();
        break;
      case "unread":
        if (active) update(active, { leftInputUnread: true });
        break;
      case "done":
        if (active && !active.record && SYNTAX_ERRORS.includes(status)) this.#noteRejected(active);
        if (active?.record) update(active, { noExitCode: whyNoExitCode(active, before, status) });
        this.finish(active?.noExitCode ? null : (status ?? null));
        this.beginInterlude();
        break;
      case "prompt":
        if (active?.isConfirmed || (active && before.pid === undefined)) this.finish(endStatus ?? null);
        if (stack.top.isPromptUnmarked) this.beginInterlude();
        else this.#endInterlude();
        break;
      case "ready":
        if (active?.isConfirmed) this.finish(status ?? null);
        this.#endInterlude();
        if (this.#commands.active) break;
        takeEchoForPrompt(line);
        update(line, { isDrawn: true });
        break;
      case "cleared":
        update(line, { clearCount: line.clearCount + 1 });
        break;
    }
  }

  /** Sets an opener aside once its entered shell has written a first mark, or ends it once a lower shell is back. */
  #followStack(): void {
    const depth = this.#view.stack.entered?.depth ?? 0;
    const { active: opener, openers } = this.#commands;
    if (depth < openers.length) this.#leave(depth);
    if (depth <= openers.length || !opener?.record) return;
    update(this.#commands, { openers: [...openers, opener], active: undefined, hasOpenLine: false });
    advance(opener, "opened_shell");
    update(opener.record, { last_seq: this.#effects.log.lastSeq });
    this.#effects.history.record(opener.record);
  }

  /** The entered shells above `depth` have ended. The marks that follow end their opener, and any command inside. */
  #leave(depth: number): void {
    const { openers, active } = this.#commands;
    const [opener, ...inner] = openers.slice(depth);
    if (!opener) return;
    for (const command of inner.reverse()) closeRecord(this.#effects, command, null);
    // A `run` that was on its way may have started.
    if (active?.source === "run") this.#confirm(active);
    const ending = { active: active ?? opener, endedOpener: opener, endStatus: undefined };
    update(this.#commands, { openers: openers.slice(0, depth), ...ending });
    // The input that is still queued was meant for the shell that has ended.
    this.#effects.discardPendingInput();
  }

  #endInterlude(): void {
    const { interlude } = this.#commands;
    if (interlude) advance(interlude, "ended");
    update(this.#commands, { interlude: undefined });
  }

  #create(source: Command["source"], text: string, named: boolean, phase: Command["phase"] = "sent"): Command {
    const active = { phase, source, text: shorten(this.#effects.blank(text)), named, createdAt: performance.now() };
    update(this.#commands, { active });
    update(this.#state.line, { isDrawn: false });
    return active;
  }

  /** The shell has accepted a line, and starts to run it. */
  #noteTyped(text: string): void {
    const commands = this.#commands;
    const { line, terminal } = this.#state;
    // If a crash has lost the active command's end, the exit code that comes next is the new line's.
    if (commands.active?.hasGap && commands.active.isConfirmed) this.finish(null);
    const command = commands.active ?? this.#create("typed", "", false);
    if (command.source === "run") {
      advance(command, "accepted");
      return;
    }
    addAccepted(line, text);
    this.#confirm(command);
    rename(this.#effects, command, textOf(line, terminal.size));
  }

  /** Records a typed line that the shell could not parse. No mark starts it, but it has an error and a status. */
  #noteRejected(command: Command): void {
    if (command.echoEndSeq === undefined) return;
    this.#begin(command);
    if (command.record) update(command.record, { after_seq: command.echoEndSeq });
  }

  /** The shell is at its prompt again, and has run nothing. Its editor may still hold the line. */
  #noteRefused(): void {
    const command = this.#commands.active;
    if (command?.source !== "typed" || command.isConfirmed) return;
    this.#noteRejected(command);
    update(command, { noExitCode: "not_run" });
    this.finish(null);
    update(this.#state.line, { isRefused: true });
  }

  #confirm(command: Command): void {
    if (command.isConfirmed) return;
    update(command, { isConfirmed: true, seen: undefined });
    this.#endInterlude();
    // The output since the first line end was still the line editor's.
    if (command.record) update(command.record, { after_seq: this.#effects.log.lastSeq });
    this.#begin(command);
  }

  #begin(command: Command): void {
    const { line, last, cwd, stack } = this.#view;
    const { size } = this.#state.terminal;
    if (command.record) return;
    if (!command.named) update(command, { text: shorten(textOf(line, size)) });
    if (command.source === "typed" && !command.isConfirmed && command.text.trim() === "") return;
    const id = (last?.record?.id ?? 0) + 1;
    const by_person = (command.source === "typed" && this.#commands.isPersonTyping) || undefined;
    update(this.#commands, { last: command });
    openRecord(this.#effects, command, { id, cwd, shell: stack.entered, by_person, size });
  }
}
