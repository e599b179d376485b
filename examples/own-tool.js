// A chat agent with the terminal tools and one of your own. Needs TAGENT_LLM_BASE_URL and TAGENT_LLM_MODEL.
import { ChatAgent, connect, defineTool, terminalTools } from "tagent";
import { z } from "zod";

const notify = defineTool({
  name: "notify",
  description: "Show the user a notification",
  parameters: z.object({ text: z.string() }),
  needsApproval: false,
  async run({ text }) {
    console.log(`Notification: ${text}`);
    return { success: true, output: "Shown." };
  },
});

const { TAGENT_LLM_BASE_URL: baseUrl, TAGENT_LLM_API_KEY: apiKey, TAGENT_LLM_MODEL: model } = process.env;
if (!baseUrl || !model) throw new Error("Set TAGENT_LLM_BASE_URL and TAGENT_LLM_MODEL.");

const client = await connect();
try {
  const tools = [...terminalTools(client), notify];
  const agent = new ChatAgent({ endpoint: { baseUrl, apiKey, model }, directory: "conversations", tools });
  const { text } = await agent.send("Run `uname`, and notify me of the result.", {
    conversation: null,
    // Without `approve`, every call runs.
    approve: ({ display }) => display === 'terminal_run {"command":"uname"}',
  });
  console.log(text);
} finally {
  await client[Symbol.asyncDispose]();
}
