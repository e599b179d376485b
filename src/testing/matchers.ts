// Each matcher looks at the terminal again and again, until it sees what is expected or its time is up. None of them
// reads a command's output, so a later step still gets all of that.
import { readFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, type MatcherState } from "vitest";
import { Terminal } from "../client/terminal.ts";
import { messageOf } from "../protocol/errors.ts";
import type { SessionInfo } from "../protocol/replies.ts";
import { ATTRIBUTES, type CellStyle } from "../protocol/terminal.ts";
import { nextSnapshotNumber, type TestCase, testOf } from "./test-state.ts";
import { type Cell, findText, readScreen, styleAt, trimRows, withScreen } from "./view.ts";

/** Less than vitest's 5 s for a whole test, so that the failure is the matcher's own. */
const DEFAULT_TIMEOUT_MS = 4000;
const PAUSE_MS = 20;
const STYLE_KEYS: readonly string[] = ["fg", "bg", ...ATTRIBUTES];
const MAX_FILE_NAME_LENGTH = 200;

interface MatcherOptions {
  /** How long to go on looking, in milliseconds. Default 4000. */
  timeout?: number;
}

export interface TerminalMatchers {
  /** The text is somewhere on the screen. */
  toShowText(text: string | RegExp, options?: MatcherOptions): Promise<void>;
  /** The program waits for input, and its prompt holds the text. */
  toHavePrompt(text: string | RegExp, options?: MatcherOptions): Promise<void>;
  /** The last command has ended with this code, or the terminal's own program has. */
  toHaveExitCode(code: number, options?: MatcherOptions): Promise<void>;
  /** A cell, or every character of a text, has these colours and attributes. Others are not compared. */
  toHaveCellStyle(target: Cell | string, style: CellStyle, options?: MatcherOptions): Promise<void>;
  /** The screen equals its file in `__screens__`, which vitest writes and updates like any snapshot. */
  toMatchScreenSnapshot(options?: MatcherOptions & { name?: string }): Promise<void>;
}

interface Finding {
  pass: boolean;
  /** What was there instead, to follow the word "but". */
  found: string;
}

interface Result {
  pass: boolean;
  message: () => string;
  actual?: unknown;
  expected?: unknown;
}

type Matcher<Name extends keyof TerminalMatchers> = (
  this: MatcherState,
  terminal: Terminal,
  ...args: Parameters<TerminalMatchers[Name]>
) => Promise<Result>;

