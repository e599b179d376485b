import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { available } from "../services/needs.ts";
import { crash } from "../support/crash.ts";
import { end } from "../support/server.ts";
import { newUser, sharedUser } from "../support/tagent.ts";
import { button, KEY, PATIENT, sharedBrowser } from "./fixture.ts";
import { shows, takeControl } from "./terminal.ts";

describe.runIf(available("chromium"))("the page and its server", () => {
  const user = sharedUser();
  const { newPage, newLink, open } = sharedBrowser(user);
  beforeAll(() => user.serve(["--api-key", KEY]));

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
    await page.getByText("Your control ended").waitFor();
  });

  test("it says that the sidecar was restarted or has crashed, goes on, and shows no old state once that has gone", async () => {
    const owner = newUser();
    const { id } = await owner.json("start");
    // A shell that ignores the hang-up makes the shutdown long enough for the page to poll during it.
    await owner.pty("run", id, "trap '' HUP; while read -rp 'Next? ' word; do echo \"got $word\"; done");
    const page = await open(`sessions/${id}`, { owner });
    for (const [word, replace] of Object.entries({
      one: () => owner.pty("server", "restart"),
      two: () => crash(owner),
    })) {
      await takeControl(page);
      await replace();
      await page.getByText("The server was restarted").waitFor();
      await button(page, "Dismiss").click();
      await page.getByText("Your control ended").waitFor();
      await takeControl(page);
      await page.keyboard.type(`${word}\n`);
      await shows(page, `got ${word}`);
      await button(page, "Hand back").click();
    }
    await expect.poll(() => page.title(), PATIENT).toBe("(1) tagent");

    process.kill(owner.server.pid, "SIGTERM");
    await page.getByRole("alert").getByText("The server does not answer").waitFor();
    await page.getByRole("link", { name: `${id} Unknown` }).waitFor();
    await expect.poll(() => page.title(), PATIENT).toBe("(offline) tagent");
  });

  test("after a restart it is still signed in, and shows what is left of a lost session", async () => {
    const owner = newUser();
    const first = await owner.serve(["--api-key", KEY]);
    const port = new URL(first.url).port;
    const { id } = await owner.json("start");
    await owner.pty("run", id, "echo before");
    const page = await open(`sessions/${id}`, { owner });
    await shows(page, "before");
    await end(first, "SIGTERM");
    const second = await owner.serve(["--api-key", KEY, "--port", port]);
    await page.getByText("This session ended with its server").waitFor();
    await page.locator("summary", { hasText: "echo before" }).click();
    expect(await page.locator("pre.output").textContent()).toBe("before\n");

    // With another key it has to sign in again, which a link in any tab does for it.
    await end(second, "SIGTERM");
    await owner.serve(["--api-key", `another-${KEY}`, "--port", port]);
    await page.getByText("Your sign-in has ended").waitFor();
    await (await page.context().newPage()).goto(await newLink(owner));
    await page.locator("summary", { hasText: "echo before" }).waitFor();
  });
});
