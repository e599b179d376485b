import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../../scripts/chromium.js";
import { call, fail, hold, type ScriptedModel, say, startModel } from "../services/model.ts";
import { available } from "../services/needs.ts";
import { newUser, sharedUser } from "../support/tagent.ts";

const KEY = "the-key-of-this-test";
const MARKUP = `<script>window.hacked=1</script><img src=x onerror="window.hacked=1">`;
const PATIENT = { timeout: 60_000 };

describe.runIf(available("chromium", "vim"))("the web page", () => {
  const user = sharedUser();
  let browser: Browser;
  let model: ScriptedModel;

  beforeAll(async () => {
    [browser, model] = await Promise.all([launchChromium(), startModel()]);
    await user.serve(["--api-key", KEY], { env: { TAGENT_LLM_BASE_URL: model.url, TAGENT_LLM_MODEL: "scripted" } });
  });
  afterAll(() => Promise.all([browser.close(), model.stop()]));

  /** A new browser profile. The test fails if its page throws, or breaks its own policy. */
  async function newPage(width = 1280) {
    const context = await browser.newContext({ viewport: { width, height: 800 } });
    context.setDefaultTimeout(PATIENT.timeout);
    const page = await context.newPage();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(String(error)));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    return page;
  }

  const newLink = async (owner = user) => (await owner.tagent(["ui", "--no-open"])).stdout.trim();
  const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
  const shows = (page: Page, text: string) => page.locator(".xterm-rows").getByText(text).first().waitFor();

  async function open(place: string, { owner = user, width = 1280 } = {}) {
    const page = await newPage(width);
    await page.goto(await newLink(owner));
    await button(page, "Sign out").waitFor();
    await page.goto(`${owner.server.url}/#/${place}`);
    return page;
  }

  async function takeControl(page: Page) {
    await button(page, "Take control").click();
    await page.getByText("You have control").waitFor();
  }

  test("a link signs one browser in, and after that the key does", async () => {
    const link = await newLink();
    expect(link).not.toContain(KEY);
    const first = await newPage();
    await first.goto(link);
    await first.getByText("No sessions yet").waitFor();
    expect(first.url()).toBe(`${user.server.url}/#/sessions`);

    const second = await newPage();
    await second.goto(link);
    await second.getByText("This link has been used").waitFor();
    await second.getByLabel("API key").fill("wrong");
    await second.keyboard.press("Enter");
    await second.getByText("not this server's key").waitFor();
    await second.getByLabel("API key").fill(KEY);
    await second.keyboard.press("Enter");
    await button(second, "Sign out").click();
    await second.getByLabel("API key").waitFor();
    expect(await second.context().cookies()).toEqual([]);
  });

  test("it shows what the command line does, as text, with each command's code and output", async () => {
    const id = await user.start("--name", "watched");
    const page = await open("sessions");
    await page.getByRole("link", { name: /watched/ }).click();
    await page.getByText("Watching, read-only").waitFor();
    await user.pty("run", id, `printf '\\e[38;2;1;2;3m%s\\e[m\\n' "painted $((6*7))" '${MARKUP}'; (exit 3)`);
    const painted = page.locator(".xterm-rows").getByText("painted 42");
    expect(await painted.evaluate((span) => getComputedStyle(span).color)).toBe("rgb(1, 2, 3)");

    await page.locator("summary", { hasText: "exit 3" }).click();
    expect(await page.locator("pre.output").textContent()).toBe(`painted 42\n${MARKUP}\n`);
    expect(await page.locator(".duration").textContent()).toMatch(/^[\d.]+ m?s$/);
    expect(await page.evaluate("window.hacked")).toBeUndefined();

    for (const [name, file, start] of [
      ["Screenshot", "watched.png", "\x89PNG"],
      ["Recording", "watched.cast", '{"version":2'],
    ]) {
      const [download] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
      expect(download.suggestedFilename()).toBe(file);
      expect(readFileSync(await download.path(), "latin1").slice(0, start.length)).toBe(start);
    }
  });

  test("it names the host of an entered shell for as long as that lasts", async () => {
    const id = await user.start();
    const page = await open(`sessions/${id}`);
    const { shell } = await user.json("run", id, "--enter", "sh");
    const where = `${shell.user}@${shell.host}`;
    const labels = page.getByText(`now on ${where}`);
    await expect.poll(() => labels.count(), PATIENT).toBe(2);
    await user.pty("run", id, "exit");
    await expect.poll(() => labels.count(), PATIENT).toBe(0);
    await page.locator("summary", { hasText: "exit" }).getByText(where).waitFor();
  });

  test("a person answers a prompt, and has the keyboard alone until they let go", async () => {
    const id = await user.start();
    await user.pty("run", id, `read -rsp 'Password: ' word; echo "got \${#word}"`);
    const page = await open(`sessions/${id}`);
    await page.getByRole("link", { name: /Needs input.*Password:/ }).waitFor();
    await expect.poll(() => page.title(), PATIENT).toBe("(1) tagent");
    await shows(page, "Password:");
    await page.locator(".screen").click();
    await page.keyboard.type("not typed");

    await takeControl(page);
    expect(await user.json("send", id, "x")).toMatchObject({ code: "controlled" });
    await page.keyboard.type("sésame\n");
    await shows(page, "got 6");
    expect(await user.json("wait", id)).toMatchObject({ state: "done", output: expect.stringContaining("got 6") });
    await page.keyboard.press("Control+]");
    await page.getByText("Watching, read-only").waitFor();
    expect(await user.json("run", id, "echo free")).toMatchObject({ output: "free\n" });
  });

  test("a reload inside vim shows the same screen, and a phone resizes nothing", async () => {
    const id = await user.start();
    user.writeFile("poem.txt", "roses are red\nviolets are blue\n");
    await user.pty("run", id, "vim -u NONE -N poem.txt");
    const page = await open(`sessions/${id}`, { width: 390 });
    await shows(page, "violets are blue");
    await page.reload();
    await shows(page, "violets are blue");
    const rows = await page.locator(".xterm-rows > div").allTextContents();
    const { screen, ...size } = await user.json("screen", id);
    expect(
      rows
        .map((row) => row.replaceAll("\xa0", " ").trimEnd())
        .join("\n")
        .trimEnd(),
    ).toBe(screen.replace(/ +$/gm, ""));
    expect(size).toMatchObject({ rows: 24, cols: 120 });
    expect(await page.evaluate(() => document.querySelector("main")?.scrollWidth)).toBe(390);

    await takeControl(page);
    await button(page, "↓").click();
    await page.keyboard.type("dd:wq\n");
    await page.locator("summary", { hasText: "exit 0" }).waitFor();
    expect(readFileSync(join(user.home, "poem.txt"), "utf8")).toBe("roses are red\n");
  });

  test("it reconnects by itself, and shows what it missed", async () => {
    const id = await user.start();
    const page = await open("sessions");
    let drop = () => {};
    await page.routeWebSocket(/attach/, (socket) => {
      const server = socket.connectToServer();
      drop = () => void Promise.all([server.close(), socket.close()]);
    });
    await page.goto(`${user.server.url}/#/sessions/${id}`);
    await page.reload();
    await takeControl(page);
    drop();
    await expect.poll(() => user.json("run", id, "echo missed $((6*7))"), PATIENT).toMatchObject({ state: "done" });
    await shows(page, "missed 42");
    await page.getByText("Watching, read-only").waitFor();
  });

  test("it starts and stops sessions of the auto-started sidecar, and says when that has gone", async () => {
    const owner = newUser();
    const page = await open("sessions", { owner });
    await button(page, "New session").click();
    await page.getByLabel("Name").fill("no spaces");
    await page.keyboard.press("Enter");
    await page.getByRole("alert").getByText("Invalid name").waitFor();
    await page.getByLabel("Name").fill("<b>mine");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "<b>mine" }).waitFor();
    expect(await owner.json("list")).toMatchObject([{ name: "<b>mine" }]);
    await button(page, "Stop").click();
    await page.getByRole("dialog").getByRole("button", { name: "Stop" }).click();
    await page.getByText("No sessions yet").waitFor();
    expect(await owner.json("list")).toEqual([]);
    await owner.pty("server", "stop");
    await page.getByText("The server does not answer").waitFor();
  });

  test("after a restart it is still signed in, and shows what is left of a lost session", async () => {
    const owner = newUser();
    const { url, child } = await owner.serve(["--api-key", KEY]);
    const { id } = await owner.json("start");
    await owner.pty("run", id, "echo before");
    const page = await open(`sessions/${id}`, { owner });
    await shows(page, "before");
    child.kill("SIGTERM");
    await once(child, "exit");
    await owner.serve(["--api-key", KEY, "--port", new URL(url).port]);
    await page.getByText("This session ended with its server").waitFor();
    await page.locator("summary", { hasText: "echo before" }).click();
    expect(await page.locator("pre.output").textContent()).toBe("before\n");
  });

  test("a page on another port cannot use the sign-in, nor can its server with the cookie it is sent", async () => {
    const page = await open("sessions");
    let cookie = "";
    const other = createServer((request, response) => {
      cookie = request.headers.cookie ?? "";
      response.setHeader("content-type", "text/html").end("<p>another app</p>");
    });
    await once(other.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void other.close().closeAllConnections());
    await page.goto(`http://127.0.0.1:${(other.address() as AddressInfo).port}/`);
    const { url } = user.server;
    const [response] = await Promise.all([
      page.waitForResponse(`${url}/v1/pty/start`),
      page.evaluate(
        (target) => void fetch(target, { method: "POST", mode: "no-cors", credentials: "include" }),
        `${url}/v1/pty/start`,
      ),
    ]);
    expect(response.status()).toBe(401);
    expect(cookie).toMatch(/^tagent_/);
    expect((await fetch(`${url}/v1/pty/start`, { method: "POST", headers: { cookie, origin: url } })).status).toBe(401);
  });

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
