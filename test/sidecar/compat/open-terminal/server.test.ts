import { existsSync, readFileSync, utimesSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { loadOpenTerminal } from "../../../../src/settings/open-terminal.ts";
import { eventually } from "../../../support/eventually.ts";
import { newUser, sharedUser } from "../../../support/tagent.ts";
import { Client, printed, refused } from "./client.ts";

const ORIGIN = "https://chat.example";
const TOOLS = `display_file get_info get_process_status glob_search grep_search kill_process list_files list_processes
match_files read_file read_user_terminal replace_file_content run_command search_files send_process_input
send_user_terminal_input write_file`.split(/\s/);

describe("a server with Open Terminal's configuration", () => {
  const user = sharedUser({ env: { OPEN_TERMINAL_INFO: "Café rules", TAGENT_POLICY_BLOCK: "echo forbidden" } });
  const oldLog = user.writeFile("logs/processes/20200101-000000-abcdef.jsonl", "");
  let api: Client;

  beforeAll(async () => {
    utimesSync(oldLog, 0, 0);
    const lines = [
      ...[
        'api_key = "from-the-file"',
        `cors_allowed_origins = "${ORIGIN}/"`,
        "execute_timeout = 30",
        'log_dir = "logs"',
      ],
      ...["max_log_size = 20000", 'execute_description = "Be kind."', 'file_browser_root = "~/projects"'],
    ];
    const { url } = await user.serve(["--config", user.writeFile("windows.toml", `\ufeff${lines.join("\r\n")}`)]);
    api = new Client({ url, key: "from-the-file" }, { origin: ORIGIN });
  });

  test("Open WebUI connects, learns the tools, calls them, and opens its panes", async () => {
    const keyless = api.with({ authorization: "" });
    const chat = api.with({ "x-session-id": "chat", "x-user-id": "ignored" });
    expect(await api.call("GET /api/v1/policies")).toEqual(refused(404, "Not Found"));
    expect(await keyless.ok("GET /health")).toEqual({ status: "ok" });
    expect(await keyless.ok("GET /api/config")).toEqual({
      features: { terminal: true, notebooks: false, system: true },
    });
    expect((await chat.ok("GET /system")).prompt).toMatch(/^You have a computer.*Café rules$/s);

    const document = await keyless.ok("GET /openapi.json");
    const tools = new Map();
    for (const [path, methods] of Object.entries<object>(document.paths)) {
      for (const [method, tool] of Object.entries(methods)) {
        const name = tool.requestBody?.content["application/json"].schema.$ref.replace("#/components/schemas/", "");
        const fields = name ? Object.values(document.components.schemas[name].properties) : [];
        for (const field of [...fields, ...tool.parameters.map(({ schema }: { schema: object }) => schema)]) {
          expect(field).toMatchObject({ type: expect.any(String), description: expect.any(String) });
        }
        tools.set(tool.operationId, { ...tool, route: `${method.toUpperCase()} ${path}` });
      }
    }
    expect([...tools.keys()].sort()).toEqual(TOOLS);
    expect(tools.get("run_command").description).toMatch(/Be kind\.$/);
    expect(document.components.schemas.ExecRequest.required).toEqual(["command"]);
    expect(document.components.schemas.ReplaceRequest.properties.replacements.items).toEqual({
      $ref: "#/components/schemas/ReplacementChunk",
    });

    /** Its backend repeats every argument in the body, and spells values as Python does. */
    const call = (name: string, given: Record<string, unknown>) => {
      const { route, parameters } = tools.get(name);
      const spell = (key: string) =>
        String(given[key]).replace(/^(true|false)$/, (word) => word[0].toUpperCase() + word.slice(1));
      const inQuery = parameters.filter((one: { name: string; in: string }) => one.in === "query" && one.name in given);
      const query = new URLSearchParams(inQuery.map(({ name }: { name: string }) => [name, spell(name)]));
      const url = `${route.replace("{process_id}", spell("process_id"))}?${query}`;
      return chat.ok(url, route.startsWith("GET") ? undefined : route.startsWith("DELETE") ? {} : given);
    };
    await call("write_file", { path: "projects/hello.sh", content: "echo hello" });
    const process = await call("run_command", { command: "sh projects/hello.sh", wait: 30, tail: null, cwd: null });
    expect(printed(process)).toBe("hello\r\n");
    expect(await call("kill_process", { process_id: process.id, force: true })).toEqual({ status: "killed" });
    expect(await call("get_info", {})).toEqual({ info: "Café rules" });

    const { root } = await chat.ok("GET /files/cwd");
    expect(root).toEqual({ path: `${user.home}/projects`, label: "projects" });
    await chat.ok("POST /files/cwd", { path: `${root.path}/` });
    expect((await chat.ok(`GET /files/list?directory=${root.path}/`)).entries).toMatchObject([{ name: "hello.sh" }]);

    const pane = await chat.connect(`/api/terminals/${(await chat.ok("POST /api/terminals")).id}?user_id=anyone`);
    pane.send({ type: "resize", cols: 120, rows: 40 });
    pane.send({ type: "ping" });
    pane.type("sh hello.sh | tr a-z A-Z\r");
    await pane.shows("HELLO");
    expect(pane.seen.texts).toEqual([]);
    pane.socket.close();
    await eventually(async () => expect(await user.json("list")).toEqual([]));
  });

  test("refuses in FastAPI's words, the key first", async () => {
    expect(await api.with({ authorization: "Bearer no" }).call("POST /execute", {})).toEqual(
      refused(401, "Invalid API key"),
    );
    const missing = { type: "missing", loc: ["body", "command"], msg: "Field required", input: {} };
    expect(await api.call("POST /execute", {})).toEqual(refused(422, [missing]));
    for (const [route, body, type] of [
      ["POST /execute", { command: 1 }, "string_type"],
      ["POST /execute", "{", "json_invalid"],
      ["POST /execute", { command: "a\0" }, "value_error"],
      ["POST /execute?wait=soon", { command: ":" }, "float_parsing"],
      ["POST /execute?wait=301", { command: ":" }, "less_than_equal"],
      ["POST /execute?tail=0", { command: ":" }, "greater_than_equal"],
      ["POST /execute?tail=x", { command: ":" }, "int_parsing"],
      ["GET /files/glob?pattern=*&type=link", undefined, "string_pattern_mismatch"],
      ["GET /files/read", undefined, "missing"],
    ] as const) {
      expect(await api.call(route, body)).toMatchObject(refused(422, [{ type }]));
    }
    expect(await api.with({ "content-type": "text/plain" }).call("POST /execute", { command: ":" })).toMatchObject([
      422,
      {},
    ]);
    expect(await api.call("GET /files/none")).toEqual(refused(404, "Not Found"));
    for (const route of ["GET /files/write", "PUT /execute"])
      expect(await api.call(route)).toEqual(refused(405, "Method Not Allowed"));
    expect((await api.fetch("GET /files/list/?directory=a")).headers.get("location")).toBe("/files/list?directory=a");
    await expect(api.connect("/ports")).rejects.toThrow("401");
    expect(await (await api.join("/execute", { token: "no" })).closed).toEqual([4001, "Invalid API key"]);
    expect(await api.with({ authorization: "" }).call("GET /execute")).toEqual(refused(401, "Invalid API key"));
    await expect(api.join("/execute/1/status?tail=0")).rejects.toThrow("422");
  });

  test("lets the allowed origin call its routes, and no others", async () => {
    const allowed = async (client: Client, route: string, body?: object) =>
      (await client.fetch(route, body)).headers.get("access-control-allow-origin");
    const asking = api.with({
      authorization: "",
      "access-control-request-method": "POST",
      "access-control-request-headers": "x-terminal-a",
    });
    for (const path of ["/execute", "/files/serve/a/b", "/api/terminals/1", "/proxy/1/", "/execute/1/input"]) {
      const { status, headers } = await asking.fetch(`OPTIONS ${path}`);
      expect([status, headers.get("access-control-allow-headers"), headers.get("access-control-allow-origin")]).toEqual(
        [200, "x-terminal-a", ORIGIN],
      );
    }
    expect(await allowed(api.with({ authorization: "" }), "GET /ports")).toBe(ORIGIN);
    expect(await allowed(api.with({ origin: "https://other.example" }), "GET /health")).toBeNull();
    expect(await allowed(api, "POST /v1/pty/list", {})).toBeNull();
    expect(await allowed(api, "POST /execute", { command: ":", sessionId: "x" })).toBeNull();
  });

  test("the command policy, once on, judges its commands", async () => {
    const reply = await api.call("POST /execute", { command: ":; echo forbidden" });
    expect(reply).toEqual(refused(403, expect.stringContaining("Refused by the command policy")));
    const { id } = await api.ok("POST /api/terminals");
    const type = (input: string) => api.call("POST /api/terminals/user/input", { input });
    for (const input of ["echo forbidden\n", "true\recho forbidden\r", "\x03echo forbidden\x01\n"])
      expect(await type(input)).toEqual(refused(403, expect.stringContaining("Refused by the command policy")));
    expect((await api.ok("GET /api/terminals/user/output")).output).not.toContain("forbidden");
    await type("cat\n");
    expect(await type("echo forbidden\n")).toMatchObject([200, { output: "echo forbidden\n" }]);
    await api.ok(`DELETE /api/terminals/${id}`);
  });

  test("a body with a session is terminal-agent's", async () => {
    expect(await api.call("POST /execute", { command: ":", sessionId: "x" })).toEqual([
      400,
      { message: "Invalid sessionId" },
    ]);
  });

  test("waits by default, rotates a long log without moving offsets, and removes old logs", async () => {
    const process = await api.ok("POST /execute", { command: "seq 20000" });
    expect(printed(process).split("\r\n")).toHaveLength(20001);
    const log = readFileSync(process.log_path, "utf8");
    expect(log).toMatch(/^\{"type":"log_rotated".*"log_rotated":true/s);
    expect(log.length).toBeLessThanOrEqual(20000);
    await eventually(() => expect(existsSync(oldLog)).toBe(false));
  });

  test("its sockets do not reach a session that it did not start", async () => {
    await expect(api.connect(`/api/terminals/${await user.start()}`)).rejects.toThrow("403");
  });
});

test("without a key, features can be off, and only a bare command is terminal-agent's", async () => {
  const env = { OPEN_TERMINAL_ENABLE_TERMINAL: "No", OPEN_TERMINAL_SYSTEM_PROMPT: "{{ home }} {{other}}" };
  const user = newUser({ env });
  const api = new Client(await user.serve(["--no-auth"])).with({ authorization: "" });
  expect((await api.ok("GET /api/config")).features.terminal).toBe(false);
  for (const route of ["POST /api/terminals", "GET /info"])
    expect(await api.call(route)).toEqual(refused(404, "Not Found"));
  expect(await api.ok("GET /system")).toEqual({ prompt: `${user.home} {{other}}` });
  expect(await api.call("POST /execute", { command: 1 })).toEqual([400, { message: expect.any(String) }]);
  expect((await api.with({ "x-session-id": "chat" }).call("POST /execute", { command: 1 }))[0]).toBe(422);
  expect(await api.run("echo hello")).toBe("hello");
  expect((await api.with({ origin: ORIGIN }).call("GET /files/list"))[0]).toBe(403);
  const several = await newUser({ env: { OPEN_TERMINAL_MULTI_USER: "1" } }).tagent([
    "serve",
    "--port",
    "0",
    "--no-auth",
  ]);
  expect(several.stderr).toContain("multi_user is refused with --no-auth");
});

describe("Open Terminal's settings", () => {
  const user = sharedUser();
  const usersFile = (content: string | Buffer) => user.writeFile(".config/open-terminal/config.toml", content);
  const load = (flags = {}, env = {}) => loadOpenTerminal(flags, { HOME: user.home, ...env }, user.home);

  test("the key comes from the flag, the variable or its file, then the configuration", async () => {
    usersFile('api_key = "toml"\nport = 8000');
    const inFile = { OPEN_TERMINAL_API_KEY_FILE: user.writeFile("key", "\ufefffile\r\n") };
    const variable = { OPEN_TERMINAL_API_KEY: "variable" };
    const loaded = await Promise.all([
      load({ apiKey: "flag" }, variable),
      load({}, variable),
      load({}, inFile),
      load(),
    ]);
    expect(loaded.map(({ apiKey }) => apiKey)).toEqual(["flag", "variable", "file", "toml"]);
    expect(await load({ config: user.writeFile("other.toml", "") })).toMatchObject({
      apiKey: undefined,
      port: undefined,
    });
    await expect(load({}, { ...inFile, ...variable })).rejects.toThrow("Both");
    await expect(load({}, { OPEN_TERMINAL_API_KEY_FILE: "none" })).rejects.toThrow("none is missing");
  });

  test.each([
    ["UTF-16", (text: string) => Buffer.from(`\ufeff${text}`, "utf16le")],
    ["a BOM and CRLF", (text: string) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ])("reads a file with %s", async (_name, save) => {
    usersFile(save('info = """\nCafé\nopen"""\nbinary_mime_prefixes = ["image", "audio"]\ncors_allowed_origins = ""'));
    const expected = { info: "Café\nopen", binaryMimePrefixes: ["image", "audio"], corsOrigins: [], warnings: [] };
    expect(await load()).toMatchObject(expected);
  });

  test("isolated, it reads only a file that was named; and the browser's keys are no mistake", async () => {
    const config = usersFile('info = "saved"\nenable_browser = false\nbrowser_mode = "personal"');
    const loaded = [
      load({ isolated: true }),
      load({}, { OPEN_TERMINAL_ISOLATED: "true" }),
      load({ isolated: true, config }),
    ];
    expect(await Promise.all(loaded)).toMatchObject(
      [undefined, undefined, "saved"].map((info) => ({ info, warnings: [] })),
    );
  });

  test("a bad file names its line, and stops the start if it was named", async () => {
    const config = usersFile("port = 1\ninfo = “curly”");
    expect((await load()).warnings).toEqual([expect.stringContaining("config.toml, line 2")]);
    await expect(load({ config })).rejects.toThrow("config.toml, line 2");
    await expect(load({ config: "none.toml" })).rejects.toThrow("there is no file");
    usersFile('multi_user = "perhaps"');
    await expect(load()).rejects.toThrow(/multi_user in .* must be on or off/);
    usersFile("multiuser = true");
    expect((await load()).warnings).toEqual([expect.stringContaining('no setting "multiuser"')]);
  });
});
