import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { available } from "../services/needs.ts";
import { newUser, sharedUser } from "../support/tagent.ts";
import { button, KEY, MARKUP, PATIENT, sharedBrowser } from "./fixture.ts";

describe.runIf(available("chromium", "vim"))("the web page", () => {
  const user = sharedUser();
  const { newPage, newLink, open } = sharedBrowser(user);
  beforeAll(() => user.serve(["--api-key", KEY]));

  const shows = (page: Page, text: string) => page.locator(".xterm-rows").getByText(text).first().waitFor();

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
});
