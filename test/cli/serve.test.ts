import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { end, execute, listen, newSession, ticketFor } from "../support/server.ts";
import { ENTRIES, newUser, ROOT, sharedUser } from "../support/tagent.ts";

/** Health, the OpenAPI documents, and the page's static files. */
const OPEN = /^(GET|HEAD) (\/health|(\/api)?\/healthcheck|\/api\/config|(\/v1)?\/openapi\.json|\/|\/assets\/[\w.-]+)$/;

function statusOf(url: string, method: string, headers = {}, body?: string): Promise<number> {
  return new Promise((resolve, reject) => {
    request(url, { method, headers, agent: false }, (response) => resolve(response.destroy().statusCode))
      .on("error", reject)
      .end(body);
  });
}

describe("with a key", () => {
  const user = sharedUser();
  const routesFile = join(user.home, "routes");
  const key = "a-key-for-this-test";
  let server: Awaited<ReturnType<typeof user.serve>>;
  beforeAll(async () => {
    const directory = join(user.writeFile("work/file", ""), "..");
    server = await user.serve(["--api-key", key, "--runtime", "local", "--cwd", directory], {
      entry: [ENTRIES.node[0], "--import", join(import.meta.dirname, "record-routes.js"), ENTRIES.node[1]],
      env: { ROUTES_FILE: routesFile, OPENAI_API_KEY: "a-provider-key", TAGENT_API_KEY: "an-overridden-key" },
    });
  });

  test("every route outside the open list answers 401 without the key, or with a wrong one", async () => {
    const routes = readFileSync(routesFile, "utf8")
      .trim()
      .split("\n")
      .map((line) => line.split(" "));
    expect(routes.map(([, path]) => path)).toEqual(expect.arrayContaining(["/execute", "/v1/cli", "/v1/pty/events"]));
    const wrong = { authorization: "Bearer an-overridden-key" };
    const admitted = [];
    for (const [method, path, handler] of routes.filter(([method, path]) => !OPEN.test(`${method} ${path}`))) {
      // Open Terminal's stand-in for the routes that it does not have may only say so.
      const refusals = handler === "unmatched" ? [401, 404, 405] : [401];
      // Signing in takes the key in its body.
      const [type, body] = method === "POST" ? [{ "content-type": "application/json" }, '{"key":"wrong"}'] : [];
      for (const headers of handler === "unmatched" ? [type] : [type, { ...type, ...wrong }]) {
        const status = await statusOf(server.url + path.replace(/:\w+|\*/g, "1"), method, headers, body);
        if (!refusals.includes(status)) admitted.push(`${method} ${path}: ${status}`);
      }
    }
    expect(admitted).toEqual([]);
  });

  test("a request with X-User-Id reaches Open Terminal's routes, and none of the operator's", async () => {
    const headers = { authorization: `Bearer ${key}`, "x-user-id": "bob", "content-type": "application/json" };
    const operators = readFileSync(routesFile, "utf8").match(
      /^(GET|POST|PUT|DELETE) (\/v1\/(?!openapi|ui\/sign-in)|(\/api)?\/terminal\/|\/api\/(sandbox|execute)|\/(message|history|clear|mcp))\S*/gm,
    );
    expect(operators).toEqual(expect.arrayContaining(["POST /v1/pty/output", "POST /v1/cli", "POST /mcp"]));
    for (const [method, path] of operators.map((route) => route.split(" "))) {
      const url = server.url + path.replace(/:\w+|\*/g, "1");
      expect(await statusOf(url, method, { ...headers, "content-length": 2 }, "{}"), `${method} ${path}`).toBe(403);
    }
    expect(await statusOf(`${server.url}/execute`, "POST", headers, '{"command":"id","userId":"ada"}')).toBe(403);
    expect(await statusOf(`${server.url}/execute`, "POST", headers, '{"command":"id"}')).toBe(200);
    expect(await statusOf(`${server.url}/api/v1/policies`, "GET", headers)).toBe(404);

    const { "x-user-id": _user, ...asOperator } = { ...headers, accept: "application/json, text/event-stream" };
    const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } };
    const rpc = (method) => JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
    const begun = await fetch(`${server.url}/mcp`, { method: "POST", headers: asOperator, body: rpc("initialize") });
    const resumed = { ...asOperator, ...headers, "mcp-session-id": begun.headers.get("mcp-session-id") };
    expect([begun.status, await statusOf(`${server.url}/mcp`, "POST", resumed, rpc("ping"))]).toEqual([200, 404]);
  });

  test("a ticket opens its own session's streams and nothing else", async () => {
    const [own, other] = [await newSession(user), await newSession(user)];
    const ticket = await ticketFor(user, own);
    const status = (method, path, given = ticket) => statusOf(`${server.url}${path}?ticket=${given}`, method);
    expect(await status("GET", `/terminal/stderr/${own}`)).toBe(200);
    expect(await status("GET", `/terminal/stderr/${other}`)).toBe(401);
    expect(await status("DELETE", `/terminal/session/${own}`)).toBe(401);
    expect(await status("POST", "/execute")).toBe(401);
    expect(await status("GET", `/terminal/stderr/${own}`, ticket.replace(/^\d/, "9"))).toBe(401);
    expect((await user.fetch("/v1/stream/ticket", { json: { id: "nobody" } })).status).toBe(404);
  });

  test("commands start in --cwd, and neither they nor the log see a key", async () => {
    const reply = await execute(user, await newSession(user), "pwd; env; cat /proc/$PPID/cmdline");
    expect(reply.stdout.split("\n")[0]).toBe(join(user.home, "work"));
    const seen = reply.text + server.printed.stdout + readFileSync(join(user.state, "logs.jsonl"), "utf8");
    expect(seen).not.toMatch(/a-key-for-this-test|a-provider-key|an-overridden-key/);
  });

  test("/v1/openapi.json describes every native route", async () => {
    const { paths } = await (await fetch(`${server.url}/v1/openapi.json`)).json();
    const described = Object.entries(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method.toUpperCase()} ${path.replace(/\{(\w+)\}/g, ":$1")}`),
    );
    // The launcher's and the page's routes are their own, and OpenAPI cannot describe a WebSocket.
    const native = readFileSync(routesFile, "utf8").match(
      /^(?!HEAD)\w+ \/v1\/(?!cli|ui\/|chat\/page|openapi|pty\/attach)\S+/gm,
    );
    expect(described.sort()).toEqual(native.sort());
    expect(paths["/v1/pty/run"].post.requestBody.content["application/json"].schema.required).toEqual([
      "id",
      "command",
    ]);
    expect(paths["/v1/pty/events"].get).toMatchObject({
      operationId: "pty_events",
      security: [{ key: [] }, { ticket: [] }],
      parameters: [{ name: "id", required: true }, { name: "after", required: false }, { in: "header" }],
      responses: { 200: { content: { "text/event-stream": { schema: expect.any(Object) } } }, 204: {} },
    });
  });

  test("a second server is refused on the same state directory or port", async () => {
    expect(await user.tagent(["serve", "--port", "0"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("is busy"),
    });
    const { stderr } = await newUser().tagent(["serve", "--port", new URL(server.url).port]);
    expect(stderr).toContain("Choose another --port");
  });

  test("SIGTERM kills the jobs, answers their callers, and exits with 0", async () => {
    const id = await newSession(user);
    const stdout = await listen(user, id, "stdout");
    const reply = execute(user, id, "echo $$; exec sleep 600");
    await stdout.until("\n");
    expect(await end(server, "SIGTERM")).toBe(0);
    expect(await reply).toMatchObject({ status: 200, exitCode: null });
    expect(() => process.kill(Number(stdout.text), 0)).toThrow("ESRCH");
    expect(existsSync(join(user.state, "sidecar.json"))).toBe(false);
  });
});

test("serve refuses beside a busy sidecar, replaces an idle one, and prints the key that it makes", async () => {
  const user = newUser();
  const { id } = await user.json("start");
  expect((await user.tagent(["serve", "--port", "0"])).stderr).toContain("tagent pty server stop");
  expect((await user.json("run", id, "echo alive")).output).toBe("alive\n");
  await user.pty("stop", id);
  const server = await user.serve();
  expect(server.printed.stdout).toContain(`API Key: ${server.key}\n`);
  expect(server.printed.stderr).not.toContain(server.key);
  expect(server.pid).toBe(server.child.pid);
});

test.each([
  [["--no-auth", "--host", "0.0.0.0"], "--no-auth is refused on 0.0.0.0"],
  [["--api-key", ""], "The API key is empty"],
  [["--env-file", "missing"], "--env-file: there is no file"],
  [["--cwd", "missing"], "is not a directory"],
  [["--runtime", "vm"], "local, docker, kubernetes"],
  [["--redis-url", "localhost"], "redis://"],
])("serve %j is refused", async (flags, message) => {
  const { status, stderr } = await newUser().tagent(["serve", "--port", "0", ...flags]);
  expect([status, stderr]).toEqual([1, expect.stringContaining(message)]);
});

test("--no-auth serves a bare command, but nothing that a web page could send", async () => {
  const { url } = await newUser().serve(["--no-auth", "--runtime", "local"]);
  const json = { "content-type": "application/json" };
  const body = JSON.stringify({ command: "echo hi" });
  const reply = await fetch(`${url}/execute`, { method: "POST", headers: json, body });
  expect(await reply.json()).toMatchObject({ text: "hi\n", html: "hi\n", exitCode: 0 });
  const status = (headers) => statusOf(`${url}/execute`, "POST", headers, body);
  expect(await status({ ...json, origin: "http://example.com" })).toBe(403);
  expect(await status({ ...json, host: "example.com" })).toBe(403);
  expect(await status({ "content-type": "text/plain" })).toBe(400);
  // That header makes the same request Open Terminal's.
  expect(await status({ ...json, "x-user-id": "bob" })).toBe(200);
});

test.each([[[]], [["--env-file", ".env"]]])(
  "serve %j takes settings from .env, and no command gets them",
  async (flags) => {
    const user = newUser({ env: { DOCKER_HOST: undefined } });
    const settings = "TAGENT_API_KEY=hush-1\nTAGENT_RUNTIME=local\nTAGENT_IMAGE=hush-2\nDOCKER_HOST=unix:///hush-3";
    user.writeFile(".env", `${settings}\nPAYMENT_KEY=hush-4\n`);
    const { key, printed } = await user.serve(flags);
    expect(key).toBe("hush-1");
    const post = async (path, json) => (await user.fetch(path, { json })).json();
    const { id } = await post("/v1/pty/start", {});
    const replies = await Promise.all([
      post("/v1/pty/run", { id, command: "env" }),
      post("/execute?wait=60", { command: "env" }),
      post("/api/sandboxterminal/execute", { command: "env" }),
      execute(user, await newSession(user), "env"),
    ]);
    for (const reply of replies) expect(JSON.stringify(reply)).toContain("TAGENT_HOME=");
    expect(JSON.stringify([replies, printed])).not.toContain("hush");
    expect(printed.stderr).toContain(".env: took TAGENT_API_KEY, TAGENT_RUNTIME, TAGENT_IMAGE, DOCKER_HOST\n");
    expect((await post("/v1/pty/start", { runtime: "docker" })).error).toMatch(
      /unix:\/\/\/hush-3|docker client is not/,
    );
  },
);

test("tagent/services reads a .env with the same limits", async () => {
  const user = newUser();
  user.writeFile(".env", "TAGENT_RUNTIME=local\nPAYMENT_KEY=hush\nPORT=any\nREDIS_URL=redis://127.0.0.1:1\n");
  const program = `import { execute } from "${join(ROOT, "dist/services.js")}";
    console.log((await execute({ command: "echo [$PAYMENT_KEY$TAGENT_RUNTIME]" })).stdout.trim());`;
  expect(await user.tagent([], { entry: [process.execPath, "--input-type=module", "--eval", program] })).toEqual({
    status: 0,
    stdout: "[]\n",
    stderr: expect.stringContaining("passed over REDIS_URL"),
  });
});

test("a found Open Terminal file with a mistake stops the start only if it would have kept users apart", async () => {
  const user = newUser();
  user.writeFile(".config/open-terminal/config.toml", "multi_user = true\nport = = 1\n");
  await expect(user.serve()).rejects.toThrow("config.toml");
  user.writeFile(".config/open-terminal/config.toml", "# multi_user = true\nport = = 1\n");
  const { printed } = await user.serve();
  await expect.poll(() => printed.stderr, { timeout: 30_000 }).toContain("The whole file is ignored");
});
