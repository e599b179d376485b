// To most line editors a typed tab means "complete", and to a few even a pasted one does. The tab is then missing from
// the text. So a tab is typed apart from what precedes it, and the echo tells whether it has arrived.
import { TagentError } from "../../protocol/errors.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import { BACKSPACE, pasted } from "./line-editors.ts";
import { rowOf, show, type Typing } from "./reactions.ts";

/** Ctrl+V, which makes an editor insert the next key as it is. */
const QUOTE = "\x16";
/** Some editors complete only at a tab that ends a burst of keys, so the next character goes with it. */
const TABS = /\t+[^\t\r]?/gu;
/** What editors draw for a tab: blank space, ^I, or a ruler of dots, lines or arrows. */
const TAB_SIGN = String.raw`[\s|␉·…»→⇥─-╿]|\^I`;
/** Erasing gives up after this many rounds, since a prompt may keep changing by itself. */
const ERASING_ROUNDS = 200;

/** Editors tell a tab that indents from one after a word, which they complete, and from one after anything else. */
const PLACES = ["indent", "word", "other"] as const;
type Place = (typeof PLACES)[number];
/** How tabs are typed. Spaces stand in only for tabs that indent. */
type Way = "bare" | "quoted" | "spaces";

interface Field {
  isPasted: boolean;
  /** False at a prompt that hides its answer. */
  isShown: boolean;
  /** The screen before the editor held any of this input, if some has been typed already. */
  start: Frame | undefined;
  /** How many earlier lines have had their Enter, and so cannot be taken back. */
  linesEntered: number;
}

/** Gets the tabs of one `send` into an editor that shows what is typed. */
export class Tabs {
  readonly #typing: Typing;
  /** What has been learnt about the process that reads: how to type tabs, and where they have arrived. */
  #known: { pid?: number; way: Way; places: Set<Place> } | undefined;

  constructor(typing: Typing) {
    this.#typing = typing;
  }

  /** Types `text` as far as its tabs have to be watched, and returns the keys for the rest. Throws if a tab is lost. */
  async lead(text: string, { isPasted, isShown, start: earlier, linesEntered }: Field): Promise<string> {
    const typing = this.#typing;
    const { terminal, watcher } = typing.session;
    if (!text.includes("\t")) return isPasted ? text && pasted(text) : text;
    const start = earlier ?? terminal.screen.frame();
    const pid = watcher.foreground?.process.pid;
    if (!this.#known || this.#known.pid !== pid) {
      const quotes = !isPasted && (await this.#quotesByItself());
      this.#known = { pid, way: quotes ? "quoted" : "bare", places: new Set(quotes ? PLACES : []) };
    }
    const known = this.#known;
    const textOf = (from: number, to?: number): string =>
      text
        .slice(from, to)
        .replaceAll("\t", (tab, offset: number) =>
          known.way === "spaces" && placeOf(text, from + offset) === "indent" ? "    " : tab,
        );
    const keysFor = (from: number, to?: number): string => {
      const keys = textOf(from, to);
      if (isPasted) return keys && pasted(keys);
      return known.way === "quoted" ? keys.replaceAll("\t", `${QUOTE}\t`) : keys;
    };
    // On a full screen, a tab may be meant to move to the next field.
    if (!isShown || start.isAlternate || start.isCursorHidden) return keysFor(0);
    let done = 0;
    for (const { 0: tabs, index } of text.matchAll(TABS)) {
      const place = placeOf(text, index);
      if (known.places.has(place) || typing.isGone()) continue;
      let before = await show(typing, keysFor(done, index));
      done = index + tabs.length;
      let after = await show(typing, keysFor(index, done));
      // A program that shows nothing of what is typed has no line editor.
      const isEchoed = [before, after].some((frame) => frame.beforeCursor !== start.beforeCursor);
      const otherWays: Way[] = isPasted ? [] : ["quoted"];
      if (place === "indent") otherWays.push("spaces");
      while (isEchoed && !typing.isGone() && !hasArrived(tabs, before, after)) {
        const way = otherWays.shift();
        const erased = await this.#erase(before, after);
        if (!way || !isRestored(before, erased)) {
          const held = isRestored(before, erased) ? [...textOf(0, index)].length : 0;
          await this.#erase(start, await show(typing, BACKSPACE.repeat(held)));
          throw lostTab(linesEntered);
        }
        known.way = way;
        [before, after] = [erased, await show(typing, keysFor(index, done))];
      }
      for (const each of !isEchoed || known.way === "quoted" ? PLACES : [place]) known.places.add(each);
    }
    return keysFor(done);
  }

  /** An editor that quotes with Ctrl+V takes that key away from the kernel. */
  async #quotesByItself(): Promise<boolean> {
    const { watcher, tty } = this.#typing.session;
    if (watcher.isFar) return false;
    const settings = await tty.system.capture(["stty", "-a"], watcher.foreground?.device ?? tty.device);
    return /\blnext = <undef>/.test(settings ?? "");
  }

