import { describe, expect, test } from "vitest";
import { findAnswer } from "../../src/steps/answers/find-answer.ts";
import { findStopOffer, holdsMessage } from "../../src/steps/verdict/chat-cues.ts";
import { judge } from "../../src/steps/verdict/rules.ts";

function frameOf(...lines: string[]) {
  const modes = { isAlternate: true, isCursorHidden: true, takesPastes: true };
  return { ...modes, lines, cursorLine: lines.length - 1, beforeCursor: "", highlighted: [], top: 0 };
}

test.each([
  ["• Working (1m 02s • esc to interrupt)", "timed"],
  [" ⠙ Thinking... (esc to cancel, 0s)              ? for shortcuts", "timed"],
  ["  ← for agents · esc to interrupt          ⚠ 2 warnings", "plain"],
  ["   ■■⬝⬝⬝⬝⬝⬝  esc interrupt          tab agents", "plain"],
  ["  Waiting for startup  · esc cancel", "plain"],
  ["  Press enter to confirm or esc to cancel", undefined],
  [" tab to amend · esc to cancel", undefined],
  ["Renaming a file · enter confirm · esc cancel", undefined],
  ["You can press esc to interrupt it at any time.", undefined],
  ['const HELP = "esc to interrupt";', undefined],
  ["Press Ctrl+C to stop", undefined],
])("%j offers to stop work: %s", (line, offer) => {
  expect(findStopOffer(frameOf(line, "› ", "", "? for help"))).toBe(offer);
  expect(findStopOffer(frameOf(line), { isInChat: true })).toBe(offer);
  expect(findStopOffer(frameOf(line))).toBeUndefined();
});

describe("a still screen with such an offer", () => {
  const after = (activity: number, line: string, offeredStop: boolean) =>
    judge({
      job: { wait: "poll", isThreaded: true, timed: true, timeoutMs: 8000 },
      sockets: {},
      modes: { canonical: false },
      frame: frameOf(line),
      since: { activity, notReading: activity, woken: activity, newLine: activity, computing: activity },
      input: { isAnswered: true, isInChat: true, offeredStop },
    }).says;

  test("is at work for as long as it stands, if the input has brought it up", () => {
    expect(after(600_000, "esc to interrupt", false)).toBe("no");
  });

  test.each([
    ["it has always been there", "esc to interrupt", true],
    ["its timer has stopped", "Working (3s • esc to interrupt)", false],
  ])("becomes a guessed question if %s", (_, line, offeredStop) => {
    expect([after(3000, line, offeredStop), after(6000, line, offeredStop)]).toEqual(["no", "quiet"]);
  });
});

describe("an answer", () => {
  const answer = (text: string, ...lines: string[]) =>
    findAnswer(frameOf("Welcome", ...lines, "", "─────", "› ", "", "help"), { text, sign: "›" });

  test("follows the latest echo, and may repeat or quote the message", () => {
    const lines = ["Go on", "> Go on", "  › Go on"];
    expect(answer("Go on", "› Go on", "Old", "› Go on", ...lines)).toEqual({ lines, isWhole: true });
  });

  test("begins after all of a wrapped message with paragraphs", () => {
    const echo = ["› Please look at this very", "  long line", "", "  and at this one"];
    expect(answer("Please look at this very long line\n\nand at this one", ...echo, "", "Done").lines).toEqual([
      "Done",
    ]);
  });

  test("is found beside a side panel", () => {
    expect(answer("Hello", "› Hello          Tokens: 12", "Hi")).toEqual({ lines: ["Hi"], isWhole: true });
  });

  test("is in doubt without an echo", () => {
    expect(answer("Hello", "› [Pasted text]", "Hi").isWhole).toBe(false);
  });
});

test.each([
  ["› Count to 60", "Count to 60\r", true],
  ["› ", "Count to 60\r", false],
  ["› @src/main.ts ", "@src/ma\r", false],
  ["› /unknown", "/unknown\r", false],
])("whether the field %j still holds %j: %s", (beforeCursor, typed, holds) => {
  expect(holdsMessage({ ...frameOf(beforeCursor), beforeCursor }, typed)).toBe(holds);
});

test("a queue holds a message too", () => {
  const frame = frameOf("  Queued (press ↑ to edit):", "    Count to 60", " > ", "", "help");
  expect([holdsMessage(frame, "Count to 60\r"), holdsMessage(frame, "Another\r")]).toEqual([true, false]);
});
