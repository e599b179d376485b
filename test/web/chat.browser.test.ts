import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { call, fail, hold, type ScriptedModel, say, startModel } from "../services/model.ts";
import { available } from "../services/needs.ts";
import { sharedUser } from "../support/tagent.ts";
import { button, KEY, MARKUP, sharedBrowser } from "./fixture.ts";

describe.runIf(available("chromium"))("the chat page", () => {
  const user = sharedUser();
  const { open } = sharedBrowser(user);
  let model: ScriptedModel;

  beforeAll(async () => {
    model = await startModel();
    await user.serve(["--api-key", KEY], { env: { TAGENT_LLM_BASE_URL: model.url, TAGENT_LLM_MODEL: "scripted" } });
  });
  afterAll(() => model.stop());

  test("a chat shows commands as they run, asks first, and keeps the model's words as text", async () => {
    const last = hold();
    const gate = join(user.home, "gate");
    model.script(
      call(["executeCommand", { command: `echo "live $((6*7))"; until [ -e ${gate} ]; do sleep 0.05; done` }]),
      call(["executeCommand", { command: "echo denied-$((6*7))" }]),
      last.step,
      fail(401, "No credit left"),
    );
    const page = await open("chat");
    const log = page.getByRole("log");
    await page.getByText("Give the agent a task").waitFor();
    await page.getByLabel("Message", { exact: true }).fill(`Look ${MARKUP}`);
    await page.keyboard.press("Enter");
    await button(page, "Approve").click();
    await log.getByText("live 42").waitFor();
    user.writeFile("gate", "");
    await log.getByText("echo denied").waitFor();
    await button(page, "Deny").click();
    await last.reached;

    // The agent goes on while the person looks elsewhere.
    await page.getByRole("link", { name: "Sessions" }).click();
    await page.getByRole("link", { name: "Chat" }).click();
    last.release(say(`**All done** ${MARKUP}\n\n[click](javascript:window.hacked=1) ![x](http://127.0.0.1/x.png)`));
    await log.locator("strong", { hasText: "All done" }).waitFor();
    await page.reload();
    await log.locator("strong", { hasText: "All done" }).waitFor();
    expect(await log.locator(".markdown").textContent()).toContain(MARKUP);
    expect(await log.locator(".badge").allTextContents()).toEqual(["Done", "Failed"]);
    expect(await log.textContent()).not.toContain("denied-42");
    expect(await log.locator("script, img, a[href^=javascript]").count()).toBe(0);
    expect(await page.evaluate("window.hacked")).toBeUndefined();

    await page.getByLabel("Message", { exact: true }).fill("Again");
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("No credit left").waitFor();
    await button(page, "Clear").click();
    await page.getByRole("dialog").getByRole("button", { name: "Clear" }).click();
    await page.getByText("Give the agent a task").waitFor();
    expect((await (await user.fetch("/history")).json()).history).toHaveLength(1);
  });
});
