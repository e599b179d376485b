import { createHash, randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { chmod, mkdir, readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import type { ConversationSummary } from "../protocol/chat.ts";
import { errnoOf, messageOf, TagentError } from "../protocol/errors.ts";
import { KIB, LIMITS } from "../protocol/limits.ts";
import { SerialQueue } from "../protocol/serial-queue.ts";
import { type StoredMessage, storedMessageSchema } from "./messages.ts";

const VERSION = 1;
const FILE_NAME = /^[0-9a-f]{64}\.jsonl$/;
/** Enough for a header with the longest name and title, even if every character is escaped. */
const HEADER_BYTES = 4 * KIB;

const versionSchema = z.object({ version: z.int() });
const summarySchema = z.object({
  name: z.string(),
  title: z.string(),
  titled: z.boolean().optional(),
  created_at: z.iso.datetime(),
  updated_at: z.iso.datetime(),
});

interface Conversation extends ConversationSummary {
  messages: StoredMessage[];
}

/**
 * One file for each conversation: a line of JSON with the version and the summary, so that listing reads little, and a
 * line with the messages. The caller must not change one conversation's messages concurrently. Reading and `setTitle`
 * are safe at any time.
 */
export class ConversationStore {
  readonly #directory: string;
  readonly #warn: (message: string) => void;
  #lastTime = 0;
  readonly #creations = new SerialQueue();
  readonly #changes = new Map<string, SerialQueue>();

  constructor(directory: string, warn: (message: string) => void) {
    this.#directory = directory;
    this.#warn = warn;
  }

  async list(): Promise<ConversationSummary[]> {
    const summaries: ConversationSummary[] = [];
    for (const file of await this.#files()) {
      const path = join(this.#directory, file);
      try {
        summaries.push(await readHeader(path));
      } catch (error) {
        if (errnoOf(error) !== "ENOENT") this.#warn(`${path} is not listed: ${messageOf(error)}`);
      }
    }
    return summaries.sort((first, second) => second.updated_at.localeCompare(first.updated_at));
  }

  /** The conversation's summary, or undefined if the conversation does not exist or cannot be read. */
  summary(name: string): Promise<ConversationSummary | undefined> {
    return readHeader(this.#pathOf(name)).catch(() => undefined);
  }

  async read(name: string): Promise<StoredMessage[]> {
    const found = await this.#load(name);
    if (found !== "damaged") return found?.messages ?? [];
    this.#warn(`${this.#pathOf(name)} is damaged, and is shown as empty`);
    return [];
  }

  /** The messages of a conversation that is about to change. Creates the conversation if it does not exist. */
  open(name: string): Promise<StoredMessage[]> {
    return this.#change(name, async () => ((await this.#open(name)) ?? (await this.#create(name))).messages);
  }

  /** Stores the messages. With `retitle`, a title that came from the first message is derived afresh. */
  save(name: string, messages: StoredMessage[], { retitle = false } = {}): Promise<void> {
    return this.#change(name, async () => {
      const before = (await this.summary(name)) ?? (await this.#open(name)) ?? (await this.#create(name));
      const title = before.titled || (before.title && !retitle) ? before.title : titleOf(messages);
      await this.#write({ ...before, title, updated_at: this.#now(), messages });
    });
  }

  /** An empty title restores the one taken from the first message. */
  setTitle(name: string, title: string): Promise<void> {
    return this.#change(name, async () => {
      const stored = (await this.#open(name)) ?? (await this.#create(name));
      await this.#write({ ...stored, title: title || titleOf(stored.messages), titled: title !== "" || undefined });
    });
  }

  clear(name: string): Promise<void> {
    return this.#change(name, async () => {
      const stored = await this.#open(name);
      if (!stored) return;
      await this.#write({ ...stored, title: stored.titled ? stored.title : "", updated_at: this.#now(), messages: [] });
    });
  }

  delete(name: string): Promise<boolean> {
    return this.#change(name, async () => {
      if (!(await this.#open(name))) return false;
      await rm(this.#pathOf(name), { force: true }).catch(this.#fail);
      return true;
    });
  }

  async #change<Value>(name: string, work: () => Promise<Value>): Promise<Value> {
    const queue = this.#changes.get(name) ?? new SerialQueue();
    this.#changes.set(name, queue);
    try {
      return await queue.run(work);
    } finally {
      if (this.#changes.get(name)?.length === 0) this.#changes.delete(name);
    }
  }

  /** Loads a conversation in order to change it. A damaged file is renamed, so that it is not overwritten. */
  async #open(name: string): Promise<Conversation | undefined> {
    const found = await this.#load(name);
    if (found !== "damaged") return found;
    const path = this.#pathOf(name);
    const kept = `${path}.damaged-${randomUUID()}`;
    await rename(path, kept).catch(this.#fail);
    this.#warn(`The conversation ${JSON.stringify(name)} was damaged and starts afresh. Its file is kept as ${kept}`);
    return undefined;
  }

  /** Creates conversations one at a time, so that concurrent calls cannot exceed the limit on their number. */
  #create(name: string): Promise<Conversation> {
    return this.#creations.run(async () => {
      if ((await this.#files()).length >= LIMITS.conversations) {
        const message = `There are already ${LIMITS.conversations} conversations`;
        throw new TagentError("limit_reached", message, "Delete some, or continue one of them.");
      }
      await mkdir(this.#directory, { recursive: true, mode: 0o700 }).catch(this.#fail);
      await chmod(this.#directory, 0o700).catch(this.#fail);
      const now = this.#now();
      const conversation = { name, title: "", created_at: now, updated_at: now, messages: [] };
      await this.#write(conversation);
      return conversation;
    });
  }

  async #write({ messages, ...summary }: Conversation): Promise<void> {
    const text = `${JSON.stringify({ version: VERSION, ...summary })}\n${JSON.stringify(messages)}\n`;
    await writeFileAtomic(this.#pathOf(summary.name), text, { mode: 0o600 }).catch(this.#fail);
  }

  async #load(name: string): Promise<Conversation | "damaged" | undefined> {
    const path = this.#pathOf(name);
    const text = await readFile(path, "utf8").catch(this.#failUnlessMissing);
    if (text === undefined) return undefined;
    try {
      const summary = parseHeader(text, path);
      return {
        ...summary,
        name,
        messages: z.array(storedMessageSchema).parse(JSON.parse(text.slice(text.indexOf("\n")))),
      };
    } catch (error) {
      if (error instanceof TagentError) throw error;
      return "damaged";
    }
  }

  async #files(): Promise<string[]> {
    const files = await readdir(this.#directory).catch(this.#failUnlessMissing);
    return files?.filter((file) => FILE_NAME.test(file)) ?? [];
  }

  /** A hash is a safe file name whatever the name holds, also where the file system ignores case. */
  #pathOf(name: string): string {
    return join(this.#directory, `${createHash("sha256").update(name, "utf16le").digest("hex")}.jsonl`);
  }

  /** The current time, but never the same value twice, so that "latest first" has no ties. */
  #now(): string {
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    return new Date(this.#lastTime).toISOString();
  }

  readonly #fail = (error: unknown): never => {
    const hint = `Check that ${this.#directory} is a directory of yours, on a disk with free space.`;
    throw new TagentError("storage_failed", `Cannot keep conversations: ${messageOf(error)}`, hint, { cause: error });
  };

  readonly #failUnlessMissing = (error: unknown): undefined =>
    errnoOf(error) === "ENOENT" ? undefined : this.#fail(error);
}

async function readHeader(path: string): Promise<ConversationSummary> {
  return parseHeader(await readText(createReadStream(path, { end: HEADER_BYTES })), path);
}

function parseHeader(text: string, path: string): ConversationSummary {
  const header: unknown = JSON.parse(text.slice(0, text.indexOf("\n")));
  const { version } = versionSchema.parse(header);
  if (version > VERSION) {
    const hint = "Upgrade tagent, or use another conversation.";
    throw new TagentError("storage_failed", `${path} is in format ${version}, from a newer tagent`, hint);
  }
  return summarySchema.parse(header);
}

function titleOf(messages: readonly StoredMessage[]): string {
  const words = messages[0]?.content.trim().replace(/\s+/g, " ") ?? "";
  return words.slice(0, LIMITS.conversationTitleLength).replace(/[\ud800-\udbff]$/, "");
}
