import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";
import { ChatAgent, type ChatAgentOptions, defineTool } from "../../src/index.ts";
import { type ModelStep, startModel } from "../services/model.ts";

/** An agent with one tool, `echo`, against a scripted model. `restart` makes another on the same directory. */
export async function setUp(...steps: ModelStep[]) {
  const model = await startModel(...steps);
  const root = await mkdtemp(join(tmpdir(), "tagent-agent-"));
  onTestFinished(async () => {
    await model.stop();
    await rm(root, { recursive: true });
  });
  const ran: string[] = [];
  const warnings: string[] = [];
  const echo = defineTool({
    name: "echo",
    description: "Repeats text",
    parameters: z.object({ text: z.string() }),
    needsApproval: true,
    display: ({ text }) => `echo ${text}`,
    async run({ text }, { onOutput }) {
      if (text === "throw") throw new Error("broken");
      ran.push(text);
      onOutput(text);
      return { success: text !== "fail", output: text };
    },
  });
  const directory = join(root, "conversations");
  const restart = (options: Partial<ChatAgentOptions> = {}) =>
    new ChatAgent({
      endpoint: { baseUrl: model.url, apiKey: "secret-key", model: "small" },
      directory,
      tools: [echo],
      onWarning: (warning) => warnings.push(warning),
      ...options,
    });
  return { agent: restart(), restart, model, root, directory, echo, ran, warnings };
}

/** A scripted model that OpenAI's variables name, for as long as the test runs. */
export async function useOpenAI(...steps: ModelStep[]) {
  const model = await startModel(...steps);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await model.stop();
  });
  vi.stubEnv("OPENAI_BASE_URL", model.url);
  vi.stubEnv("OPENAI_API_KEY", "key");
  vi.stubEnv("OPENAI_MODEL", "small");
  return model;
}

export const contents = (messages: { content: string }[] = []) => messages.slice(1).map(({ content }) => content);
