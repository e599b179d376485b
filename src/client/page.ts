import { spawn } from "node:child_process";
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { succeeds } from "../protocol/attempt.ts";
import { PAGE_ROUTES } from "../protocol/page.ts";
import { withoutOwnKeys } from "../settings/environment.ts";
import type { Connection } from "./connection.ts";

const REPLY_TIMEOUT_MS = 30_000;

/** An address that signs one browser in to the server's page. */
export async function createLink(connection: Connection): Promise<string> {
  const response = await connection.request({ method: "POST", path: PAGE_ROUTES.link, timeoutMs: REPLY_TIMEOUT_MS });
  return connection.url + ((await json(response)) as { path: string }).path;
}

/** Opens `url` in a browser, and returns whether a program for that could be started. */
export async function openBrowser(url: string, env: NodeJS.ProcessEnv): Promise<boolean> {
  // With no display, xdg-open starts a text browser, which cannot show the page.
  const desktop = process.platform === "darwin" ? "open" : (env.DISPLAY || env.WAYLAND_DISPLAY) && "xdg-open";
  const program = env.BROWSER || desktop;
  if (!program) return false;
  const child = spawn(program, [url], { env: withoutOwnKeys(env), stdio: "ignore", detached: true });
  child.unref();
  return succeeds(once(child, "spawn"));
}
