import { KIB, LIMITS } from "../protocol/limits.ts";
import type { Size } from "../protocol/terminal.ts";
import type { Mark } from "../pty/marks.ts";
import { plainText } from "../pty/reader/output-reader.ts";
import type { EventLog } from "./log/event-log.ts";
import type { CommandRecord, History } from "./log/history.ts";

/** Enough for the echo of any line that a person types. */
const MAX_ECHO_BYTES = 16 * KIB;

/** One command of a shell, or the whole run of a program that is no shell. */
export interface Command {
  readonly source: "run" | "typed" | "program";
  text: string;
  /** False while `text` is only a guess from the keys; the shell's echo then names the command. */
  readonly named: boolean;
  readonly createdAt: number;
  /** Set once it has begun. An empty line never begins. */
  record?: CommandRecord;
  /** The shell has said that it is running it. */
  confirmed?: boolean;
  ended?: boolean;
  /** Input that it leaves unread will be thrown away; and some was. */
  isGuarded?: boolean;
  leftInputUnread?: boolean;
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
  /** The one that a step last reported as wanting input, until a caller has answered or signalled it. */
  asking: Command | undefined;
  /** The hooks have reported, so the shell is past its startup files. */
  isHooked = false;
  isPromptDrawn = false;
  /** Something has been typed on the prompt's line. */
  hasTyped = false;
  /** What has been typed there, and what the shell has made of it. */
  #keys = "";
  #echo: Buffer[] = [];
  #echoBytes = 0;
  #endStatus: number | undefined;

  constructor(parts: { log: EventLog; history: History; size: () => Size; cwd: string; last?: CommandRecord }) {
    this.#log = parts.log;
    this.#history = parts.history;
    this.#size = parts.size;
    this.cwd = parts.cwd;
    const { last: record } = parts;
    this.last = record && { source: "run", text: record.command, named: true, createdAt: 0, record, ended: true };
  }

  /** A command is about to be handed over, or the session's own program starts. */
  open(source: "run" | "program", text: string): Command {
    const command = this.#create(source, text, true);
    if (source === "program") this.#begin(command);
    return command;
  }

  /** Input was typed. At the prompt, Enter starts a command, whose `name` the caller may know. */
  input(text: string, name?: string): void {
    if (!this.isHooked || this.active) return;
    if (!this.hasTyped) this.#forgetEcho();
    if (this.#keys.length < MAX_ECHO_BYTES) this.#keys += text.split(/[\r\n]/, 1)[0];
    const named = name !== undefined && !this.hasTyped;
    if (/[\r\n]/.test(text)) this.#create("typed", named ? name : (text.split(/[\r\n]/, 1)[0] ?? ""), named);
    this.hasTyped = true;
  }

  output(data: Buffer): void {
    const { active } = this;
    // Not every shell says when a typed line starts to run, but each first ends the line's echo.
    const echoEnd = active?.source === "typed" && !active.record ? data.indexOf(0x0a) + 1 : 0;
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
    if (kind === "typed" && active?.source !== "run") this.#confirm(active ?? this.#create("typed", "", false));
    if (kind === "unread" && active) active.leftInputUnread = true;
    if (kind === "end" && active?.record) {
      active.record.last_seq ??= this.#log.lastSeq;
      this.#endStatus ??= status;
      this.cwd = cwd ?? this.cwd;
    }
    // `ready` stands in for `done` where PROMPT_COMMAND is read-only, or a typed command has overwritten it.
    if (kind === "done" || (kind === "ready" && status !== undefined && (active?.confirmed || !this.isHooked))) {
      this.cwd = cwd ?? this.cwd;
      this.isHooked = true;
      this.finish(this.#endStatus ?? status ?? null);
    }
    if (kind === "ready" && !this.active) {
      this.isPromptDrawn = true;
      this.#forgetEcho();
    }
  }

  /** Ends the active command, if there is one. */
  finish(exitCode: number | null): void {
    const { active } = this;
    if (active?.source === "run") this.#begin(active);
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

  #create(source: Command["source"], text: string, named: boolean): Command {
    this.active = { source, text: shorten(text), named, createdAt: performance.now() };
    this.isPromptDrawn = false;
    return this.active;
  }

  #confirm(command: Command): void {
    if (command.confirmed) return;
    command.confirmed = true;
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
