import { afterEach, describe, expect, test, vi } from "vitest";
import { DEFAULT_MODELS, resolveEndpoint, resolveOpenAIEndpoint } from "../../src/agent/model/endpoint.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { answer, call, drop, fail, say, send } from "../services/model.ts";
import { contents, setUp } from "./fixture.ts";

afterEach(() => void vi.unstubAllEnvs().unstubAllGlobals());

const OPENROUTER = "https://openrouter.ai/api/v1";
const LOCAL = "http://127.0.0.1:11434/v1";

describe("choosing the endpoint", () => {
  const env = { OPENROUTER_API_KEY: "router", OPENAI_API_KEY: "openai" };

  test.each([
    [{}, OPENROUTER, "router"],
    [{ apiKey: "sk-or-mine" }, OPENROUTER, "sk-or-mine"],
    [{ apiKey: "sk-of-another" }, OPENROUTER, "router"],
    [{ baseUrl: OPENROUTER }, OPENROUTER, "router"],
    [{ baseUrl: OPENROUTER, apiKey: "mine" }, OPENROUTER, "mine"],
    [{ baseUrl: LOCAL }, LOCAL, undefined],
    [{ baseUrl: LOCAL, apiKey: "mine" }, LOCAL, "mine"],
    [{ baseUrl: "https://openrouter.ai.example/v1" }, "https://openrouter.ai.example/v1", undefined],
    [{ baseUrl: "http://openrouter.ai/api/v1" }, "http://openrouter.ai/api/v1", undefined],
  ])("%j", (llm, baseUrl, apiKey) => {
    expect(resolveEndpoint(llm, env)).toEqual({
      baseUrl,
      apiKey,
      model: DEFAULT_MODELS.openRouter,
      modelSetting: "TAGENT_LLM_MODEL",
    });
  });

  test("the model comes from the settings, then the environment", () => {
    expect(resolveEndpoint({ model: "a" }, { OPENROUTER_MODEL: "b" })).toMatchObject({
      model: "a",
      modelSetting: "TAGENT_LLM_MODEL",
    });
    expect(resolveEndpoint({}, { OPENROUTER_MODEL: "b" })).toMatchObject({
      model: "b",
      modelSetting: "OPENROUTER_MODEL",
    });
  });

  test("a hosted provider needs its own key", () => {
    expect(resolveEndpoint({}, { OPENROUTER_API_KEY: " ", OPENAI_API_KEY: "a" }).missing).toMatch("OPENROUTER_API_KEY");
    expect(resolveOpenAIEndpoint({ OPENROUTER_API_KEY: "a" }).missing).toMatch("OPENAI_API_KEY");
    expect(resolveOpenAIEndpoint({ OPENAI_BASE_URL: LOCAL })).not.toHaveProperty("missing");
  });
});

describe("the model client", () => {
  test("without a key, only sending fails", async () => {
    const { restart, model } = await setUp();
    const agent = restart({ endpoint: { ...resolveEndpoint({}, {}), baseUrl: model.url } });
    expect(await agent.history()).toHaveLength(1);
    const message = expect.stringContaining("OPENROUTER_API_KEY");
    await expect(agent.send("hi")).rejects.toMatchObject({ code: "model_not_configured", message });
    expect(model.requests).toEqual([]);
  });

  test("sends the endpoint's key or none, and nothing of OpenAI's", async () => {
    for (const name of ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]) vi.stubEnv(`OPENAI_${name}`, "foreign");
    vi.stubEnv("OPENAI_CUSTOM_HEADERS", "api-key: foreign");
    const { agent, restart, model } = await setUp(say("a"), say("b"));
    await agent.send("hi");
    await restart({ endpoint: resolveEndpoint({ baseUrl: model.url }, { OPENROUTER_API_KEY: "foreign" }) }).send("hi");
    expect(model.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer secret-key", undefined]);
    expect(JSON.stringify(model.requests)).not.toContain("foreign");
  });

  const cutShort = (response) =>
    response.writeHead(200, { "content-type": "application/json" }).write('{"cho', () => response.destroy());
  const soon = { "retry-after": "0" };

  test.each([
    ["a 429", fail(429, "slow down", soon)],
    ["a 429 inside a 200", send(200, { error: { code: 429, message: "later" } }, soon)],
    ["a 503", fail(503, "overloaded", soon)],
    ["a dropped connection", drop],
    ["a reply cut short", cutShort],
  ])("tries again after %s, and runs no call twice", async (_name, step) => {
    const { agent, ran } = await setUp(call(["echo", { text: "a" }]), step, say("fine"));
    expect([(await agent.send("go")).text, ran]).toEqual(["fine", ["a"]]);
  });

  test("gives up after four tries, or at once if the pause would be long", async () => {
    const steps = [...Array(4).fill(fail(429, "busy", soon)), fail(429, "tomorrow", { "retry-after": "86400" })];
    const { agent, model } = await setUp(...steps);
    await expect(agent.send("one")).rejects.toThrow("busy");
    await expect(agent.send("two")).rejects.toThrow("tomorrow");
    expect(model.requests).toHaveLength(5);
  });

  test("can be cancelled in the pause before another try", async () => {
    const stop = new AbortController();
    const { agent } = await setUp();
    vi.stubGlobal("fetch", async () => {
      setImmediate(() => stop.abort());
      return new Response(null, { status: 429, headers: { "retry-after": "60" } });
    });
    await expect(agent.send("go", { signal: stop.signal })).rejects.toMatchObject({ code: "cancelled" });
  }, 50_000);

  test.each([
    ["a 429", fail(429, "slow down"), "model_rate_limited", /slow down/],
    ["a 429 inside a 200", send(200, { error: { code: 429, message: "later" } }), "model_rate_limited", /later/],
    ["a 500", fail(500, "on fire"), "model_failed", /500 on fire/],
    ["a 401 that quotes the key", fail(401, "bad key secret-key"), "model_failed", /bad key \[key\]$/],
    ["a web page", (response) => response.end("<html>"), "model_failed", /no completion/],
    ["no choices", send(200, { choices: [] }), "model_failed", /no completion/],
    ["a malformed call", answer({ tool_calls: [{}] }), "model_failed", /malformed/],
    ["a huge reply", say("x".repeat(LIMITS.modelReplyBytes)), "model_failed", /over 8 MiB/],
  ])("%s fails the message, and the conversation goes on", async (_name, step, code, reason) => {
    const { agent } = await setUp(step, say("fine"));
    await expect(agent.send("one")).rejects.toMatchObject({ code, message: expect.stringMatching(reason) });
    await agent.send("two");
    expect(contents(await agent.history())).toEqual(["one", "two", "fine"]);
  });

  test("takes calls and text in the looser forms of compatible servers", async () => {
    const loose = { function: { name: "echo", arguments: { text: "a" } }, signature: "signed" };
    const calls = answer({ tool_calls: [loose, { ...loose, id: "same" }, { ...loose, id: "same" }] });
    const { agent, ran, model } = await setUp(calls, answer({ content: [{ type: "text", text: "Done" }] }));
    expect((await agent.send("go")).text).toBe("Done");
    expect(ran).toEqual(["a", "a", "a"]);
    expect(model.requests[1].body.messages[2].tool_calls[0]).toMatchObject({ type: "function", signature: "signed" });
  });
});