export const MATCHERS: { [Name in keyof TerminalMatchers]: Matcher<Name> } = {
  toShowText(terminal, text, options) {
    return retry(this, terminal, `show ${describe(text)}`, options, async () => {
      const pass = holds(await readScreen(terminal), text);
      return { pass, found: pass ? "it does" : "it does not" };
    });
  },

  toHavePrompt(terminal, text, options) {
    return retry(this, terminal, `ask ${describe(text)}`, options, async () => {
      const info = await terminal.info();
      // A prompt is reported without the space after it.
      const pass = info.state === "input" && [info.prompt ?? "", `${info.prompt} `].some((it) => holds(it, text));
      return { pass, found: describeState(info) };
    });
  },

  toHaveExitCode(terminal, code, options) {
    return retry(this, terminal, `have exit code ${code}`, options, async () => {
      const info = await terminal.info();
      const actual = info.state === "exited" ? info.exit_code : info.state === "idle" ? info.last_exit_code : null;
      // While there is no code, neither "has 0" nor "has not 0" is true.
      return { pass: typeof actual === "number" ? actual === code : Boolean(this.isNot), found: describeState(info) };
    });
  },

  toHaveCellStyle(terminal, target, style, options) {
    const unknown = Object.keys(style).find((key) => !STYLE_KEYS.includes(key));
    if (unknown) throw new TypeError(`A style has no "${unknown}". It has ${STYLE_KEYS.join(", ")}.`);
    const keys = Object.keys(style) as (keyof CellStyle)[];
    const fits = (actual: CellStyle): boolean => keys.every((key) => (actual[key] || false) === (style[key] || false));
    return retry(this, terminal, `show ${describe(target)} in ${describe(style)}`, options, async () => {
      const { screen, styles = [] } = await terminal.screen({ styles: true });
      const places = typeof target === "string" ? findText(screen, target) : [[target]];
      if (places.length === 0) return { pass: Boolean(this.isNot), found: "that text is not on the screen" };
      const seen = places.map((cells) => cells.map((cell) => styleAt(styles, cell)));
      const found = `it is in ${[...new Set(seen.flat().map(describe))].join(" and ")}`;
      return { pass: seen.some((place) => place.every(fits)), found };
    });
  },

  async toMatchScreenSnapshot(terminal, options) {
    if (this.isNot) throw new TypeError("toMatchScreenSnapshot cannot be used with `not`.");
    const task = (terminal instanceof Terminal && testOf(terminal)) || this.task;
    const path = snapshotPath(this.testPath ?? "", task, options?.name);
    const stored = await readFile(path, "utf8").then(
      (text) => trimRows(text.replaceAll("\r\n", "\n")),
      () => undefined,
    );
    let screen = "";
    await retry(this, terminal, "match its snapshot", options, async () => {
      // A first snapshot is taken when the program has come to rest.
      const isAtRest = stored === undefined && (await terminal.info()).state !== "running";
      screen = await readScreen(terminal);
      return { pass: isAtRest || screen === stored, found: "" };
    });
    if (screen === stored) return { pass: true, message: () => "" };
    return (task?.context.expect ?? expect)(`${screen}\n`)
      .toMatchFileSnapshot(path)
      .then(
        () => ({ pass: true, message: () => "" }),
        (error: unknown) => {
          const message = withScreen(`${messageOf(error)}: ${path}`, screen);
          return { pass: false, message: () => message, actual: screen, expected: stored };
        },
      );
  },
};

async function retry(
  { isNot }: MatcherState,
  terminal: Terminal,
  expectation: string,
  { timeout = DEFAULT_TIMEOUT_MS }: MatcherOptions = {},
  look: () => Promise<Finding>,
): Promise<Result> {
  if (!(terminal instanceof Terminal)) throw new TypeError("This matcher takes a terminal, as in `expect(terminal)`.");
  const deadline = performance.now() + timeout;
  let finding = await look();
  while (finding.pass === Boolean(isNot) && performance.now() < deadline) {
    await delay(PAUSE_MS);
    finding = await look();
  }
  const { pass, found } = finding;
  if (pass !== Boolean(isNot)) return { pass, message: () => "" };
  const sentence = `Expected the terminal ${isNot ? "not " : ""}to ${expectation} within ${timeout} ms, but ${found}.`;
  const message = withScreen(sentence, await readScreen(terminal));
  return { pass, message: () => message };
}

function holds(text: string, wanted: string | RegExp): boolean {
  // As in a step's pattern, ^ and $ match at each line.
  return typeof wanted === "string"
    ? text.includes(wanted)
    : new RegExp(wanted, `${wanted.flags.replace(/[gmy]/g, "")}m`).test(text);
}

function describe(value: unknown): string {
  return value instanceof RegExp ? String(value) : JSON.stringify(value);
}

function describeState({ state, prompt, active_command, exit_code, last_exit_code }: SessionInfo): string {
  if (state === "input") return `it asks ${describe(prompt)}`;
  if (state === "running") return `it is still running ${describe(active_command ?? "its program")}`;
  if (state === "exited") return `its program has exited with ${exit_code}`;
  if (state !== "idle") return `it is ${state}`;
  return last_exit_code === null ? "its shell is at the prompt" : `its last command has ended with ${last_exit_code}`;
}

function snapshotPath(testPath: string, task: TestCase | undefined, name: string | undefined): string {
  const count = task && name === undefined ? nextSnapshotNumber(task) : 0;
  const title = (name ?? task?.fullTestName ?? "").replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, MAX_FILE_NAME_LENGTH);
  return join(dirname(testPath), "__screens__", basename(testPath), `${title}${count > 1 ? `.${count}` : ""}.txt`);
}
