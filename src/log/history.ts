import { appendFileSync, createReadStream, existsSync, openSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { KIB, LIMITS } from "../protocol/limits.ts";
import type { CommandInfo } from "../protocol/replies.ts";
import type { Size } from "../protocol/terminal.ts";
import { parseRecord } from "../settings/record-file.ts";

const VERSION = 1;
/** Each of the two files may take 1/`perLog` of the log's size, but at least room for a few of the longest commands. */
const FILE = { perLog: 8, minBytes: 256 * KIB };

/** A command, and where its output lies in the log: after `after_seq`, up to `last_seq`. */
export interface CommandRecord extends CommandInfo {
  size: Size;
  after_seq: number;
  last_seq?: number;
}

/** What callers are told of a command. */
export function describeCommand({
  size: _size,
  after_seq: _after,
  last_seq: _last,
  ...info
}: CommandRecord): CommandInfo {
  return info;
}

/**
 * A session's commands, as JSON lines. Each command is written when it starts and again when it ends. There are two
 * files: when the newer is full it replaces the older, so the oldest commands go.
 */
export class History {
  readonly #path: string;
  readonly #olderPath: string;
  readonly #maxBytes: number;
  #bytes: number | undefined;
  /** The record written last. It stays in memory, so that its output can be found even when the disk is full. */
  #latest: CommandRecord | undefined;
  /** The id of the last command to start. `#latest` may be an earlier one, which opened an entered shell. */
  #lastId: number | undefined;
  #lastExitCode: Promise<number | null> | undefined;

  constructor(directory: string, logBytes: number) {
    this.#path = join(directory, "commands.jsonl");
    this.#olderPath = join(directory, "commands.1.jsonl");
    this.#maxBytes = Math.max(logBytes / FILE.perLog, FILE.minBytes);
  }

  record(command: CommandRecord): void {
    this.#latest = command;
    if (command.last_seq === undefined) this.#lastId = command.id;
    if (command.duration_ms !== null) this.#lastExitCode = Promise.resolve(command.exit_code);
    try {
      // The line break comes first, so that a torn line spoils no other.
      const line = Buffer.from(`\n${JSON.stringify({ version: VERSION, ...command })}`);
      this.#bytes ??= statSync(this.#path, { throwIfNoEntry: false })?.size ?? 0;
      if (this.#bytes >= this.#maxBytes) {
        this.#bytes = 0;
        renameSync(this.#path, this.#olderPath);
      }
      this.#bytes += line.length;
      appendFileSync(this.#path, line, { mode: 0o600 });
    } catch {
      // A terminal goes on when its disk is full.
    }
  }

  /** The command with this id, or the last one. */
  async find(id?: number): Promise<CommandRecord | undefined> {
    if (this.#latest && id === this.#latest.id) return this.#latest;
    if (this.#latest && id === undefined && this.#latest.id === this.#lastId) return this.#latest;
    let found: CommandRecord | undefined;
    for await (const command of this.#read()) {
      if (id === undefined ? command.id >= (found?.id ?? 0) : command.id === id) found = command;
    }
    return found;
  }

  /** The exit code of the last command that has ended. Null if there is none, or if nobody saw its code. */
  lastExitCode(): Promise<number | null> {
    this.#lastExitCode ??= this.list().then(
      (commands) => commands.findLast(({ duration_ms }) => duration_ms !== null)?.exit_code ?? null,
      () => null,
    );
    return this.#lastExitCode;
  }

  /** The latest commands, oldest first. */
  async list(): Promise<CommandRecord[]> {
    const commands = new Map<number, CommandRecord>();
    for await (const command of this.#read()) {
      commands.set(command.id, command);
      commands.delete(command.id - LIMITS.listedCommands);
    }
    return [...commands.values()].sort((one, other) => one.id - other.id);
  }

  async *#read(): AsyncGenerator<CommandRecord> {
    // Open both files in one turn of the event loop, since `record` may rename one to the other in between.
    const inputs = [this.#olderPath, this.#path]
      .filter((path) => existsSync(path))
      .map((path) => createReadStream(path, { fd: openSync(path, "r") }));
    try {
      for (const input of inputs) {
        for await (const line of createInterface({ input })) {
          const command = parseRecord<CommandRecord>(line, VERSION);
          if (command) yield command;
        }
      }
    } finally {
      for (const input of inputs) input.destroy();
    }
    if (this.#latest) yield this.#latest;
  }
}
