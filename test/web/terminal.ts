import type { Page } from "playwright-core";
import { button } from "./fixture.ts";

/** Resolves when the page's terminal shows `text`. */
export const shows = (page: Page, text: string) => page.locator(".xterm-rows").getByText(text).first().waitFor();

export async function takeControl(page: Page) {
  await button(page, "Take control").click();
  await page.getByText("You have control").waitFor();
}
