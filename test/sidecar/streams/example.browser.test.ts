import { once } from "node:events";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { available } from "../../services/needs.ts";
import { newUser, ROOT } from "../../support/tagent.ts";

test.runIf(available("chromium"))("the example page runs a command and shows both streams as text", async () => {
  const user = newUser();
  const { url, key } = await user.serve(["--runtime", "local"]);
  const entry = [process.execPath, join(ROOT, "examples/execute/app.js")];
  const [link] = await once(user.spawn([], { entry, env: { TAGENT_URL: url, TAGENT_API_KEY: key } }).stdout, "data");
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(String(link).trim());
  await page.getByLabel("Command").fill("echo '<b>out</b>'; echo err >&2; exit 2");
  await page.getByRole("button").click();
  await page.getByText("Exit code 2").waitFor();
  expect(await page.locator("#stdout:not(:empty)").textContent()).toBe("<b>out</b>\n");
  expect(await page.locator("#stderr:not(:empty)").textContent()).toBe("err\n");
});
