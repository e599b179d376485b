import { copyFile, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import fc from "fast-check";
import { beforeEach, describe, expect, test } from "vitest";
import type { Message } from "../../src/agent/messages.ts";
import { trim } from "../../src/agent/trim.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { itemsOf } from "../../src/sidecar/chat/transcript.ts";
import { call, callsArePaired, fail, hold, say } from "../services/model.ts";
import { lower } from "../support/limits.ts";
import { contents, setUp } from "./fixture.ts";

beforeEach(() => lower({ conversations: 10, conversationBytes: 50_000 }));

const replies = (count) => Array(count).fill(say("ok"));
const names = async (agent) => (await agent.conversations()).map(({ name }) => name);
const onlyFile = async (directory) => join(directory, (await readdir(directory))[0]);

describe("stored conversations", () => {
  test("are not overwritten by a message that another program has overtaken", async () => {
    const held = hold();
    const { agent, restart, ran } = await setUp(held.step, say("second answer"));
    const first = agent.send("first");
    await held.reached;
    await restart().send("second");
    held.release(call(["echo", { text: "late" }]));
    await expect(first).rejects.toMatchObject({ code: "busy" });
    expect([contents(await agent.history()), ran]).toEqual([["first", "second", "second answer"], []]);
  });

  test("survive a restart, and are the owner's alone", async () => {
    const { agent, restart, model, directory } = await setUp(call(["echo", { text: "a" }]), ...replies(2));
    await agent.send("one");
    const before = await agent.history();
    await restart().send("two");
    expect(model.requests[2].body.messages).toEqual([...before, { role: "user", content: "two" }]);
    expect((await stat(directory)).mode & 0o777).toBe(0o700);
    expect((await stat(await onlyFile(directory))).mode & 0o777).toBe(0o600);
  });

  test("a call that was open at a crash gets a result", async () => {
    const { agent, restart } = await setUp(call(["echo", { text: "a" }], ["echo", { text: "b" }]), say("Back"));
    await new Promise((reached) => {
      void agent.send("go", { approve: ({ display }) => display === "echo a" || new Promise(reached) });
    });
    expect(await agent.history()).toHaveLength(4);
    expect((await restart().history())[4]).toMatchObject({ content: expect.stringContaining("Interrupted") });
    expect((await restart().send("again")).text).toBe("Back");
  });

  test("take any name, and are listed latest first", async () => {
    const odd = ["../out", "a/b", "A/B", "__proto__", ".", "\ud800", "\ud801", "\0".repeat(256)];
    const { agent, restart, root } = await setUp(...replies(odd.length + 1));
    for (const conversation of [...odd, odd[0]]) await agent.send(" List\nfiles ", { conversation });
    expect(await names(restart())).toEqual([odd[0], ...odd.slice(1).reverse()]);
    expect((await agent.conversations())[0].title).toBe("List files");
    expect(await readdir(root)).toEqual(["conversations"]);
  });

  test("are cleared after the message in progress, and deleted", async () => {
    const held = hold();
    const { agent } = await setUp(held.step);
    const both = Promise.all([agent.send("one"), agent.clear()]);
    held.release(say("ok"));
    await both;
    expect(await agent.history()).toEqual([{ role: "system", content: expect.any(String) }]);
    expect(await agent.conversations()).toMatchObject([{ name: "default", title: "" }]);
    expect([await agent.delete("default"), await agent.delete("default")]).toEqual([true, false]);
    expect(await names(agent)).toEqual([]);
  });

  test("a message that stands alone stores nothing", async () => {
    const { agent, root } = await setUp(call(["echo", { text: "a" }]), say("ok"));
    expect((await agent.send("one", { conversation: null })).response).toBe("[Tool: echo] OK\na\n\nok");
    expect(await readdir(root)).toEqual([]);
  });

  test("are limited in number, and none is lost to make room", async () => {
    const { agent } = await setUp(...replies(12));
    const sent = Array.from({ length: 12 }, (_, index) => agent.send("hi", { conversation: `c${index}` }));
    const refused = (await Promise.allSettled(sent)).filter(({ status }) => status === "rejected");
    expect(refused.map(({ reason }) => reason.code)).toEqual(["limit_reached", "limit_reached"]);
    const kept = await names(agent);
    expect(kept).toHaveLength(LIMITS.conversations);
    expect((await agent.send("more", { conversation: kept[0] })).text).toBe("ok");
  });

  test.each([0, 20, -9])("a file cut at %i is kept aside", async (end) => {
    const { agent, directory, warnings } = await setUp(...replies(2));
    await agent.send("one");
    const path = await onlyFile(directory);
    const damaged = (await readFile(path, "utf8")).slice(0, end);
    await writeFile(path, damaged);
    expect(await agent.history()).toHaveLength(1);
    expect(await names(agent)).toEqual(end < 0 ? ["default"] : []);
    await agent.send("two");
    expect(contents(await agent.history())).toEqual(["two", "ok"]);
    expect(await readFile(warnings.at(-1).split("kept as ")[1], "utf8")).toBe(damaged);
  });

  test("one that the release wrote opens, shows how its calls ended, and goes on", async () => {
    const { agent, directory, model } = await setUp(...replies(2));
    await agent.send("one");
    const released = join(import.meta.dirname, "released-conversation.jsonl");
    await copyFile(released, await onlyFile(directory));
    const messages = JSON.parse((await readFile(released, "utf8")).split("\n")[1]);
    const states = itemsOf(await agent.history(), false).flatMap((item) => item.result?.state ?? []);
    expect(states).toEqual(["done", "denied", "input", "running"]);
    await agent.send("two");
    expect(model.requests[1].body.messages.slice(1, -1)).toEqual(messages);
    expect(await agent.conversations()).toMatchObject([{ title: "Tidy up" }]);
  });

  test("keep a chosen title when cleared, and take their own back", async () => {
    const { agent } = await setUp(...replies(2));
    const title = async () => (await agent.conversations())[0].title;
    await Promise.all([agent.setTitle("default", " My\nplan "), agent.send("one")]);
    await agent.clear();
    await agent.send("two");
    await expect(agent.setTitle("default", "x".repeat(81))).rejects.toMatchObject({ code: "invalid_argument" });
    expect(await title()).toBe("My plan");
    await agent.setTitle("default", "");
    expect(await title()).toBe("two");
  });

  test("can be resumed only while a message is unanswered", async () => {
    const { agent, restart, model } = await setUp(fail(500, "on fire"), say("ok"));
    await expect(agent.send("one")).rejects.toThrow("on fire");
    expect((await restart().resume()).text).toBe("ok");
    expect(model.requests[1].body).toEqual(model.requests[0].body);
    await expect(agent.resume()).rejects.toThrow("no unanswered message");
  });

  test("a newer format is left alone", async () => {
    const { agent, directory } = await setUp(say("ok"));
    await agent.send("one");
    const path = await onlyFile(directory);
    await writeFile(path, '{"version":2}\n');
    await expect(agent.send("two")).rejects.toThrow("newer tagent");
    expect(await readFile(path, "utf8")).toBe('{"version":2}\n');
  });

  test("a directory that cannot be used is a clear error", async () => {
    const { agent, directory } = await setUp();
    await writeFile(directory, "");
    await expect(agent.send("one")).rejects.toMatchObject({ code: "storage_failed" });
  });
});

describe("trimming", () => {
  test("bounds what is sent and what is stored, each by its own limit", async () => {
    const { restart, model } = await setUp();
    const agent = restart({ contextBytes: 10_000 });
    for (let turn = 0; turn < 8; turn++) {
      model.script(call(["echo", { text: "x".repeat(4500) }]), say("ok"));
      await agent.send(`turn ${turn}`);
    }
    const questions = (messages) => messages.filter(({ role }) => role === "user").map(({ content }) => content);
    expect(questions(model.requests.at(-1).body.messages)).toEqual(["turn 7"]);
    expect(questions(await agent.history())).toEqual(["turn 3", "turn 4", "turn 5", "turn 6", "turn 7"]);
    expect((await agent.conversations())[0].title).toBe("turn 0");
  });

  test("one huge result loses its middle and pushes nothing out", async () => {
    const { restart, echo, model } = await setUp(say("ok"), call(["echo", { text: "" }]), say("ok"));
    const output = `start${"😀".repeat(100_000)}end`;
    const agent = restart({ contextBytes: 10_000, tools: [{ ...echo, run: async () => ({ success: true, output }) }] });
    await agent.send("one");
    expect((await agent.send("two")).response).toContain(output);
    const sent = contents(model.requests[2].body.messages);
    expect(sent[0]).toBe("one");
    expect(JSON.parse(sent.at(-1)).output).toMatch(/^start😀+\n\[\d+ characters left out\]\n😀+end$/u);
  });

  test("never parts a call from its result, and keeps the system message and the last question", () => {
    const round = fc
      .array(fc.nat(3000), { minLength: 1, maxLength: 3 })
      .map((sizes) => [
        { role: "assistant", content: "", tool_calls: sizes.map((_, index) => ({ id: `${index}` })) },
        ...sizes.map((size, index) => ({ role: "tool", tool_call_id: `${index}`, content: "x".repeat(size) })),
      ]);
    const turns = fc.array(fc.array(round, { maxLength: 6 }), { minLength: 1, maxLength: 6 });
    const property = fc.property(turns, fc.integer({ min: 1, max: 20_000 }), (generated, budget) => {
      const dialogue = generated.flatMap((rounds, index) => [{ role: "user", content: `${index}` }, ...rounds.flat()]);
      const trimmed = trim([{ role: "system", content: "s" }, ...dialogue] as Message[], budget);
      expect(callsArePaired(trimmed)).toBe(true);
      expect(trimmed.slice(0, 2).map(({ role }) => role)).toEqual(["system", "user"]);
      expect(trimmed.findLast(({ role }) => role === "user").content).toBe(`${generated.length - 1}`);
      expect(trimmed.map((message) => JSON.stringify(message)).join("").length).toBeLessThan(Math.max(budget + 1, 800));
    });
    fc.assert(property, { seed: 1, numRuns: 200 });
  });
});
