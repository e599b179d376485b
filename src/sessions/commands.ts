import type { EventLog } from "../log/event-log.ts";
import type { CommandRecord, History } from "../log/history.ts";
import { KIB, LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Mark } from "../pty/marks.ts";
import { plainText } from "../pty/reader/output-reader.ts";
import type { Dialect } from "./hooks.ts";

/** Enough for the echo of any line that a person types. */
const MAX_ECHO_BYTES = 16 * KIB;

/** Whatever has the keyboard for a while: a command, or the shell's startup files or prompt hooks. */
export interface Turn {
  ended?: boolean;
}

/** One command of a shell, or the whole run of a program that is no shell. */
export interface Command extends Turn {
  readonly source: "run" | "typed" | "program";
  text: string;
  /** False while `text` is only a guess from the keys; the shell's echo then names the command. */
  readonly named: boolean;
  readonly createdAt: number;
  /** Set once it has begun. An empty line never begins, and neither does a `run` that the shell does not take. */
  record?: CommandRecord;
  /** The shell has said that it has accepted the line; and that it is running the command. */
  accepted?: boolean;
  confirmed?: boolean;
  /** It was typed while prompt hooks ran, so it may be the answer to one of them and no command at all. */
  mayBeAnswer?: boolean;
  /** A step has told its caller how it ended. */
  isReported?: boolean;
  /** Input that it leaves unread will be thrown away; and some was. */
  isGuarded?: boolean;
  leftInputUnread?: boolean;
}

/** The shell that last announced a prompt. */
export interface HookedShell {
  dialect: Dialect;
  pid: number;
  /** Its line editor has the keys of `hooks.ts`. */
  hasKeys: boolean;
}

interface CommandsParts {
  log: EventLog;
  history: History;
  size: () => Size;
  cwd: string;
  isShell: boolean;
  last?: CommandRecord;
}

/** Follows a session's marks, input and output, to know which command is active and which output is its own. */
export class Commands {
  readonly #log: EventLog;
  readonly #history: History;
  readonly #size: () => Size;
  /** The shell's directory after its last command. */
  cwd: string;
  active: Command | undefined;
  /** The last one that began, perhaps under an earlier server. */
  last: Command | undefined;
  /** Set while the shell runs its startup files or its prompt hooks, either of which may ask a question. */
  interlude: Turn | undefined;
  /** Undefined until the hooks have reported, which they do once the shell is past its startup files. */
  shell: HookedShell | undefined;
  /** The hooks cannot mark this shell's prompt: PROMPT_COMMAND is read-only, and rewrites PS1. */
  isPromptUnmarked = false;
  /** A new shell has been told to load the hooks, and has not reported yet. */
  isHooking = false;
  isPromptDrawn = false;
  /** Something has been typed on the prompt's line. */
  hasTyped = false;
  /** The latest input, wherever it went, did not end its line. */
  hasOpenLine = false;
  /** How often the line editor has confirmed an empty line. */
  clearCount = 0;
  /** What the last step said was active, and the command that that step was about. */
  #told: { turn: Turn; command: Command | undefined } | undefined;
  /** What has been typed on the prompt's line, and what the shell has made of it. */
  #keys = "";
  #echo: Buffer[] = [];
  #echoBytes = 0;
  #endStatus: number | undefined;

  constructor(parts: CommandsParts) {
    this.#log = parts.log;
    this.#history = parts.history;
    this.#size = parts.size;
    this.cwd = parts.cwd;
    this.interlude = parts.isShell ? {} : undefined;
    const { last: record } = parts;
    const over = { ended: true, isReported: true };
    this.last = record && { source: "run", text: record.command, named: true, createdAt: 0, record, ...over };
  }

  /** What the caller believes to have the keyboard, from the last step's reply. It may have ended since. */
  get told(): { turn: Turn; command: Command | undefined } | undefined {
    return this.#told?.command?.isReported && this.#told.turn === this.#told.command ? undefined : this.#told;
  }

  /** A step replies about `command`. `turn` is what it says is still active. */
  noteReply(command: Command | undefined, turn: Turn | undefined): void {
    this.#told = turn && { turn, command };
    if (command && !turn) command.isReported = true;
  }

