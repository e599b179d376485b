import type { ErrorReply } from "./errors.ts";
import type { Size } from "./terminal.ts";

/** The WebSocket through which a person watches a session, given as `?id=`. Each message is JSON. */
export const VIEWER_PATH = "/v1/pty/attach";

/** Ctrl+], with which a person hands the keyboard back. */
export const LEAVE_KEY = "\x1d";

/** Who has control, as one viewer sees it. */
export type Controller = "nobody" | "you" | "another";

/** The viewer answers each `screen` and `output` with `drawn`. It is sent no more until it does. */
export type ToViewer =
  /** Resets a terminal of this size, and draws the whole screen on it. */
  | ({ type: "screen"; data: string } & Size)
  | { type: "output"; data: string }
  | { type: "control"; controller: Controller }
  | { type: "exit"; exit_code: number | null }
  | ({ type: "error" } & ErrorReply);

export type FromViewer =
  | { type: "drawn" | "take" | "release" }
  /** With `binary`, each character of `data` stands for one byte. */
  | { type: "input"; data: string; binary?: boolean };
