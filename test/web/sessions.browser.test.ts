import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { numbers } from "../support/server.ts";
import { sharedUser } from "../support/tagent.ts";
import { button, KEY, MARKUP, PATIENT, sharedBrowser } from "./fixture.ts";
import { shows } from "./terminal.ts";

async function download(page: Page, name: string) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(page, name).click()]);
  return { name: file.suggestedFilename(), text: readFileSync(await file.path(), "latin1") };
}

describe.runIf(available("chromium", "vim", "python3"))("finding what went wrong", () => {
  const user = sharedUser();
  const { open } = sharedBrowser(user);
  beforeAll(() => user.serve(["--api-key", KEY]));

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
      const saved = await download(page, name);
      expect([saved.name, saved.text.slice(0, start.length)]).toEqual([file, start]);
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

  test("a failure stands out in the list, and only a question counts as needing input", async () => {
    const dialog = String.raw`printf '\e[?1049h│ Go on? │\n│ <Yes> <No> │'; read -rsn1`;
    const sessions = [
      ["fine", "true", "Idle"],
      ["broken", "ls /nowhere", "Failed: exit 2 ls /nowhere"],
      ["cancelled", "(exit 130)", "Interrupted"],
      ["editor", "vim -u NONE -N", "Full screen"],
      ["repl", "python3 -q", "At a prompt"],
      ["question", "read -rp 'Sure? '", "Needs input"],
      ["dialog", dialog, "Needs input"],
    ];
    for (const [name, command] of sessions) await user.pty("run", await user.start("--name", name), command);
    const page = await open("sessions");
    for (const [name, , state] of sessions) await page.getByRole("link", { name: `${name} ${state}` }).waitFor();
    await expect.poll(() => page.title(), PATIENT).toBe("(2) tagent");

    await button(page, "Failed 1").click();
    await expect.poll(() => page.locator(".list strong").allTextContents(), PATIENT).toEqual(["broken"]);
    await user.pty("run", "broken", "true");
    await button(page, "Failed 0").waitFor();
  });

  test("a long output is searched, paged from either end, and downloaded", async () => {
    const id = await user.start("--name", "long");
    const whole = `${numbers(1, 11)}An ERROR (a.b)\n${numbers(13, 50_000)}`;
    await user.pty("run", id, "seq 11; echo 'An ERROR (a.b)'; seq 13 50000");
    const page = await open(`sessions/${id}`);
    const output = page.locator("pre.output");
    const showsLines = (first: number, last: number) =>
      expect
        .poll(() => output.textContent(), PATIENT)
        .toBe(
          whole
            .split(/(?<=\n)/)
            .slice(first - 1, last)
            .join(""),
        );
    await page.locator("summary").click();
    await showsLines(49_501, 50_000);
    for (const [name, first] of [
      ["Earlier", 49_001],
      ["Start", 1],
      ["Later", 501],
      ["End", 49_501],
    ] as const) {
      await button(page, name).click();
      await showsLines(first, first + 499);
    }

    await page.getByLabel("Search the output").fill("error (a.");
    await page.getByText("1 of 50,000 lines matches").waitFor();
    expect(await output.locator("mark").textContent()).toBe("ERROR (a.");
    await button(page, "Go to line 12").click();
    await showsLines(1, 500);
    expect(await output.locator(".target").textContent()).toBe("An ERROR (a.b)\n");
    const { y = 800 } = (await output.locator(".target").boundingBox()) ?? {};
    expect(y).toBeLessThan(780);
    expect(await download(page, "Download")).toEqual({ name: "long-1.txt", text: whole });
  });

  test("with long lines, the output still opens at its end", async () => {
    const id = await user.start();
    await user.pty("run", id, `printf '%09999d\\n' $(seq 300); printf '%060000d needle %060000d the end' 0 0`);
    const page = await open(`sessions/${id}`);
    await page.locator("summary").click();
    const output = page.locator("pre.output");
    await page.getByText(/^Lines \d+–301 of 301$/).waitFor();
    expect(await output.textContent()).toMatch(/0300\n0+ … 100,016 more characters .* 0+ the end$/);
    expect(await output.evaluate((box) => box.scrollHeight - box.scrollTop - box.clientHeight)).toBeLessThan(2);
    await page.getByLabel("Search the output").fill("needle");
    await output.locator("mark").waitFor();
  });

  test("a session that is stopped stays readable", async () => {
    const id = await user.start("--name", "gone");
    await user.pty("run", id, "echo left-$((6*7))");
    const page = await open(`sessions/${id}`);
    await page.locator("summary").click();
    await shows(page, "left-42");
    await user.pty("stop", id);
    await page.getByRole("link", { name: "gone Stopped" }).waitFor();
    await shows(page, "left-42");
    expect(await page.locator("pre.output").textContent()).toBe("left-42\n");

    await page.reload();
    await page.locator("summary").click();
    expect(await page.locator("pre.output").textContent()).toBe("left-42\n");
    expect((await download(page, "Recording")).text).toContain("left-42");
  });

  test("the dialog starts a program with arguments in a directory below ~, and Stop ends it", async () => {
    user.writeFile("x/my file", "the file's text\n");
    const page = await open("sessions");
    const start = async (name: string, command: string) => {
      await button(page, "New session").click();
      await page.getByLabel("Shell or program").fill(command);
      await page.getByLabel("Directory").fill("~/x");
      await page.getByLabel("Name").fill(name);
      await page.keyboard.press("Enter");
    };
    await start("no spaces", "");
    await page.getByRole("alert").getByText("Invalid name").waitFor();
    await page.keyboard.press("Escape");
    await start("quoted", `cat 'my file' ~/x/* | uniq -c`);
    await shows(page, "2 the file's text");
    await user.pty("stop", "quoted");

    await start("<b>mine", "python3 -q -i");
    await page.getByRole("heading", { name: "<b>mine" }).waitFor();
    const cwd = join(user.home, "x");
    expect(await user.json("list")).toMatchObject([{ name: "<b>mine", shell: "python3", cwd }]);
    await button(page, "Stop").click();
    await page.getByRole("dialog").getByRole("button", { name: "Stop" }).click();
    await page.getByText("This session has been stopped").waitFor();
    expect(await user.json("list")).toEqual([]);
  });
});