  /** The command whose end no step has reported, if there is one. It counts as reported from here on. */
  takeUnreported(): CommandRecord | undefined {
    const command = [this.#told?.command, this.last].find((each) => each?.record && each.ended && !each.isReported);
    this.noteReply(command, undefined);
    return command?.record;
  }

  /** A caller has typed without a step. If that started a command, it no longer believes an earlier one to be active. */
  noteRawInput(): void {
    if (this.active && this.#told?.turn.ended) this.#told = undefined;
  }

  /** A command is about to be handed over, or the session's own program starts. */
  open(source: "run" | "program", text: string): Command {
    const command = this.#create(source, text, true);
    if (source === "program") this.#begin(command);
    this.hasOpenLine = false;
    return command;
  }

  /** Input was typed. At the prompt, Enter starts a command, whose `name` the caller may know. */
  input(text: string, name?: string): void {
    this.hasOpenLine = !/[\r\n\x03]$/.test(text);
    if (!this.shell || this.active) return;
    if (!this.hasTyped) this.#forgetEcho();
    if (this.#keys.length < MAX_ECHO_BYTES) this.#keys += text.split(/[\r\n]/, 1)[0];
    const named = name !== undefined && !this.hasTyped;
    if (/[\r\n]/.test(text)) {
      const command = this.#create("typed", named ? name : (text.split(/[\r\n]/, 1)[0] ?? ""), named);
      command.mayBeAnswer = this.interlude !== undefined;
    }
    this.hasTyped = true;
  }

  output(data: Buffer): void {
    const { active } = this;
    // Not every shell says when a typed line starts to run, but each first ends the line's echo.
    const echoEnd = active?.source === "typed" && !active.record && !active.mayBeAnswer ? data.indexOf(0x0a) + 1 : 0;
    const first = echoEnd > 0 ? data.subarray(0, echoEnd) : data;
    this.#log.append({ type: "output", data: first });
    if (!active?.record && this.#echoBytes < MAX_ECHO_BYTES) {
      this.#echo.push(first);
      this.#echoBytes += first.length;
    }
    if (!active || echoEnd === 0) return;
    this.#begin(active);
    if (echoEnd < data.length) this.#log.append({ type: "output", data: data.subarray(echoEnd) });
  }

  mark({ kind, payload }: Mark): void {
    const { active } = this;
    const [, code, cwd] = /^(\d+)?(?:;(.*))?$/s.exec(payload) ?? [];
    const status = code === undefined ? undefined : Number(code);
    if (kind === "run" && active?.source === "run") this.#confirm(active);
    if (kind === "typed" && active?.source === "run") active.accepted = true;
    else if (kind === "typed") this.#confirm(active ?? this.#create("typed", "", false));
    if (kind === "more") (active ?? this.#create("typed", "", false)).mayBeAnswer = false;
    if (kind === "unread" && active) active.leftInputUnread = true;
    if (kind === "end" && active?.record) {
      active.record.last_seq ??= this.#log.lastSeq;
      this.#endStatus ??= status;
      this.cwd = cwd ?? this.cwd;
    }
    if (kind === "done") {
      this.cwd = cwd ?? this.cwd;
      this.finish(this.#endStatus ?? status ?? null);
      this.interlude ??= {};
    }
    if (kind === "prompt") this.#onPrompt(payload);
    if (kind === "ready") this.#onReady(status);
    if (kind === "cleared") this.clearCount++;
  }

  /** Ends the active command, if there is one. */
  finish(exitCode: number | null): void {
    const { active } = this;
    this.active = this.#endStatus = undefined;
    this.isPromptDrawn = this.hasTyped = false;
    this.#forgetEcho();
    if (active) active.ended = true;
    if (!active?.record) return;
    const { record } = active;
    record.last_seq ??= this.#log.lastSeq;
    record.exit_code = exitCode;
    record.duration_ms = Date.now() - record.started_at;
    this.#log.append({ type: "done", id: record.id, exit_code: exitCode });
    this.#history.record(record);
  }

  /** A shell has taken the hooked one's place, and is about to be hooked in turn. */
  expectNewShell(): void {
    if (this.active) this.active.isReported = true;
    this.finish(null);
    this.shell = undefined;
    this.isHooking = true;
    this.interlude ??= {};
  }

  /** The shell has been seen reading at its prompt, with all earlier input taken. */
  notePrompt(): void {
    if (this.active) this.finish(this.#endStatus ?? null);
    this.#endInterlude();
    this.isPromptDrawn = true;
  }

  #onPrompt(payload: string): void {
    const [dialect, pid, editor, early] = payload.split(";");
    if (this.active && (this.active.confirmed || !this.shell)) this.finish(this.#endStatus ?? null);
    this.shell = { dialect: dialect as Dialect, pid: Number(pid), hasKeys: editor === "keys" };
    this.isHooking = false;
    this.isPromptUnmarked = Boolean(early);
    if (early) this.interlude ??= {};
    else this.#endInterlude();
  }

  #onReady(status: number | undefined): void {
    // It stands in for `done` where a typed command has overwritten the hooks, or an interrupt has skipped them.
    if (this.active?.confirmed) this.finish(this.#endStatus ?? status ?? null);
    this.#endInterlude();
    this.isPromptUnmarked = false;
    if (this.active) return;
    this.isPromptDrawn = true;
    this.#forgetEcho();
  }

  #endInterlude(): void {
    if (this.interlude) this.interlude.ended = true;
    this.interlude = undefined;
  }

  #create(source: Command["source"], text: string, named: boolean): Command {
    this.active = { source, text: shorten(text), named, createdAt: performance.now() };
    this.isPromptDrawn = false;
    return this.active;
  }

  #confirm(command: Command): void {
    if (command.confirmed) return;
    command.confirmed = true;
    command.mayBeAnswer = false;
    this.#endInterlude();
    // What came since the first line end was still the line editor's.
    if (command.record) command.record.after_seq = this.#log.lastSeq;
    this.#begin(command);
  }

  #begin(command: Command): void {
    if (command.record) return;
    if (!command.named) command.text = shorten(this.#typedLine());
    if (command.source === "typed" && !command.confirmed && command.text.trim() === "") return;
    const id = (this.last?.record?.id ?? 0) + 1;
    command.record = {
      id,
      command: command.text,
      cwd: this.cwd,
      exit_code: null,
      started_at: Date.now(),
      duration_ms: null,
      size: this.#size(),
      after_seq: this.#log.append({ type: "command", id, command: command.text }),
    };
    this.last = command;
    this.#history.record(command.record);
  }

  /** Plain keys are the line. Only the echo tells what editing, completion or history has made of others. */
  #typedLine(): string {
    const isPlain = this.#keys !== "" && !/[\x00-\x1f\x7f]/.test(this.#keys);
    return (isPlain ? this.#keys : plainText(Buffer.concat(this.#echo), this.#size())).trim();
  }

  #forgetEcho(): void {
    this.#keys = "";
    this.#echo = [];
    this.#echoBytes = 0;
  }
}

function shorten(text: string): string {
  return text.length > LIMITS.recordedCommandLength ? `${text.slice(0, LIMITS.recordedCommandLength)}…` : text;
}
