// What the fixtures and the matchers remember. Each fact is kept on the terminal or the test that it describes, under a
// symbol, so that it is no part of their public types.
import type { RunnerTestCase, TestContext } from "vitest";
import type { Terminal } from "../client/terminal.ts";

export type TestCase = Readonly<RunnerTestCase>;

const STARTED_BY = Symbol("the test that started this terminal");
const SNAPSHOT_COUNT = Symbol("the unnamed snapshots that this test has taken");

type TestTerminal = Terminal & { [STARTED_BY]?: TestCase };
type CountingContext = TestContext & { [SNAPSHOT_COUNT]?: number };

export function assignToTest(terminal: TestTerminal, task: TestCase): void {
  terminal[STARTED_BY] = task;
}

/** The test that started a terminal. Among concurrent tests, the global `expect` cannot tell which one calls it. */
export function testOf(terminal: TestTerminal): TestCase | undefined {
  return terminal[STARTED_BY];
}

/** The number of a test's next unnamed snapshot, from 1. A retry of the test counts from 1 again. */
export function nextSnapshotNumber(task: TestCase): number {
  const context: CountingContext = task.context;
  const number = (context[SNAPSHOT_COUNT] ?? 0) + 1;
  context[SNAPSHOT_COUNT] = number;
  context.onTestFinished(() => {
    context[SNAPSHOT_COUNT] = 0;
  });
  return number;
}
