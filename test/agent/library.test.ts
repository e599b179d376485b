import { expect, test } from "vitest";
import { Action, MainHandler, OpenAIAdapter, OpenAIMessageHandler } from "../../src/index.ts";
import { call, fail, say } from "../services/model.ts";
import { useOpenAI } from "./fixture.ts";

const parameters = { type: "object", properties: { command: { type: "string" } } };
const definition = { name: "terminal:run", description: "Runs", parameters, required: ["command"] };

test("MainHandler awaits the function, and ignores an unknown name", async () => {
  const handler = new MainHandler().register("double", async ({ n }) => n * 2);
  expect(await handler.handle(Action.createFrom({ name: "double", arguments: '{"n":2}' }))).toBe(4);
  expect(await handler.handle({ name: "constructor", arguments: {} })).toBeUndefined();
  expect(() => Action.createFrom({ name: "double", arguments: "{" })).toThrow("Invalid arguments for double");
});

test("OpenAIMessageHandler answers every call in order", async () => {
  const handler = new MainHandler().register("ok", () => {}).register("bad", () => Promise.reject(new Error("no")));
  const calls = ["bad {}", "ok {", "other {}", "ok {}"].map((text) => text.split(" "));
  const tool_calls = calls.map(([name, text], index) => ({ id: `${index}`, function: { name, arguments: text } }));
  const results = await new OpenAIMessageHandler(handler).handleMessage({ tool_calls });
  expect(results.map(({ content }) => content)).toEqual([
    "Execution error: no",
    expect.stringContaining("Invalid arguments"),
    "Unknown tool: other",
    "(no output)",
  ]);
});

test("OpenAIAdapter maps names, runs every call and records it all under the right roles", async () => {
  const model = await useOpenAI(
    call(["terminal_run", { command: "a" }], ["terminal_run", { command: "b" }]),
    say("Hi"),
  );
  const handler = new MainHandler().register("terminal:run", ({ command }) => ({ text: command }));
  const adapter = new OpenAIAdapter(handler).addTool(definition);
  const [first, second] = await Promise.all([adapter.notifyAi("one"), adapter.notifyAi("two")]);
  expect([first.finish_reason, second.message.content]).toEqual(["tool_calls", "Hi"]);
  expect(adapter.messages.map(({ role, content }) => `${role} ${content}`)).toEqual([
    "user one",
    "assistant ",
    'tool {"text":"a"}',
    'tool {"text":"b"}',
    "user two",
    "assistant Hi",
  ]);
  expect(adapter.tools).toEqual([{ type: "function", function: definition }]);
  expect(model.requests[0]).toMatchObject({
    headers: { authorization: "Bearer key" },
    body: { model: "small", tool_choice: "auto" },
  });
  expect(model.requests[0].body.tools[0].function).toEqual({
    name: "terminal_run",
    description: "Runs",
    parameters: { ...parameters, required: ["command"] },
  });
});

test("OpenAIAdapter keeps apart names that map alike", async () => {
  const model = await useOpenAI(call(["a_b", {}], ["a_b_2", {}]));
  const handler = new MainHandler().register("a:b", () => "colon").register("a_b", () => "plain");
  const adapter = new OpenAIAdapter(handler).addTools([{ name: "a:b" }, { name: "a_b" }, { name: "x".repeat(70) }]);
  await adapter.notifyAi("go");
  expect(model.requests[0].body.tools.map((tool) => tool.function.name)).toEqual(["a_b_2", "a_b", "x".repeat(64)]);
  expect(adapter.messages.slice(2).map(({ content }) => content)).toEqual(["plain", "colon"]);
});

test("OpenAIAdapter works without tools, and passes on a rate limit", async () => {
  await useOpenAI(fail(429, "slow down"), say("Hi"));
  const adapter = new OpenAIAdapter(new MainHandler()).addTool(definition).setTools([]);
  await expect(adapter.notifyAi("one")).rejects.toMatchObject({ code: "model_rate_limited", status: 429 });
  expect((await adapter.notifyAi("two")).message.content).toBe("Hi");
});
