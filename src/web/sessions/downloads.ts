import { request } from "../api.ts";

/** How long a download's URL stays valid. A browser begins to read it some time after the click. */
const KEEP_MS = 60_000;

/** Saves what a route gives for a session. A plain link would not carry the page's proof. */
export async function saveCapture(route: "screenshot" | "record", id: string, fileName: string): Promise<void> {
  const response = await request(`/v1/pty/${route}?${new URLSearchParams({ id })}`, { method: "GET" });
  saveFile(await response.blob(), fileName);
}

export function saveFile(content: Blob, fileName: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_MS);
}
