import { LRUCache } from "lru-cache";
import type { Channel } from "../../jobs/capture.ts";
import type { EventLog } from "../../log/event-log.ts";
import type { Gap, LogEntry } from "../../log/events.ts";
import type { History } from "../../log/history.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { HtmlConverter } from "../../sessions/output/html.ts";

type Piece = Omit<Extract<LogEntry, { type: "job_output" }>, "type" | "time">;

/** A piece of output as the listen routes and Redis carry it. `data` is JSON. */
export interface StreamMessage {
  type: "message";
  seq: number;
  channel: Channel;
  data: string;
}

/** A session of either kind. Only a terminal has a history. */
export interface MessageSource {
  log: EventLog;
  history?: History;
}

/** Turns a log's entries, given in order, into messages. */
export class MessageWriter {
  /** Styles carry over within one output of one job, or within a terminal. */
  readonly #converters = new LRUCache<string, HtmlConverter>({
    max: LIMITS.styledOutputs,
    memoMethod: () => new HtmlConverter(),
  });
  #terminalCommand = "";

  /** A writer for the entries after number `after`. */
  static async at({ history }: MessageSource, after: number): Promise<MessageWriter> {
    const writer = new MessageWriter();
    const latest = after > 0 ? await history?.find() : undefined;
    const commands = latest && latest.after_seq > after ? await history?.list() : latest && [latest];
    const running = commands?.findLast(({ after_seq, last_seq = after + 1 }) => after_seq <= after && after < last_seq);
    writer.#terminalCommand = running?.command ?? "";
    return writer;
  }

  write(entries: readonly LogEntry[], only?: Channel): (StreamMessage | Gap)[] {
    return entries.flatMap((entry): (StreamMessage | Gap)[] => {
      if (entry.type === "gap") return [entry];
      if (entry.type === "command") this.#terminalCommand = entry.command;
      if (entry.type === "done") this.#terminalCommand = "";
      if (entry.type === "job_output" && (only ?? entry.channel) === entry.channel) return [this.#message(entry)];
      if (entry.type !== "output" || only === "stderr") return [];
      const command = this.#terminalCommand.slice(0, LIMITS.streamedCommandLength);
      return [this.#message({ seq: entry.seq, job: 0, channel: "stdout", command, text: entry.data.toString() })];
    });
  }

  #message({ seq, job, channel, command, text }: Piece): StreamMessage {
    const html = this.#converters.memo(`${job}:${channel}`).push(text);
    const error = channel === "stderr" ? text : undefined;
    return {
      type: "message",
      seq,
      channel,
      data: JSON.stringify({ command, output: { text, html }, html, seq, error }),
    };
  }
}
