import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { newUser, sharedUser } from "../../support/tagent.ts";

const user = sharedUser();
let url: string;
let setCookie: string;
let signedIn: Record<string, string>;

async function signIn(origin: string, key: string) {
  const headers = { origin, "content-type": "application/json" };
  const response = await fetch(`${origin}/v1/ui/sign-in`, { method: "POST", headers, body: JSON.stringify({ key }) });
  setCookie = response.headers.get("set-cookie") ?? "";
  return { origin, cookie: setCookie.split(";")[0], "tagent-proof": (await response.json()).proof };
}

async function status(route: string, headers: Record<string, string>, base = url) {
  const [method, path] = route.split(" ");
  const response = await fetch(base + path, { method, headers });
  await response.body?.cancel();
  return response.status;
}

beforeAll(async () => {
  ({ url } = await user.serve());
  signedIn = await signIn(url, user.server.key);
});

test("the cookie is hidden from scripts, named for the port, and not the key", () => {
  expect(setCookie).toMatch(new RegExp(`^tagent_${new URL(url).port}=.*; HttpOnly; SameSite=Strict$`));
  expect(setCookie + signedIn["tagent-proof"]).not.toContain(user.server.key);
});

test.each([
  ["POST /v1/pty/list", 200],
  ["GET /history", 200],
  ["POST /v1/ui/link", 401],
  ["POST /execute", 401],
  ["GET /files/list", 401],
  ["GET /proxy/1/", 401],
  ["POST /mcp", 401],
  ["GET /no/such/page", 404],
  ["GET /assets/missing.js", 404],
])("with a sign-in, %s is %i", async (route, expected) => {
  expect(await status(route, signedIn)).toBe(expected);
});

test.each([
  { origin: "http://127.0.0.1:1" },
  { origin: "null" },
  { "sec-fetch-site": "same-site" },
  { "tagent-proof": "" },
  { cookie: "" },
])("a request that differs by %o is refused", async (difference) => {
  expect(await status("POST /v1/pty/list", { ...signedIn, ...difference })).toBe(401);
});

test("the cookie alone opens a stream, unless it was altered", async () => {
  const route = `GET /v1/pty/events?id=${await user.start()}`;
  expect(await status(route, { cookie: signedIn.cookie })).toBe(200);
  expect(await status(route, { cookie: signedIn.cookie.replace("=1.", "=1.9") })).toBe(401);
  expect(await status(route, { cookie: signedIn.cookie, origin: "null" })).toBe(401);
});

test("a sign-in outlives a restart, but not the key", async () => {
  const owner = newUser();
  const first = await owner.serve(["--api-key", "one"]);
  const headers = await signIn(first.url, "one");
  for (const [key, expected] of [
    ["one", 200],
    ["two", 401],
  ] as const) {
    await owner.pty("server", "stop");
    await expect.poll(() => fetch(first.url).catch(() => "down"), { timeout: 60_000 }).toBe("down");
    await owner.serve(["--api-key", key, "--port", new URL(first.url).port]);
    expect(await status("POST /v1/pty/list", headers, first.url)).toBe(expected);
  }
});

test("the page needs no key, allows nothing inline, and ships its font's licence", async () => {
  const policy = (await fetch(url)).headers.get("content-security-policy");
  expect(policy).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';/);
  expect(await (await fetch(`${url}/assets/licenses.txt`)).text()).toContain("SIL OPEN FONT LICENSE");
});

test("ui gives the link that it prints to the browser, or says that there is none", async () => {
  const browser = user.writeFile("browser", '#!/bin/sh\necho "$1" > opening && mv opening opened\n', 0o755);
  const { stdout } = await user.tagent(["ui"], { env: { BROWSER: browser } });
  await expect.poll(() => existsSync(join(user.home, "opened")), { timeout: 60_000 }).toBe(true);
  expect(readFileSync(join(user.home, "opened"), "utf8")).toBe(stdout);
  expect(await user.tagent(["ui"], { env: { BROWSER: "no-such-browser" } })).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("No browser"),
  });
});
