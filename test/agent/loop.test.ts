import { describe, expect, test } from "vitest";
import { z } from "zod";
import type { ToolContext } from "../../src/agent/tool.ts";
import type { AgentEvent } from "../../src/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { answer, call, callsArePaired, hold, say } from "../services/model.ts";
import { contents, setUp } from "./fixture.ts";

const echoes = (...texts) => call(...texts.map((text) => ["echo", { text }]));

describe("the loop", () => {
  test("sends the history and the tools, and stops at a text reply", async () => {
    const { agent, model } = await setUp(say("Hello"));
    expect(await agent.send("Hi")).toEqual({ response: "Hello", text: "Hello", stop: "done" });
    const parameters = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
    expect(model.requests.map(({ body }) => body)).toEqual([
      {
        model: "small",
        messages: [
          { role: "system", content: expect.any(String) },
          { role: "user", content: "Hi" },
        ],
        tools: [{ type: "function", function: { name: "echo", description: "Repeats text", parameters } }],
        tool_choice: "auto",
      },
    ]);
  });

  test("runs parallel calls in order, whatever becomes of each", async () => {
    const calls = call(["echo", { text: "a\n" }], ["echo", { text: "fail" }], ["echo", { text: "throw" }], ["no", {}]);
    const { agent, ran } = await setUp(calls, say("Done"));
    expect((await agent.send("go")).response.split(/\n\n(?=\S)/)).toEqual([
      "[Tool: echo] OK\na\n",
      "[Tool: echo] FAILED\nfail",
      "[Tool: echo] FAILED\nExecution error: broken",
      "[Tool: no] FAILED\nUnknown tool: no",
      "Done",
    ]);
    expect(ran).toEqual(["a\n", "fail"]);
    expect((await agent.history()).slice(2, 4)).toMatchObject([
      { role: "assistant", content: "", tool_calls: { length: 4 } },
      { role: "tool", tool_call_id: "call_0", content: '{"tool":"echo","success":true,"output":"a\\n"}' },
    ]);
  });

  test.each(["{oops", "[]", "null", '"ls"', "", '{"text":7}'])("runs nothing for the arguments %j", async (text) => {
    const { agent, ran, model } = await setUp(call(["echo", text]), say("Sorry"));
    const { response } = await agent.send("go");
    const [, , asked, result] = await agent.history();
    expect(result.content).toMatch(/^Schema validation failed: \S/);
    expect(response).toBe(`[Validation Error] ${result.content}\n\nSorry`);
    expect(ran).toEqual([]);
    expect(asked.tool_calls[0].function.arguments).toBe(text);
    expect(model.requests[1].body.messages[2].tool_calls[0].function.arguments).toMatch(/^\{.*\}$/);
  });

  test("an empty reply ends the turn", async () => {
    const { agent } = await setUp(answer({ tool_calls: [] }));
    expect((await agent.send("go")).response).toBe("");
    expect((await agent.history()).at(-1)).toEqual({ role: "assistant", content: "" });
  });

  test("stops after ten rounds, or as many as are set", async () => {
    const { agent, restart, model } = await setUp(...Array(20).fill(echoes("x")));
    const response = Array(10).fill("[Tool: echo] OK\nx").join("\n\n");
    expect(await agent.send("go")).toEqual({ response, text: "", stop: "round_limit" });
    await restart({ maxRounds: 2 }).send("more");
    await agent.send("more", { maxRounds: 1, model: "large" });
    expect(model.requests.map(({ body }) => body.model)).toEqual([...Array(12).fill("small"), "large"]);
  });

  test("reports progress; text beside a call is not in the response", async () => {
    const tool_calls = [{ id: "c", type: "function", function: { name: "echo", arguments: '{"text":"a"}' } }];
    const { agent } = await setUp(answer({ content: "Looking", tool_calls }), say("Done"));
    const events: AgentEvent[] = [];
    const { response } = await agent.send("go", { onEvent: (event) => events.push(event), approve: () => true });
    const { id } = events[1];
    expect(events).toEqual([
      { type: "text", text: "Looking" },
      { type: "call", id, tool_call_id: "c", tool: "echo", display: "echo a" },
      { type: "approval", id, tool_call_id: "c", tool: "echo", display: "echo a" },
      { type: "output", id, text: "a" },
      { type: "result", id, success: true, output: "a" },
      { type: "text", text: "Done" },
    ]);
    expect(response).toBe("[Tool: echo] OK\na\n\nDone");
  });

  test("goes on when the listener fails", async () => {
    const { agent } = await setUp(echoes("a"), say("Done"));
    expect((await agent.send("go", { onEvent: () => JSON.parse("") })).text).toBe("Done");
  });

  test("refuses bad input before anything is stored", async () => {
    const { agent, echo } = await setUp();
    for (const [text, options] of [[""], [7], ["a", { maxRounds: 0 }], ["a", { conversation: "" }]]) {
      await expect(agent.send(text, options)).rejects.toMatchObject({ code: "invalid_argument" });
    }
    await expect(agent.send("a".repeat(LIMITS.chatMessageBytes + 1))).rejects.toMatchObject({ code: "too_large" });
    expect(await agent.conversations()).toEqual([]);
    expect(() => agent.register(echo)).toThrow("exists twice");
    expect(() => agent.register({ ...echo, name: "a:b" })).toThrow("invalid name");
    expect(() => agent.register({ ...echo, name: "b", parameters: z.string() })).toThrow("does not take an object");
  });
});

