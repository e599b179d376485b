import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { call, fail, hold, type ModelStep, type ScriptedModel, say, startModel } from "../services/model.ts";
import { available } from "../services/needs.ts";
import { newUser, sharedUser } from "../support/tagent.ts";
import { button, KEY, MARKUP, PATIENT, sharedBrowser } from "./fixture.ts";

const execute = (command: string) => call(["executeCommand", { command }]);
const lastResult = ({ body }) => JSON.parse(body.messages.at(-1).content).output;
/** Calls tools in the session that the last result names. */
const inSession =
  (...calls: [string, object][]): ModelStep =>
  (response, request) => {
    const [, id] = /id="(\w+)"/.exec(lastResult(request)) ?? [];
    return call(...calls.map(([tool, args]): [string, object] => [tool, { id, ...args }]))(response, request);
  };

const field = (page: Page) => page.getByLabel("Message", { exact: true });
const said = (page: Page, text: string) => page.getByRole("log").getByText(text).first().waitFor();
const expectTexts = (page: Page, selector: string, texts: unknown[]) =>
  expect.poll(() => page.locator(selector).allTextContents(), PATIENT).toEqual(texts);

describe.runIf(available("chromium"))("the chat page", () => {
  const user = sharedUser();
  const { open } = sharedBrowser(user);
  let model: ScriptedModel;

  beforeAll(async () => {
    model = await startModel();
    const env = { TAGENT_LLM_BASE_URL: model.url, TAGENT_LLM_MODEL: "scripted", TAGENT_POLICY_BLOCK: "mkdir" };
    await user.serve(["--api-key", KEY], { env });
  });
  afterAll(() => model.stop());

  async function begin(conversation: string, message: string, { approval = false, width = 1280 } = {}) {
    const page = await open(`chat/${conversation}`, { width });
    await page.getByLabel("Ask before each command").setChecked(approval);
    await field(page).fill(message);
    await page.keyboard.press("Enter");
    return page;
  }

  test("it shows a command as it runs, with both outputs, and keeps the model's words as text", async () => {
    const last = hold();
    model.script(
      execute(`echo "out $((6*7))"; echo "err $((6*7))" >&2; until [ -e gate ]; do sleep 0.05; done`),
      last.step,
    );
    const page = await begin("words", `Look ${MARKUP}`);
    await said(page, "err 42");
    user.writeFile("gate", "");
    await last.reached;
    expect(lastResult(model.requests.at(-1))).toBe("out 42\nerr 42\n");

    // The agent goes on without the page.
    await page.reload();
    const entities = "a &amp; b &lt;i&gt; &#38;lt; &copy; &notes; `&amp;` [x](https://x.test/?a&amp;b)";
    last.release(
      say(`**Done** ${MARKUP}\n\n${entities}\n\n[click](javascript:window.hacked=1) ![x](http://127.0.0.1/x.png)`),
    );
    await expectTexts(page, ".markdown > p", [
      `Done ${MARKUP}`,
      "a & b <i> &lt; © &notes; &amp; x",
      expect.any(String),
    ]);
    expect(await page.locator(".markdown a").first().getAttribute("href")).toBe("https://x.test/?a&b");
    await expectTexts(page, ".call .output", ["out 42\nerr 42\n"]);
    expect(await page.getByRole("log").locator("script, img, i, a[href^=javascript]").count()).toBe(0);
    expect(await page.evaluate("window.hacked")).toBeUndefined();

    await button(page, "Clear").click();
    await page.getByRole("dialog").getByRole("button", { name: "Clear" }).click();
    await page.getByText("Give the agent a task").waitFor();
    expect((await (await user.fetch("/history?conversation=words")).json()).history).toHaveLength(1);
  });

  test("a terminal's command has live output and a link to its session, and Stop interrupts it", async () => {
    const long = `sh -c 'echo $$ > pid; printf "step 1\\rstep $((6*7))"; exec sleep 600'`;
    model.script(
      call(["terminal_run", { command: "echo earlier" }], ["terminal_run", { command: long }], ["terminal_list", {}]),
    );
    const page = await begin("stopping", "Build");
    await expectTexts(page, ".call .output", ["earlier\n", "step 42"]);
    await expectTexts(page, ".call .badge", ["Done", "Running"]);
    await said(page, "1 more call follows.");
    await page.getByRole("link", { name: "Open session" }).last().click();
    await page.locator(".xterm-rows").getByText("step 42").waitFor();
    await page.getByRole("link", { name: "Chat" }).click();

    await button(page, "Stop").click();
    await expectTexts(page, ".call .badge", ["Done", "Stopped", "Stopped"]);
    await expectTexts(page, ".call .output", ["earlier\n", expect.stringContaining("step 42"), "It was not run."]);
    expect(() => process.kill(Number(readFileSync(join(user.home, "pid"), "utf8")), 0)).toThrow("ESRCH");
    model.script(say("Going on."));
    await button(page, "Continue").click();
    await said(page, "Going on.");
  });

  test("a double click sends one message, and approves one command", async () => {
    model.script(execute("touch one"), execute("touch two"), say("Finished."));
    const page = await open("chat/twice");
    await field(page).fill("Touch");
    const clickTwice = async (name: string, between: () => Promise<unknown>) => {
      await button(page, name).click();
      await between();
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
    };
    await clickTwice("Send", () => button(page, "Stop").waitFor());
    await expect.poll(() => page.title(), PATIENT).toMatch(/^\(\d\)/);
    // However slow the second click is, and although it lands on the next command's button.
    await clickTwice("Approve", async () => {
      const next = page.locator(".call", { hasText: "touch two" }).getByRole("button", { name: "Approve" });
      await next.click({ trial: true });
      await next.hover();
    });

    // From the message, the buttons are the first stops backwards.
    await field(page).focus();
    for (const key of ["Shift+Tab", "Shift+Tab", "Enter"]) await page.keyboard.press(key);
    await said(page, "Finished.");
    await expectTexts(page, ".call .badge", ["Done", "Denied"]);
    await expectTexts(page, ".said", ["Touch"]);
    expect(["one", "two"].filter((name) => existsSync(join(user.home, name)))).toEqual(["one"]);
  });

  test("a badge says how each call ended, in words, and a password is nowhere to be seen", async () => {
    const ask = "read -rsp 'Password: ' word; echo got ${#word}";
    model.script(
      call(
        ["executeCommand", { command: "exit 3" }],
        ["executeCommand", { command: "mkdir x" }],
        ["terminal_run", { command: ask }],
      ),
      inSession(["terminal_send", { text: "hunter2", secret: true }], ["terminal_run", { command: ask }]),
      // Without `secret`.
      inSession(
        ["terminal_send", { text: "swordfish" }],
        ["terminal_run", { command: "(exit 4)" }],
        ["terminal_run", { command: "read -rp 'Name: '" }],
      ),
      call(
        ["terminal_start", { name: "server", env: { PORT: "80" } }],
        ["terminal_run", { id: "server", command: "echo up; sleep 600", until: "up" }],
      ),
      say("Logged in with hunter2."),
    );
    const page = await begin("badges", "The password is hunter2", { width: 390 });
    await said(page, "Logged in with [secret].");
    await expectTexts(page, ".call .badge", [
      ...["Failed: exit 3", "Refused by the policy", "Asked for input", "Done", "Asked for input", "Done"],
      ...["Failed: exit 4", "Asks for input", "Done", "Still running"],
    ]);
    const shown = await page.getByRole("log").innerText();
    expect(shown).toMatch(/Password:.*got 7.*got 9.*Name:.*PORT=80/s);
    expect(shown).not.toMatch(/\{"|terminal_/);
    await expectTexts(page, "h1", ["The password is [secret]"]);
    const directory = join(user.state, "conversations");
    const stored = readdirSync(directory).map((file) => readFileSync(join(directory, file), "utf8"));
    expect([await page.content(), ...stored].join()).not.toMatch(/hunter2|swordfish/);
    expect(await page.getByRole("log").evaluate((log) => log.scrollWidth)).toBe(390);
  });

  test("a provider's error stays, and Retry goes on without running anything again", async () => {
    model.script(execute("echo once >> count"), fail(402, "No credit left"), say("Back."));
    const page = await begin("failing", "Count");
    await page.getByRole("alert").getByText("No credit left").waitFor();
    await page.reload();
    await page.getByRole("alert").getByText("No credit left").waitFor();
    await button(page, "Retry").dblclick();
    await said(page, "Back.");
    await expectTexts(page, "[role=alert]", []);
    await expectTexts(page, ".said", ["Count"]);
    expect(readFileSync(join(user.home, "count"), "utf8")).toBe("once\n");
  });

  test("a draft is kept wherever the person goes, and a conversation takes a name even while it is busy", async () => {
    const held = hold();
    model.script(held.step);
    const page = await begin("named", "First");
    await held.reached;
    await button(page, "Rename").click();
    await page.keyboard.type("<b>Release\n");
    await expectTexts(page, "h1", ["<b>Release"]);
    held.release(say("Answer."));
    await said(page, "Answer.");

    await field(page).fill("one draft");
    await button(page, "New chat").click();
    await page.getByText("Give the agent a task").waitFor();
    await page.keyboard.type("another draft");
    await page.getByRole("link", { name: /<b>Release.*Draft/ }).click();
    await page.getByRole("link", { name: "Sessions" }).click();
    await page.reload();
    await page.getByRole("link", { name: "Chat" }).click();
    await expect.poll(() => field(page).inputValue(), PATIENT).toBe("one draft");
    await page.getByRole("link", { name: /another draft/ }).click();
    await expect.poll(() => field(page).inputValue(), PATIENT).toBe("another draft");
  });

  test("with no model it says what to set before anything is typed, and a message that is not taken is kept", async () => {
    const owner = newUser();
    const { url, child } = await owner.serve(["--api-key", KEY]);
    const page = await open("chat", { owner });
    await page.getByRole("alert").getByText("OPENROUTER_API_KEY").waitFor();
    await field(page).fill("Hello");
    expect(await button(page, "Send").isDisabled()).toBe(true);

    child.kill("SIGTERM");
    await once(child, "exit");
    await owner.serve(["--api-key", KEY, "--port", new URL(url).port], { env: { TAGENT_LLM_BASE_URL: model.url } });
    await button(page, "Send").click({ trial: true });
    owner.writeFile("state/conversations", "in the way");
    await button(page, "Send").click();
    await page.getByRole("alert").getByText("Cannot keep conversations").waitFor();
    await expect.poll(() => field(page).inputValue(), PATIENT).toBe("Hello");
  });
});
