import type { Terminal } from "@xterm/xterm";

const SHOW_CURSOR = 25;
/** How many cells stay in view beside the cursor. */
const MARGIN = { cols: 3, rows: 1 };

/**
 * Scrolls a frame that is smaller than its terminal, so that the cursor stays in sight. A person who scrolls away from
 * the cursor is reading something, and is left there until they type or scroll back.
 */
export class CursorFollower {
  readonly #terminal: Terminal;
  readonly #frame: HTMLElement;
  #isFollowing = true;
  #isCursorHidden = false;
  /** Where the code last scrolled the frame to. A scroll event at that position did not come from the person. */
  #placed = { left: 0, top: 0 };

  constructor(terminal: Terminal, frame: HTMLElement) {
    this.#terminal = terminal;
    this.#frame = frame;
    for (const final of ["h", "l"]) {
      terminal.parser.registerCsiHandler({ prefix: "?", final }, (modes) => {
        if (modes.includes(SHOW_CURSOR)) this.#isCursorHidden = final === "l";
        return false;
      });
    }
    terminal.onRender(() => this.follow());
    terminal.onData(() => this.resume());
    frame.addEventListener("scroll", () => this.#noteScroll());
  }

  resume(): void {
    this.#isFollowing = true;
    this.#frame.parentElement?.scrollIntoView({ block: "nearest" });
    this.follow();
  }

  follow(): void {
    const frame = this.#frame;
    // A full-screen program that hides its cursor leaves it wherever it last drew.
    const isParked = this.#isCursorHidden && this.#terminal.buffer.active.type === "alternate";
    if (!this.#isFollowing || isParked) return;
    const { x, y, width, height } = this.#cursorCell();
    const [right, bottom] = [x + (1 + MARGIN.cols) * width, y + (1 + MARGIN.rows) * height];
    // Lines are read from their start, so scroll fully left whenever the cursor is in sight from there.
    frame.scrollLeft =
      right <= frame.clientWidth ? 0 : clamp(frame.scrollLeft, right - frame.clientWidth, x - MARGIN.cols * width);
    frame.scrollTop = clamp(frame.scrollTop, bottom - frame.clientHeight, y);
    this.#placed = { left: frame.scrollLeft, top: frame.scrollTop };
  }

  #noteScroll(): void {
    const { scrollLeft: left, scrollTop: top, clientWidth, clientHeight } = this.#frame;
    if (left === this.#placed.left && top === this.#placed.top) return;
    this.#placed = { left, top };
    const { x, y, width, height } = this.#cursorCell();
    const isInSight = x >= left && x + width <= left + clientWidth && y >= top && y + height <= top + clientHeight + 1;
    this.#isFollowing = isInSight;
  }

  #cursorCell(): DOMRect {
    const { cols, rows, buffer, element } = this.#terminal;
    const { width = 0, height = 0 } = element?.querySelector(".xterm-screen")?.getBoundingClientRect() ?? {};
    const { cursorX, cursorY } = buffer.active;
    return new DOMRect(
      (Math.min(cursorX, cols - 1) * width) / cols,
      (cursorY * height) / rows,
      width / cols,
      height / rows,
    );
  }
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
