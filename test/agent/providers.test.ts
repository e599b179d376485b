// Each reply and each rule here follows the provider's documentation or source.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_MODELS, resolveEndpoint } from "../../src/agent/model/endpoint.ts";
import { MainHandler, OpenAIAdapter } from "../../src/index.ts";
import { answer, fail, type ModelStep, say, send } from "../services/model.ts";
import { contents, setUp, useOpenAI } from "./fixture.ts";

const tool_calls = [{ id: "c", type: "function", function: { name: "echo", arguments: '{"text":"a"}' } }];

/** The two ways to a model, behind one face. */
const CLIENTS = {
  async "the agent"(...steps: ModelStep[]) {
    const { restart, model, ran } = await setUp(...steps);
    const endpoint = resolveEndpoint({ baseUrl: model.url }, {});
    // A new agent for each message, so that only what is stored carries over.
    return {
      model,
      ran,
      setting: "TAGENT_LLM_MODEL",
      ask: (text) => restart({ endpoint }).send(text, { maxRounds: 1 }),
    };
  },
  async "the adapter"(...steps: ModelStep[]) {
    const model = await useOpenAI(...steps);
    const ran: string[] = [];
    const adapter = new OpenAIAdapter(new MainHandler().register("echo", ({ text }) => ran.push(text)));
    return { model, ran, setting: "OPENAI_MODEL", ask: (text) => adapter.addTool({ name: "echo" }).notifyAi(text) };
  },
};

const finished = (finish_reason: string, more = {}) =>
  send(200, {
    choices: [{ message: { role: "assistant", content: "Half an ans", tool_calls }, finish_reason, ...more }],
  });
const upstream = (code: number, raw: unknown) => ({
  error: { code, message: "Provider returned error", metadata: { provider_name: "Acme", raw } },
});

