import { appendFileSync, createReadStream } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { errnoOf } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { CommandInfo } from "../protocol/operations.ts";
import type { Size } from "../protocol/terminal.ts";
import { parseRecord } from "../settings/record-file.ts";

const VERSION = 1;

/** A command, and where its output lies in the log: after `after_seq`, up to `last_seq`. */
export interface CommandRecord extends CommandInfo {
  size: Size;
  after_seq: number;
  last_seq?: number;
}

/** A session's commands, as JSON lines. Each is written when it starts and again when it ends. */
export class History {
  readonly #path: string;
  /** Also kept in memory, so that the last command's output can be found when the disk is full. */
  #latest: CommandRecord | undefined;
  /** Of the last command to start. One that has opened an entered shell is written again after later ones. */
  #lastId: number | undefined;

  constructor(directory: string) {
    this.#path = join(directory, "commands.jsonl");
  }

  record(command: CommandRecord): void {
    this.#latest = command;
    if (command.last_seq === undefined) this.#lastId = command.id;
    try {
      // The line break comes first, so that a torn line spoils no other.
      appendFileSync(this.#path, `\n${JSON.stringify({ version: VERSION, ...command })}`, { mode: 0o600 });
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

  /** The latest commands, oldest first. */
  async list(): Promise<CommandRecord[]> {
    const commands = new Map<number, CommandRecord>();
    for await (const command of this.#read()) {
      commands.set(command.id, command);
      commands.delete(command.id - LIMITS.listedCommands);
    }
    return [...commands.values()];
  }

  async *#read(): AsyncGenerator<CommandRecord> {
    try {
      for await (const line of createInterface({ input: createReadStream(this.#path) })) {
        const command = parseRecord<CommandRecord>(line, VERSION);
        if (command) yield command;
      }
    } catch (error) {
      if (errnoOf(error) !== "ENOENT") throw error;
    }
    if (this.#latest) yield this.#latest;
  }
}
