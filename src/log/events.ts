import type { Size } from "../protocol/terminal.ts";

/** What can happen in a session. Input is never an event: it may be a password. */
export type SessionEvent =
  /** Output is never cut inside a character, so each event can be decoded alone. */
  | { type: "output"; data: Buffer }
  | ({ type: "resize" } & Size)
  /** The answer of a full-screen chat interface, as read off its screen. It counts as output of the command. */
  | { type: "answer"; text: string }
  | { type: "command"; id: number; command: string }
  | { type: "done"; id: number; exit_code: number | null }
  | { type: "exit"; exit_code: number | null }
  /** The server died while it held output that it had not logged. */
  | { type: "gap"; missed: 1; crash: true }
  /** After a restart of the server, the session goes on with a fresh shell. */
  | { type: "restored" }
  /** The session did not survive a restart of the server, or its link broke for `reason`. */
  | { type: "lost"; reason?: string }
  /** Output of a job on pipes. `job` is the number of its first event. */
  | { type: "job_output"; job: number; command: string; channel: "stdout" | "stderr"; text: string };

/** An event with its number, counted from 1, and its time in epoch milliseconds. */
export type LoggedEvent = SessionEvent & { seq: number; time: number };

/** Stands for `missed` events, up to and including `seq`, that the log no longer holds. */
export interface Gap {
  type: "gap";
  seq: number;
  missed: number;
  crash?: true;
}

export type LogEntry = LoggedEvent | Gap;
