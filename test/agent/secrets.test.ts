import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { answer, call, fail, type ModelStep, say } from "../services/model.ts";
import { setUp } from "./fixture.ts";

const PASSWORD = 'hun"ter\\2';

/** `type` is `echo`, with its text a secret. */
async function setUpTyping(...steps: ModelStep[]) {
  const parts = await setUp(...steps);
  parts.agent.register({ ...parts.echo, name: "type", secretArgument: () => "text" });
  const stored = async () => readFile(join(parts.directory, (await readdir(parts.directory))[0]), "utf8");
  return { ...parts, stored };
}

test("a secret is hidden wherever it stands, from all but the model that is using it", async () => {
  const typing = {
    id: "c",
    type: "function",
    function: { name: "type", arguments: JSON.stringify({ text: PASSWORD }) },
  };
  const reasoning = { reasoning_content: PASSWORD, reasoning_details: [{ text: PASSWORD, signature: "s" }] };
  const { agent, model, ran, stored } = await setUpTyping(
    answer({ content: `Typing ${PASSWORD}`, ...reasoning, tool_calls: [typing] }),
    call(["echo", { text: `-p${PASSWORD}` }]),
    fail(400, `Cannot read ${PASSWORD}`),
  );
  const events: unknown[] = [];
  // The title ends inside it.
  await expect(
    agent.send(`${"x".repeat(75)} ${PASSWORD}`, { onEvent: (event) => events.push(event) }),
  ).rejects.toThrow();
  expect(ran).toEqual([PASSWORD, `-p${PASSWORD}`]);
  expect(model.requests[2].body.messages[2]).toMatchObject({ ...reasoning, tool_calls: [typing] });
  expect(JSON.stringify([events, await agent.history(), await stored()])).not.toContain("hun");
  expect(JSON.parse((await agent.history())[5].content).output).toBe("-p[secret]");
});

test.each([{ text: "987" }, { text: 987_654 }])(
  "it is hidden if it is short, or its call invalid: %j",
  async (args) => {
    const { agent, echo } = await setUp(call(["pin", args]), say("Done"));
    agent.register({
      ...echo,
      name: "pin",
      secretArgument: () => "text",
      run: async () => ({ success: true, output: "" }),
    });
    const displays: string[] = [];
    await agent.send("go", { onEvent: (event) => event.type === "call" && displays.push(event.display) });
    expect(displays).toEqual(['pin {"text":"[secret]"}']);
    expect(JSON.stringify(await agent.history())).not.toContain("987");
  },
);

test("a command cannot be hidden from approval by calling it a secret", async () => {
  const { agent } = await setUpTyping(call(["type", { text: "rm -r x" }], ["echo", { text: "a; rm -r x" }]), say(""));
  const asked: string[] = [];
  await agent.send("go", { approve: (call) => asked.push(call.display, call.arguments) < 0 });
  expect(asked).toEqual([
    'type {"text":"[secret]"}',
    '{"text":"[secret]"}',
    "echo a; rm -r x",
    '{"text":"a; rm -r x"}',
  ]);
});

test("what stands for a secret is never typed in its place", async () => {
  const { agent, ran } = await setUpTyping(call(["type", { text: "[secret]" }]), say(""));
  expect((await agent.send("again")).response).toContain("Ask the user");
  expect(ran).toEqual([]);
});
