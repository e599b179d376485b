import { expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { shellWith } from "../support/steps.ts";

test.runIf(available("zsh"))("a real editor's prompts, corrections and pastes are no output", async () => {
  const rc = String.raw`PROMPT=$'in %1~\n> '; RPROMPT='[%*]'`;
  const { run, send, press } = await shellWith("bash", "", { "inner/.zshrc": rc });
  const prompt = "in ~\n>";
  expect(await run("cd; ZDOTDIR=~/inner zsh -d")).toMatchObject({ output: "", prompt });
  await send("echo wrong", "--no-enter");
  await press("Ctrl+W");
  expect(await send("right")).toMatchObject({ output: "right\n", prompt });
  const tall = Array.from({ length: 60 }, (_, index) => `x=${index}\n`).join("");
  expect(await send(`${tall}echo $x`)).toMatchObject({ output: "59\n", prompt });
});
