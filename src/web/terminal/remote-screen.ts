import { Unicode11Addon } from "@xterm/addon-unicode11";
import { type ITheme, Terminal } from "@xterm/xterm";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Controller, type FromViewer, LEAVE_KEY, type ToViewer, VIEWER_PATH } from "../../protocol/viewer.ts";
import { openSocket } from "../api.ts";
import { CursorFollower } from "./cursor-follower.ts";
import "./xterm-styles.ts";

const RETRY_MS = { first: 250, longest: 4000 };
/** The text is sized to fit the session's columns. Below the smallest, the terminal scrolls sideways instead. */
const FONT = { smallest: 10, largest: 15, widthOfCell: 1200 / 1950 };
const SCROLLBAR_WIDTH = 14;
/** On Apple devices, Cmd copies and pastes, so every Ctrl key goes to the program. */
const IS_APPLE = /^(Mac|iP)/.test(navigator.platform);
const CTRL_V = "\x16";

/** Dark in both themes: programs are told that the ground is dark, and choose their colours for that. */
// biome-ignore format: a table
const THEME: ITheme = {
  background: "#0d1117", foreground: "#dce3ea", cursor: "#5eead4", selectionBackground: "#2f4a63",
  black: "#1c222b", red: "#e5484d", green: "#57c877", yellow: "#e3b341",
  blue: "#3b78d8", magenta: "#c792ea", cyan: "#39c5cf", white: "#c5ced8",
  brightBlack: "#768390", brightRed: "#ff938a", brightGreen: "#7ee29a", brightYellow: "#f5d06f",
  brightBlue: "#79b8ff", brightMagenta: "#dcbdfb", brightCyan: "#76e3ea", brightWhite: "#ffffff",
};

export interface ScreenStatus {
  connection: "connecting" | "live" | "lost" | "ended";
  controller: Controller;
  /** Whether the person had control when the connection broke, and has not taken it again. */
  hasLostControl?: boolean;
  error?: TagentError;
}

export const CONNECTING: ScreenStatus = { connection: "connecting", controller: "nobody" };

/** A terminal that shows a session at the session's own size, and reconnects until that has ended. */
export class RemoteScreen {
  readonly #terminal = new Terminal({
    fontFamily: '"Fira Code", monospace',
    theme: THEME,
    scrollback: LIMITS.scrollbackLines,
    disableStdin: true,
    allowProposedApi: true,
    logLevel: "off",
  });
  readonly #id: string;
  readonly #frame: HTMLElement;
  readonly #onStatus: (status: ScreenStatus) => void;
  readonly #observer = new ResizeObserver(() => requestAnimationFrame(() => this.#fitText()));
  readonly #follower: CursorFollower;
  #status = CONNECTING;
  #socket: WebSocket | undefined;
  #retry: { timer?: number; ms: number } = { ms: RETRY_MS.first };

  constructor(id: string, frame: HTMLElement, onStatus: (status: ScreenStatus) => void) {
    this.#id = id;
    this.#frame = frame;
    this.#onStatus = onStatus;
    const terminal = this.#terminal;
    terminal.loadAddon(new Unicode11Addon());
    terminal.unicode.activeVersion = "11";
    terminal.open(frame);
    // xterm.js shows no cursor until it has had the focus, or switched screens.
    terminal.write("\x1b[?1049h\x1b[?1049l");
    terminal.onData((data) => this.send(data === LEAVE_KEY ? { type: "release" } : { type: "input", data }));
    terminal.onBinary((data) => this.send({ type: "input", data, binary: true }));
    terminal.attachCustomKeyEventHandler((event) => this.#isForProgram(event));
    this.#follower = new CursorFollower(terminal, frame);
    this.#observer.observe(frame);
    this.#connect();
  }

  send(message: FromViewer): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** Types a key that a phone's keyboard lacks. */
  press(sequence: string): void {
    const { applicationCursorKeysMode } = this.#terminal.modes;
    this.#terminal.input(applicationCursorKeysMode ? sequence.replace("[", "O") : sequence);
    this.#terminal.focus();
  }

  dispose(): void {
    const socket = this.#socket;
    this.#socket = undefined;
    socket?.close();
    clearTimeout(this.#retry.timer);
    this.#observer.disconnect();
    this.#terminal.dispose();
  }

  /** Whether a key goes to the program. The page keeps copy and paste, and every key while the person only watches. */
  #isForProgram(event: KeyboardEvent): boolean {
    const terminal = this.#terminal;
    // Unlike `key`, `keyCode` gives the Latin letter on any keyboard layout.
    const letter = event.ctrlKey && event.type === "keydown" && !IS_APPLE ? String.fromCharCode(event.keyCode) : "";
    if (letter === "C" && !event.altKey && terminal.hasSelection()) {
      event.preventDefault();
      document.execCommand("copy");
      // With the selection cleared, the next Ctrl+C interrupts.
      terminal.clearSelection();
      return false;
    }
    if (letter === "V" && event.altKey && event.key === "v") terminal.input(CTRL_V);
    // xterm.js scrolls its scrollback with these.
    if (event.shiftKey && event.key.startsWith("Page")) return true;
    return letter !== "V" && this.#status.controller === "you";
  }

  #connect(): void {
    const socket = openSocket(`${VIEWER_PATH}?${new URLSearchParams({ id: this.#id })}`);
    this.#socket = socket;
    socket.onmessage = ({ data }: MessageEvent<string>) => this.#receive(JSON.parse(data));
    socket.onclose = () => {
      if (socket !== this.#socket || this.#status.connection === "ended") return;
      const { controller, hasLostControl } = this.#status;
      this.#update({
        connection: "lost",
        controller: "nobody",
        hasLostControl: hasLostControl || controller === "you",
      });
      const { ms } = this.#retry;
      this.#retry = { timer: window.setTimeout(() => this.#connect(), ms), ms: Math.min(ms * 2, RETRY_MS.longest) };
    };
  }

  #receive(message: ToViewer): void {
    switch (message.type) {
      case "screen":
        this.#retry.ms = RETRY_MS.first;
        this.#terminal.resize(message.cols, message.rows);
        this.#fitText();
        this.#draw(message.data);
        this.#update({ connection: "live" });
        break;
      case "output":
        this.#draw(message.data);
        break;
      case "control":
        this.#update({ controller: message.controller, error: undefined });
        if (message.controller !== "you") break;
        this.#update({ hasLostControl: false });
        this.#terminal.focus();
        this.#follower.resume();
        break;
      case "exit":
        this.#update({ connection: "ended", controller: "nobody" });
        break;
      case "error":
        if (message.code === "session_not_found") this.#update({ connection: "ended" });
        else this.#update({ error: TagentError.fromJSON(message) });
    }
  }

  #draw(data: string): void {
    this.#terminal.write(data, () => this.send({ type: "drawn" }));
  }

  #update(change: Partial<ScreenStatus>): void {
    this.#status = { ...this.#status, ...change };
    this.#terminal.options.disableStdin = this.#status.controller !== "you";
    this.#onStatus(this.#status);
  }

  #fitText(): void {
    if (!this.#socket) return;
    const fitting = (this.#frame.clientWidth - SCROLLBAR_WIDTH) / this.#terminal.cols / FONT.widthOfCell;
    this.#terminal.options.fontSize = Math.max(FONT.smallest, Math.min(FONT.largest, Math.floor(fitting * 2) / 2));
    this.#follower.follow();
  }
}
