// Lets a model run commands in a container. Needs Docker, and OPENAI_API_KEY or OPENAI_BASE_URL.
import { MainHandler, OpenAIAdapter } from "tagent";
import { definitions, execute } from "tagent/services";

const handler = new MainHandler().register(definitions.execute.name, async ({ command }) => {
  const { text } = await execute({ command, sessionId: "example", user: { id: "ada", email: "ada@example.com" } });
  console.log(text);
  return text;
});

await new OpenAIAdapter(handler).addTool(definitions.execute).notifyAi("Which email address does git have for me?");