  /**
   * Takes back what has been typed since `start`. One character may fill several cells, so only the letters and digits
   * at the cursor are erased together, and anything else key by key.
   */
  async #erase(start: Frame, now: Frame): Promise<Frame> {
    let frame = now;
    for (let round = 0; round < ERASING_ROUNDS && rowOf(frame) >= rowOf(start); round++) {
      const added = addedSince(start, frame);
      if (added === "") break;
      const [word = ""] = /(?<!\^)[a-z\d]*$/i.exec(added ?? "") ?? [];
      const previous = frame;
      frame = await show(this.#typing, BACKSPACE.repeat(word.length || 1));
      if (rowOf(frame) === rowOf(previous) && frame.beforeCursor === previous.beforeCursor) break;
    }
    return frame;
  }
}

/** Whether the editor holds again what it held `before`. The prompt may have changed a sign meanwhile. */
function isRestored(before: Frame, now: Frame): boolean {
  const shapeOf = ({ beforeCursor }: Frame): string => beforeCursor.replace(/[^\p{L}\p{N}\s]/gu, ".");
  return rowOf(now) >= rowOf(before) && shapeOf(now) === shapeOf(before);
}

function lostTab(linesEntered: number): TagentError {
  const entered = linesEntered === 0 ? "nothing was entered" : `the text was entered only up to line ${linesEntered}`;
  const message = `The program's line editor drops tabs, so ${entered}`;
  return new TagentError("invalid_argument", message, "Write \\t in strings, use spaces, or pass the text in a file.");
}

function placeOf(text: string, index: number): Place {
  const lineSoFar = text.slice(text.lastIndexOf("\r", index) + 1, index);
  if (!/\S/.test(lineSoFar)) return "indent";
  return /[\p{L}\p{N}_]/u.test(lineSoFar.slice(-1)) ? "word" : "other";
}

/**
 * What the cursor's row has gained, or undefined if the cursor is in another row of the text. The prompt may have changed
 * a sign meanwhile, or have been drawn again below a list of completions.
 */
function addedSince(before: Frame, after: Frame): string | undefined {
  const isSameRow = rowOf(before) === rowOf(after) || after.beforeCursor.startsWith(before.beforeCursor);
  return isSameRow ? after.beforeCursor.slice(before.beforeCursor.length) : undefined;
}

/** Whether the echo of `tabs` is what stands for a tab, and then the character that came with them. */
function hasArrived(tabs: string, before: Frame, after: Frame): boolean {
  const next = tabs.replaceAll("\t", "");
  const added = addedSince(before, after);
  const echo = added ?? after.beforeCursor;
  const gap = echo.slice(0, echo.length - next.length);
  const signs = added === undefined ? `(?:^|I|${TAB_SIGN})$` : `^(?:${TAB_SIGN})+$`;
  return echo.endsWith(next) && new RegExp(signs).test(gap);
}
