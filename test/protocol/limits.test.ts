import { setMaxListeners } from "node:events";
import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { Pattern } from "../../src/patterns/pattern.ts";
import { takeScreenshot } from "../../src/pictures/screenshot.ts";
import { checkCommand } from "../../src/policy/policy.ts";
import { LIMITS, MIB } from "../../src/protocol/limits.ts";
import { Screen } from "../../src/pty/screen/screen.ts";
import { Store } from "../../src/sessions/store.ts";
import { loadSettings } from "../../src/settings/settings.ts";
import { MessageWriter } from "../../src/sidecar/streams/messages.ts";
import { contents, setUp } from "../agent/fixture.ts";
import { call, hold, say } from "../services/model.ts";
import { lower } from "../support/limits.ts";
import { newUser } from "../support/tagent.ts";

const fails = (promise, code, words) =>
  expect(promise).rejects.toMatchObject({ code, message: expect.stringContaining(words) });

test("a regex past those that may run at once is refused, until one ends", async () => {
  lower({ runningPatterns: 1 });
  const match = () => new Pattern("a").match(["a"]);
  const [first, second] = [match(), match()];
  await fails(second, "limit_reached", "1 regexes are already running");
  expect([await first, await match()]).toMatchObject([{ length: 1 }, { length: 1 }]);
});

test.each([
  ["number", { stoppedSessions: 2 }, {}],
  ["size", {}, { TAGENT_RETENTION_SIZE: "2k" }],
])("the oldest stopped session goes when their %s is past the limit", async (_what, limits, env) => {
  lower(limits);
  const user = newUser({ env });
  for (const [minutes, id] of ["new", "older", "oldest"].entries()) {
    const changed = new Date(Date.now() - minutes * 60_000);
    utimesSync(user.writeFile(`state/sessions/${id}/log`, "x".repeat(1024)), changed, changed);
  }
  await new Store(await loadSettings(user.env, user.home)).sweep(() => false);
  expect(readdirSync(join(user.state, "sessions")).sort()).toEqual(["new", "older"]);
});

test("an output loses its style once too many others have spoken", () => {
  const writer = new MessageWriter();
  const html = (job, text) =>
    JSON.parse(writer.write([{ type: "job_output", seq: 1, job, channel: "stdout", command: "", text }])[0].data).html;
  const afterOthers = (count) => {
    html(0, "\x1b[31m");
    for (let job = 1; job <= count; job++) html(job, "other");
    return html(0, "red");
  };
  expect(afterOthers(LIMITS.styledOutputs - 1)).toContain("<span");
  expect(afterOthers(LIMITS.styledOutputs)).toBe("red");
});

describe("a screenshot", () => {
  const screen = new Screen({ rows: 2, cols: 10 }, { reply() {}, pause() {}, resume() {} });
  const take = (signal?) => takeScreenshot(screen, { format: "svg" }, signal);

  test("may be only so large", async () => {
    lower({ screenshotBytes: (await take()).data.length - 1 });
    await fails(take(), "too_large", "The picture would be over");
  });

  test("may take only so long", async () => {
    lower({ screenshotMs: 1 });
    await fails(take(), "too_large", "took over 0.001 s");
  });

  test("is refused when the queue is full", async () => {
    const cancel = new AbortController();
    setMaxListeners(0, cancel.signal);
    const drawn = take(cancel.signal);
    await new Promise(setImmediate);
    const waiting = Array.from({ length: LIMITS.screenshotQueue }, () => take(cancel.signal));
    const ends = Promise.allSettled([drawn, ...waiting]);
    await fails(take(), "limit_reached", "64 screenshots are already waiting");
    cancel.abort();
    expect(new Set((await ends).map(({ reason }) => reason.name))).toEqual(new Set(["AbortError"]));
  });
});

// These commands are only ever judged.
describe("the command policy", () => {
  const judge = (command) => checkCommand(command, { allowed: [], blocked: ["forbidden"] });
  const tooComplex = (words) => ({ safe: false, rule: "too-complex", reason: expect.stringContaining(words) });

  test("follows nesting only so deep", async () => {
    const nested = (depth) => `${"{ ".repeat(depth)}ls${"; }".repeat(depth)}`;
    // The command itself is the first level.
    expect(await judge(nested(LIMITS.policyDepth - 1))).toEqual({ safe: true });
    expect(await judge(nested(LIMITS.policyDepth))).toMatchObject(tooComplex("nest"));
  });

  test.each([
    ["time", { policyMs: 1 }, "took over 0.001 seconds"],
    ["memory", { policyHeapBytes: 16 * MIB }, "too much memory"],
  ])("refuses a command that takes too much %s", async (_what, limits, words) => {
    lower(limits);
    expect(await judge("echo a | wc -c\n".repeat(200_000))).toMatchObject(tooComplex(words));
  });

  test("expands values and braces only up to a size", async () => {
    const value = (length) => `a='${"forbidden".padEnd(length)}'; $a`;
    const braces = (words) => `{forbidden${",a".repeat(words - 1)}}`;
    const verdicts = await Promise.all([value(4096), value(4097), braces(1024), braces(1025)].map(judge));
    expect(verdicts.map(({ safe }) => safe)).toEqual([false, true, false, true]);
  });
});

describe("the chat agent", () => {
  test("takes a conversation's name up to a length", async () => {
    const { agent } = await setUp(say("hello"));
    const send = (length) => agent.send("hi", { conversation: "é".repeat(length) });
    await fails(send(LIMITS.conversationNameLength + 1), "invalid_argument", "1 to 256 characters");
    expect(await send(LIMITS.conversationNameLength)).toMatchObject({ text: "hello" });
  });

  test("runs no call of a reply that has too many", async () => {
    lower({ toolCallsPerReply: 2 });
    const echoes = (...words) => call(...words.map((text) => ["echo", { text }]));
    const { agent, ran } = await setUp(echoes("a", "b"), echoes("c", "d", "e"));
    await fails(agent.send("go"), "model_failed", "over 2 tool calls");
    expect(ran).toEqual(["a", "b"]);
  });

  test("reports only the calls that fit", async () => {
    const first = "[Tool: echo] OK\na";
    lower({ chatReportBytes: first.length });
    const { agent, ran } = await setUp(call(...["a", "b", "c"].map((text) => ["echo", { text }])), say("Done"));
    expect((await agent.send("go")).response).toBe(`${first}\n\n[Reports left out: 2]\n\nDone`);
    expect(ran).toEqual(["a", "b", "c"]);
  });

  test("sends the model only the turns that fit", async () => {
    const { agent, model } = await setUp(say("ok"), say("ok"), say("ok"));
    for (const letter of "abc") await agent.send(letter.repeat(0.4 * LIMITS.modelContextBytes));
    const initials = ({ body }) => contents(body.messages).map((text) => text[0]);
    expect(model.requests.map(initials)).toEqual([["a"], ["a", "o", "b"], ["b", "o", "c"]]);
  });

  test("gives up on a silent model", async () => {
    lower({ modelReplyMs: 100 });
    const { agent } = await setUp(hold().step);
    await fails(agent.send("go"), "model_failed", "no reply within 0.1 s");
  });
});
