import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { launchChromium } from "../../scripts/chromium.js";
import type { sharedUser } from "../support/tagent.ts";

export const KEY = "the-key-of-this-test";
export const MARKUP = `<script>window.hacked=1</script><img src=x onerror="window.hacked=1">`;
export const PATIENT = { timeout: 60_000 };

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

/** One Chromium for the tests of a `describe`. Its pages are signed in as `user`, unless another owner is named. */
export function sharedBrowser(user: ReturnType<typeof sharedUser>) {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());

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

  async function open(place: string, { owner = user, width = 1280 } = {}) {
    const page = await newPage(width);
    await page.goto(await newLink(owner));
    await button(page, "Sign out").waitFor();
    await page.goto(`${owner.server.url}/#/${place}`);
    return page;
  }

  return { newPage, newLink, open };
}