describe("approval", () => {
  test("only an approved call runs, and a harmless tool is not asked about", async () => {
    const { agent, echo, ran } = await setUp(echoes("yes", "no", "error"), call(["look", { text: "free" }]), say(""));
    agent.register({ ...echo, name: "look", needsApproval: false });
    const asked: string[] = [];
    const approve = async ({ display }) => {
      asked.push(display);
      if (display === "echo error") throw new Error("no terminal");
      return display === "echo yes";
    };
    const { response } = await agent.send("go", { approve });
    expect(asked).toEqual(["echo yes", "echo no", "echo error"]);
    expect(ran).toEqual(["yes", "free"]);
    expect(response).toContain("[Tool: echo] FAILED\nDenied");
  });

  test("a call's id is new even if the provider's is not", async () => {
    const { agent } = await setUp(echoes("a"), echoes("b"), say(""));
    const ids = new Set();
    await agent.send("go", { approve: ({ id }) => Boolean(ids.add(id)) });
    expect(ids.size).toBe(2);
  });
});

describe("cancelling", () => {
  test("while the model thinks keeps the message", async () => {
    const held = hold();
    const { agent } = await setUp(held.step);
    const controller = new AbortController();
    const sent = agent.send("go", { signal: controller.signal });
    await held.reached;
    controller.abort();
    await expect(sent).rejects.toMatchObject({ code: "cancelled" });
    expect(contents(await agent.history())).toEqual(["go"]);
  });

  test("while a tool hangs gives every call a result", async () => {
    const { agent, echo, ran, model } = await setUp(call(["hang", { text: "" }], ["echo", { text: "b" }]), say("Back"));
    const controller = new AbortController();
    let context: ToolContext;
    const run = (_args, given) => {
      context = given;
      controller.abort();
      return new Promise(() => {});
    };
    const types: string[] = [];
    const options = { signal: controller.signal, onEvent: ({ type }) => types.push(type) };
    await expect(agent.register({ ...echo, name: "hang", run }).send("go", options)).rejects.toThrow("cancelled");
    context.onOutput("late");
    expect(context).toMatchObject({ conversation: "default", signal: { aborted: true } });
    expect(types).toEqual(["call", "result", "call", "result"]);
    expect(ran).toEqual([]);
    expect((await agent.send("again")).text).toBe("Back");
    const outputs = model.requests[1].body.messages.slice(3, 5).map(({ content }) => JSON.parse(content).output);
    expect(outputs).toEqual(["Cancelled while it ran.", "Cancelled: it was not run."]);
  });

  test("while approval is awaited runs nothing", async () => {
    const { agent, ran } = await setUp(echoes("a", "b"));
    const controller = new AbortController();
    const approve = () => new Promise<boolean>(() => controller.abort());
    await expect(agent.send("go", { approve, signal: controller.signal })).rejects.toThrow("cancelled");
    expect(ran).toEqual([]);
    expect(callsArePaired(await agent.history())).toBe(true);
  });
});

describe("messages at once", () => {
  test("take turns in one conversation, do not hold up another, and can leave the queue", async () => {
    const held = hold();
    const { agent } = await setUp(held.step, say("elsewhere"), say("1"), say("2"));
    const controller = new AbortController();
    const first = agent.send("one");
    const impatient = agent.send("never", { signal: controller.signal });
    const second = agent.send("two");
    await held.reached;
    controller.abort();
    await expect(impatient).rejects.toMatchObject({ code: "cancelled" });
    expect((await agent.send("hi", { conversation: "other" })).text).toBe("elsewhere");
    held.release(echoes("a"));
    await Promise.all([first, second]);
    expect(contents(await agent.history())).toEqual(["one", "", expect.stringContaining('"a"'), "1", "two", "2"]);
  });

  test("are refused beyond the queue's limit", async () => {
    const { agent } = await setUp(say("ok"));
    const clears = Array.from({ length: LIMITS.queuedChatMessages }, () => agent.clear());
    await expect(agent.send("more")).rejects.toMatchObject({ code: "limit_reached" });
    await Promise.all(clears);
    expect((await agent.send("more")).text).toBe("ok");
  });
});