describe.each(Object.entries(CLIENTS))("%s", (_name, start) => {
  test.each([
    ["OpenRouter, a wrong name", fail(400, "gone/model is not a valid model ID")],
    ["OpenRouter, a withdrawn model", fail(404, "No endpoints found for gone/model:free.")],
    ["OpenRouter, a model without tools", fail(404, "No endpoints found that support tool use.")],
    ["OpenAI", fail(404, "The model `gone` does not exist or you do not have access to it.")],
    ["DeepSeek", fail(400, "Model Not Exist")],
    ["Ollama", fail(404, "model 'gone' not found")],
  ])("says what to set when there is no such model: %s", async (_provider, step) => {
    const { ask, setting } = await start(step);
    await expect(ask("hi")).rejects.toMatchObject({ code: "model_failed", message: expect.stringContaining(setting) });
  });

  test("does not blame the model for a wrong path", async () => {
    const { ask } = await start((response) => response.writeHead(404).end("404 page not found"));
    await expect(ask("hi")).rejects.toThrow(/failed: 404 404 page not found$/);
  });

  const details = [{ type: "reasoning.encrypted", data: "c2lnbmVk", format: "google-gemini-v1", index: 0 }];
  test.each([
    ["OpenRouter", { reasoning: "Hm", reasoning_details: details }, { reasoning_details: details }],
    ["DeepSeek", { reasoning_content: "Hm" }, { reasoning_content: "Hm" }],
    ["DeepSeek, with nothing to think", { reasoning_content: "" }, { reasoning_content: "" }],
    ["Ollama", { reasoning: "Hm" }, { reasoning: "Hm" }],
    ["a model with none", { reasoning: null, reasoning_details: [], reasoning_content: null }, {}],
  ])("sends the reasoning back: %s", async (_provider, given, kept) => {
    const { ask, model } = await start(
      answer({ ...given, tool_calls }),
      answer({ ...given, content: "Done" }),
      say(""),
    );
    for (const text of ["one", "two", "three"]) await ask(text);
    expect(model.requests[2].body.messages.filter(({ role }) => role === "assistant")).toEqual([
      { role: "assistant", content: "", tool_calls, ...kept },
      { role: "assistant", content: "Done", ...kept },
    ]);
  });

  test.each([
    [
      "OpenAI takes tools only without reasoning",
      fail(
        400,
        "Function tools with reasoning_effort are not supported. Use /v1/responses or set reasoning_effort to 'none'.",
      ),
      {},
      (body) => body.reasoning_effort === "none",
    ],
    [
      "DeepSeek wants reasoning on another model's messages",
      fail(400, "The `reasoning_content` in the thinking mode must be passed back to the API."),
      {},
      (body) => body.messages.some(({ reasoning_content }) => reasoning_content === ""),
    ],
    [
      "a strict server refuses another's reasoning",
      send(400, { message: "messages.2.assistant.reasoning_content: property is unsupported" }),
      { reasoning_content: "Hm" },
      (body) => !JSON.stringify(body).includes("reasoning"),
    ],
  ])("amends a request once: %s", async (_rule, refusal, earlier, isAccepted) => {
    const strict: ModelStep = (response, request) =>
      (isAccepted(request.body) ? say("ok") : refusal)(response, request);
    const { ask, model } = await start(answer({ tool_calls, ...earlier }), strict, strict, refusal, refusal);
    await ask("one");
    await ask("two");
    expect(model.requests).toHaveLength(3);
    await expect(ask("three")).rejects.toThrow(/400 .*reasoning/);
    expect(model.requests).toHaveLength(5);
  });

  const events: ModelStep = (response) =>
    response
      .writeHead(200, { "content-type": "text/event-stream" })
      .end(
        'data: {"choices":[{"delta":{"content":"Half"}}]}\n\ndata: {"error":{"message":"Provider disconnected"}}\n\n',
      );

  test.each([
    ["length", finished("length"), /cut off at the model's length limit/],
    ["error", finished("error"), /broke off/],
    ["content_filter", finished("content_filter"), /content filter/],
    ["insufficient_system_resource", finished("insufficient_system_resource"), /short of resources/],
    ["Gemini's own reason", finished("function_call_filter: MALFORMED_FUNCTION_CALL"), /did not finish.*MALFORMED/],
    ["the same behind OpenRouter", finished("stop", { native_finish_reason: "MALFORMED_FUNCTION_CALL" }), /MALFORMED/],
    ["a reason that nobody knows yet", finished("paused"), /did not finish its reply \(paused\)$/],
    ["a call that is missing", finished("tool_calls", { message: { content: "I will look." } }), /has none$/],
    ["nothing, with no reason", send(200, { choices: [{ message: { content: null } }] }), /is empty/],
    ["an error in the choice", finished("stop", upstream(502, "GPU lost")), /returned error: Acme: GPU lost$/],
    ["an error with no message", finished("stop", { error: { code: "server_error" } }), /server_error/],
    ["an error that is text", send(200, { error: "runner has stopped", choices: [] }), /runner has stopped$/],
    ["an error among events", events, /Provider disconnected$/],
    ["a cause as JSON text", send(400, upstream(400, '{"error":{"message":"Bad schema"}}')), /Acme: Bad schema$/],
    ["a cause as an object", send(502, upstream(502, { status: "overloaded" })), /Acme: {"status":"overloaded"}$/],
    ["a rate limit's cause", send(429, upstream(429, "Retry shortly")), /over its rate limit: .*Retry shortly$/],
  ])("fails, and runs no call, on %s", async (_case, step, reason) => {
    const { ask, ran, model } = await start(step, say("ok"));
    await expect(ask("one")).rejects.toThrow(reason);
    await ask("two");
    expect(ran).toEqual([]);
    expect(model.requests[1].body.messages.map(({ role }) => role)).not.toContain("assistant");
  });
});

test.each([
  ["eos", {}],
  ["STOP", {}],
  [null, {}],
  ["stop", { native_finish_reason: "some_good_end" }],
])("the finish reason %s %j is a finished reply", async (reason, more) => {
  const { agent, ran } = await setUp(finished(reason, more), say("ok"));
  expect([(await agent.send("go")).text, ran]).toEqual(["ok", ["a"]]);
});

describe("a server that cuts the prompt", () => {
  const counting = (prompt_tokens: number, more = {}, message: object = { tool_calls }) =>
    send(200, { choices: [{ message, finish_reason: "stop" }], usage: { prompt_tokens }, ...more });
  const done = { content: "Done" };
  const ollama = { system_fingerprint: "fp_ollama" };
  const cut = /cut the prompt to \d+ of at least \d+ tokens.*OLLAMA_CONTEXT_LENGTH/;

  test("is found out by its count, and no call runs", async () => {
    const cached = { usage: { prompt_tokens: 2050, cache_read_input_tokens: 9000 } };
    const { agent, ran } = await setUp(counting(2050), counting(5200, {}, done), counting(0, cached, done));
    await expect(agent.send("word ".repeat(5000))).rejects.toThrow(cut);
    expect(ran).toEqual([]);
    for (const text of ["whole", "cached"]) expect((await agent.send(text)).text).toBe("Done");
  });

  test("is found out when the count of Ollama does not grow with the conversation", async () => {
    const steps = [counting(4000, ollama), counting(4040, ollama), counting(4030, ollama)];
    const { agent, ran } = await setUp(...steps, counting(4000), counting(3900, {}, done));
    await expect(agent.send("go")).rejects.toThrow(cut);
    expect(ran).toHaveLength(2);
    expect((await agent.send("through a router")).text).toBe("Done");
  });
});

test("OpenRouter is asked for providers that collect no data, unless the user allows that", async () => {
  const refusal = fail(404, "No endpoints found matching your data policy (Free model training).");
  const { agent, restart, model } = await setUp(say("elsewhere"), refusal, say("allowed"));
  const realFetch = fetch;
  vi.stubGlobal("fetch", (_url, options) => realFetch(`${model.url}/chat/completions`, options));
  onTestFinished(() => void vi.unstubAllGlobals());
  const ask = (llm) => restart({ endpoint: resolveEndpoint(llm, { OPENROUTER_API_KEY: "sk-or-1" }) }).send("hi");
  await agent.send("hi");
  await expect(ask({})).rejects.toThrow(/train on.*TAGENT_LLM_MODEL.*TAGENT_LLM_DATA_COLLECTION=allow/);
  await ask({ allowsDataCollection: true });
  expect(model.requests.map(({ body }) => body.provider)).toEqual([undefined, { data_collection: "deny" }, undefined]);
});

test("the text of a reply that was cut off still reaches the listener", async () => {
  const { agent } = await setUp(finished("length"));
  const events: unknown[] = [];
  await expect(agent.send("go", { onEvent: (event) => events.push(event) })).rejects.toThrow("cut off");
  expect(events).toEqual([{ type: "text", text: "Half an ans" }]);
});

test("the adapter has a default model, and keeps to the context setting", async () => {
  const model = await useOpenAI(say("x".repeat(2000)), say("ok"), say("ok"));
  const adapter = new OpenAIAdapter(new MainHandler());
  await adapter.notifyAi("one");
  vi.stubEnv("OPENAI_MODEL", "");
  vi.stubEnv("TAGENT_AGENT_CONTEXT_SIZE", "1k");
  await adapter.notifyAi("two");
  expect(model.requests[1].body).toEqual({
    model: DEFAULT_MODELS.openAI,
    messages: [{ role: "user", content: "two" }],
  });
  vi.stubEnv("TAGENT_AGENT_CONTEXT_SIZE", "0");
  await expect(adapter.notifyAi("three")).rejects.toThrow(/TAGENT_AGENT_CONTEXT_SIZE must be .*above 0/);
});

test("a context that is too long names the setting", async () => {
  const { agent } = await setUp(fail(400, "This model's maximum context length is 8192 tokens."));
  await expect(agent.send("go")).rejects.toMatchObject({ hint: expect.stringContaining("TAGENT_AGENT_CONTEXT_SIZE") });
  expect(contents(await agent.history())).toEqual(["go"]);
});
