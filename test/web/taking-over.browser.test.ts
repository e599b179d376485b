import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { sharedUser } from "../support/tagent.ts";
import { button, KEY, PATIENT, sharedBrowser } from "./fixture.ts";
import { shows, takeControl } from "./terminal.ts";

/** Whether the terminal's cursor is what a person sees at its place in the window. */
const isCursorInSight = (page: Page) =>
  page.evaluate(() => {
    const {
      x = -9,
      y = -9,
      width = 0,
      height = 0,
    } = document.querySelector(".xterm-cursor")?.getBoundingClientRect() ?? {};
    return Boolean(document.elementFromPoint(x + width / 2, y + height / 2)?.closest(".xterm"));
  });

describe.runIf(available("chromium", "vim"))("taking over in the page", () => {
  const user = sharedUser();
  const { open } = sharedBrowser(user);
  beforeAll(() => user.serve(["--api-key", KEY]));

  test("a person answers a prompt, and has the keyboard alone until they let go", async () => {
    const id = await user.start();
    await user.pty("run", id, `read -rsp 'Password: ' word; echo "got \${#word}: $word"`);
    const page = await open(`sessions/${id}`);
    await page.getByRole("link", { name: /Needs input.*Password:/ }).waitFor();
    await expect.poll(() => page.title(), PATIENT).toBe("(1) tagent");
    await shows(page, "Password:");
    await page.locator(".screen").click();
    await page.keyboard.type("not typed");

    await takeControl(page);
    expect(await user.json("send", id, "x")).toMatchObject({ code: "controlled" });
    await page.keyboard.type("sésame\n");
    await shows(page, "got 6: [secret]");
    expect(await user.json("wait", id)).toMatchObject({ state: "done", controlled: true });
    const waiting = user.json("wait", id, "--handed-back", "--timeout", "0");
    await page.keyboard.type("cho mine");
    await page.keyboard.press("Home");
    await page.keyboard.type("e\n");
    await page.locator("summary", { hasText: "echo mine" }).getByText("by a person").waitFor();
    await page.keyboard.press("Control+]");
    expect((await waiting).commands).toMatchObject([{ command: "echo mine", exit_code: 0 }]);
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

  test("the keyboard alone gets from the list to the terminal, and back", async () => {
    const [id] = [await user.start("--name", "first"), await user.start()];
    const page = await open("sessions");
    const press = async (...keys: string[]) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const focused = () => expect.poll(() => page.locator(":focus").textContent(), PATIENT);
    await page.getByRole("link", { name: "first" }).press("Enter");
    await focused().toBe("first");
    await page.getByText("Watching, read-only").waitFor();
    await press("Tab", "Tab", "Tab", "Tab", "Enter");
    await page.getByText("You have control").waitFor();
    await page.keyboard.type("echo keys\n");
    await press("Control+]");
    await focused().toBe("Take control");
    expect((await user.json("wait", id, "--handed-back")).commands).toMatchObject([{ command: "echo keys" }]);
    await press(...Array(4).fill("Shift+Tab"), "Enter");
    await focused().toMatch(/^firstIdle/);
  });

  test("half an answer is not joined to the agent's", async () => {
    const id = await user.start();
    await user.pty("run", id, "read -rp 'Name? '");
    const page = await open(`sessions/${id}`);
    await takeControl(page);
    await page.keyboard.type("Al");
    await button(page, "Hand back").click();
    await user.pty("wait", id, "--handed-back");
    expect(await user.json("send", id, "Bob")).toMatchObject({ code: "unfinished_input" });
  });

  test("Ctrl+C copies a selection and otherwise interrupts, and Ctrl+V pastes", async () => {
    const id = await user.start();
    await user.pty("run", id, "echo word$((6*7)); cat -v");
    const page = await open(`sessions/${id}`);
    await takeControl(page);
    await page
      .locator(".xterm-rows")
      .getByText("word42")
      .dblclick({ force: true, position: { x: 9, y: 5 } });
    for (const key of ["Control+c", "Control+v", "Control+Alt+v", "Control+a", "Enter"]) await page.keyboard.press(key);
    await expect.poll(async () => (await user.json("screen", id)).screen, PATIENT).toMatch(/^word42\^A$/m);
    await page.keyboard.press("Control+c");
    await page.locator("summary", { hasText: "exit 130" }).waitFor();
  });

  test("in a small window the view follows the cursor, and every button is big enough for a thumb", async () => {
    const id = await user.start("--rows", "60");
    await user.pty("run", id, "seq 100");
    const page = await open(`sessions/${id}`, { width: 360 });
    await page.setViewportSize({ width: 360, height: 560 });
    await shows(page, "100");
    await expect.poll(() => isCursorInSight(page), PATIENT).toBe(true);

    await takeControl(page);
    await page.locator("summary").click();
    await button(page, "Download").waitFor();
    const small = await page.locator("button, a, summary, input").evaluateAll((all) =>
      all.flatMap((element) => {
        const { width, height } = element.getBoundingClientRect();
        return width > 0 && Math.min(width, height) < 44 ? element.outerHTML : [];
      }),
    );
    expect(small.join("\n")).toBe("");

    // As when a phone's keyboard opens, after the person has looked at the top of the screen.
    await page.locator(".screen").evaluate((frame) => frame.scrollTo(0, 0));
    await button(page, "→").click();
    await page.setViewportSize({ width: 360, height: 320 });
    await page.keyboard.insertText(`${"x".repeat(80)} far`);
    await shows(page, "far");
    await expect.poll(() => isCursorInSight(page), PATIENT).toBe(true);
    await button(page, "^C").click();
    await expect.poll(() => page.locator(".screen").evaluate((frame) => frame.scrollLeft), PATIENT).toBe(0);
  });
});
