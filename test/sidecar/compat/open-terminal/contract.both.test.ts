import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { IMAGES } from "../../../services/docker.ts";
import { eventually } from "../../../support/eventually.ts";
import { byPlace } from "../../../support/places.ts";
import { sharedUser } from "../../../support/tagent.ts";
import { Client, printed, refused } from "./client.ts";

const PNG = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
const ECHO_SERVER = `require("http").createServer(async (request, response) => {
  let body = ""; for await (const chunk of request) body += chunk;
  response.writeHead(302, { "set-cookie": "a=b", location: "/there", "content-type": "application/json" });
  response.end(JSON.stringify({ url: request.url, headers: request.headers, body }));
}).listen(0, "127.0.0.1", () => console.log("listening"))`;
/** Its replies state no length. It ends the first one, and resets the second right behind the first bytes. */
const CLOSING_SERVER = `let count = 0; require("net").createServer((socket) => socket.once("data", () =>
  socket.write("HTTP/1.0 200 OK\\r\\n\\r\\nsome", () => count++ ? socket.resetAndDestroy() : socket.end())
)).listen(0, "127.0.0.1")`;

const runtimes = byPlace({
  host: [{ name: "the host", flags: [] }],
  container: [{ name: "a container", flags: ["--runtime", "docker", "--image", IMAGES.tools] }],
  pod: [{ name: "a pod", flags: ["--runtime", "kubernetes", "--image", IMAGES.tools] }],
});

describe.each(runtimes)("Open Terminal on $name", ({ flags }) => {
  const user = sharedUser({ env: { OPEN_TERMINAL_API_KEY: "the-server-key", OPEN_TERMINAL_MAX_SESSIONS: "2" } });
  let api: Client;
  let home: string;
  let dir: string;

  beforeAll(async () => {
    const client = new Client(await user.serve(flags), { "x-session-id": "chat" });
    ({ home } = await client.ok("GET /files/cwd"));
    ({ path: dir } = await client.ok("POST /files/mkdir", { path: "work/here" }));
    await client.ok("POST /files/cwd", { path: `${dir}/` });
    api = client;
  });

  test("remembers a directory for each session", async () => {
    expect(await api.ok("GET /files/cwd")).toEqual({ cwd: dir, home, root: { path: home, label: "Home" } });
    expect((await api.with({ "x-session-id": "other" }).ok("GET /files/cwd")).cwd).toBe(home);
    expect(await api.call("POST /files/cwd", { path: "none" })).toEqual(refused(404, "Directory not found"));
    expect(await api.run("pwd")).toBe(dir);
  });

  test("writes, lists, reads and displays", async () => {
    const path = `${dir}/a/é.txt`;
    expect(await api.ok("POST /files/write", { path: "a/é.txt", content: "1\né\n3" })).toEqual({ path, size: 6 });
    await api.run("mkfifo a/pipe");
    const created = expect.toBeOneOf([expect.any(Number), null]);
    const common = { type: "file", modified: expect.any(Number), created, writable: true };
    expect(await api.ok("GET /files/list?directory=a/")).toEqual({
      dir: `${dir}/a`,
      writable: true,
      entries: [
        { name: "pipe", size: 0, ...common },
        { name: "é.txt", size: 6, ...common },
      ],
    });
    const read = await api.ok("GET /files/read?path=a/é.txt&start_line=2&end_line=null");
    expect(read).toEqual({ path, total_lines: 3, content: "é\n3" });
    expect(await api.ok("GET /files/display?path=a/é.txt")).toEqual({ path, exists: true });
    expect((await api.ok("GET /files/display?path=a")).exists).toBe(false);
    for (const route of ["read?path=a", "read?path=a/pipe", "read?path=no.pdf", "view?path=none", "serve/none"]) {
      expect(await api.call(`GET /files/${route}`)).toEqual(refused(404, "File not found"));
    }
    expect(await api.call("GET /files/list?directory=none")).toEqual(refused(404, "Directory not found"));
    expect((await api.call("POST /files/write", { path: "a", content: "" }))[0]).toBe(400);
    expect((await api.call("POST /files/mkdir", { path }))[0]).toBe(400);
  });

  test("uploads, and serves or refuses what is not text", async () => {
    expect(await api.upload("up", "../p.png", PNG)).toEqual([200, { path: `${dir}/up/p.png`, size: 16 }]);
    const image = await api.fetch("GET /files/read?path=up/p.png");
    expect([image.headers.get("content-type"), Buffer.from(await image.arrayBuffer())]).toEqual(["image/png", PNG]);
    await api.upload("up", "p.zip", PNG);
    await api.upload("up", "p.rtf", "{\\rtf1 x}");
    const unsupported = (what: string) => refused(415, `Unsupported binary file type: ${what}`);
    expect(await api.call("GET /files/read?path=up/p.zip")).toEqual(unsupported("application/zip (16 bytes)"));
    expect(await api.call("GET /files/read?path=up/p.rtf")).toEqual(unsupported("application/rtf (9 bytes)"));
    const replacements = [{ target: "PNG", replacement: "" }];
    expect((await api.call("POST /files/replace", { path: "up/p.zip", replacements }))[0]).toBe(415);

    const large = "x".repeat(3_000_000);
    await api.upload("up", "日本 1.html", large);
    const page = await api.fetch(`GET /files/serve${dir}/up/日本 1.html`);
    expect(page.headers.get("content-type")).toBe("text/html; charset=utf-8");
    expect(page.headers.get("content-security-policy")).toMatch(/^sandbox (?!.*same-origin)/);
    expect((await page.text()) === large).toBe(true);
    expect((await api.upload("up/p.png", "x", large))[0]).toBe(400);
    expect((await api.call("POST /files/upload?directory=up", new FormData()))[0]).toBeOneOf([400, 422]);
  });

  test("keeps the old file when an upload is cut short", async () => {
    await api.upload(".", "kept", "old");
    const cut = '--b\r\nContent-Disposition: form-data; name="file"; filename="kept"\r\n\r\nthe first half';
    const multipart = api.with({ "content-type": "multipart/form-data; boundary=b" });
    expect((await multipart.call("POST /files/upload?directory=.", cut))[0]).toBe(400);
    expect((await api.ok("GET /files/read?path=kept")).content).toBe("old");
  });

  test.each([
    ["a BOM and CRLF", (text: string) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`)],
    ["UTF-16", (text: string) => Buffer.from(`\ufeff${text}`, "utf16le")],
    ["Windows-1252", (text: string) => Buffer.from(text, "latin1")],
  ])("reads and edits a file with %s", async (_name, save) => {
    await api.upload(".", "saved.txt", save("café\nb\nend"));
    expect((await api.ok("GET /files/read?path=saved.txt")).content).toBe("café\nb\nend");
    const replacements = [{ target: "café\nb", replacement: "thé\nc", start_line: null }];
    await api.ok("POST /files/replace", { path: "saved.txt", replacements });
    const bytes = await (await api.fetch("GET /files/view?path=saved.txt&preview=true")).arrayBuffer();
    expect(Buffer.from(bytes)).toEqual(save("thé\nc\nend"));
  });

  test("a target finds accents that are saved as marks of their own", async () => {
    await api.upload(".", "marks.txt", "un café".normalize("NFD"));
    await api.ok("POST /files/replace", { path: "marks.txt", replacements: [{ target: "café", replacement: "thé" }] });
    expect((await api.ok("GET /files/read?path=marks.txt")).content).toBe("un thé");
  });

  test("says why a replacement fails", async () => {
    await api.ok("POST /files/write", { path: "r", content: "a a" });
    const replace = (path: string, target: string, more = {}) =>
      api.call("POST /files/replace", { path, replacements: [{ target, replacement: "bb", ...more }] });
    expect(await replace("none", "a")).toEqual(refused(404, "File not found"));
    expect(await replace("r", "z")).toEqual(refused(400, "Target string not found: 'z'"));
    expect(await replace("r", "a")).toEqual(
      refused(400, "Found 2 occurrences of target string but allow_multiple is false"),
    );
    expect(await replace("r", "a", { allow_multiple: true })).toEqual([200, { path: `${dir}/r`, size: 5 }]);
  });

  test("moves, archives and deletes", async () => {
    await api.ok("POST /files/write", { path: "m/one", content: "1" });
    const move = (source: string, destination: string) => api.call("POST /files/move", { source, destination });
    expect(await move("none", "x")).toEqual(refused(404, "Source path not found"));
    expect(await move("m", "none/x")).toEqual(refused(400, "Destination parent directory not found"));
    expect(await move("m/one", "m")).toEqual(refused(409, "Destination already exists"));
    expect(await move("m", "日")).toEqual([200, { source: `${dir}/m`, destination: `${dir}/日` }]);
    const zip = await api.fetch("POST /files/archive", { paths: ["日"] });
    expect(decodeURIComponent(zip.headers.get("content-disposition") ?? "")).toContain("filename*=UTF-8''日.zip");
    expect(await zip.text()).toMatch(/^PK.*日\/one/s);
    expect(await api.call("POST /files/archive", { paths: [] })).toEqual(refused(400, "No paths provided"));
    expect(await api.call("POST /files/archive", { paths: ["日", "no"] })).toEqual(refused(404, "Path not found: no"));
    expect(await api.call("DELETE /files/delete?path=")).toEqual(refused(400, "The path is empty"));
    expect(await api.ok("DELETE /files/delete?path=日")).toEqual({ path: `${dir}/日`, type: "directory" });
    expect(await api.call("DELETE /files/delete?path=日")).toEqual(refused(404, "Path not found"));
  });

  test("searches", async () => {
    await api.run("mkdir s; echo null > s/a.py; echo NULL > s/b.js; echo null > s/c.md");
    const grep = async (query: string) => (await api.ok(`GET /files/grep?path=s&query=null&${query}`)).matches;
    expect(await grep("include=*.py")).toEqual([{ file: `${dir}/s/a.py`, line: 1, content: "null" }]);
    for (const list of ["['*.py', '*.js']", "*.py,*.js", "*.py&include=*.js", "[ab].*"]) {
      const matches = await grep(`case_insensitive=True&match_per_line=False&include=${list}`);
      expect(matches).toEqual([{ file: `${dir}/s/a.py` }, { file: `${dir}/s/b.js` }]);
    }
    expect(await api.ok("GET /files/glob?path=s&pattern=*&exclude=a.*&max_results=1")).toEqual({
      ...{ pattern: "*", path: `${dir}/s`, truncated: true },
      matches: [{ path: "b.js", type: "file", size: 5, modified: expect.any(Number) }],
    });
    expect(await api.call("GET /files/grep?query=(")).toEqual(refused(400, expect.stringMatching(/^Invalid regex: /)));
    expect(await api.call("GET /files/grep?query=a&path=no")).toEqual(refused(404, "Search path not found"));
    expect(await api.call("GET /files/glob?pattern=a&path=no")).toEqual(refused(404, "Search directory not found"));
  });

  test("finds files for a picker, by name and by content", async () => {
    await api.run("mkdir p; echo 'a Note' > p/b.txt; echo > p/note.md; echo > p/.note");
    const note = { path: `${dir}/p/note.md`, name: "note.md", type: "file" };
    expect(await api.ok("GET /files/search?path=p&query=+NOTE+")).toEqual({
      results: [{ ...note, size: 1, modified: expect.any(Number) }],
    });
    expect((await api.ok("GET /files/search?path=p&show_hidden=True")).results).toHaveLength(3);
    expect(await api.ok("GET /files/matches?path=p&query=note&limit=1")).toEqual({
      results: [{ ...note, relative_path: "note.md", name_match: true, content_matches: [] }],
      next_offset: 1,
    });
    expect(await api.ok("GET /files/matches?path=p&query=note&offset=1")).toMatchObject({
      results: [{ name: "b.txt", name_match: false, content_matches: [{ line: 1, column: 3, text: "a Note" }] }],
      next_offset: null,
    });
    expect(await api.call("GET /files/matches?query=+")).toEqual(refused(400, "Query must not be blank"));
    for (const route of ["search?path=no", "matches?query=a&path=p/b.txt"])
      expect(await api.call(`GET /files/${route}`)).toEqual(refused(404, "Search directory not found"));
  });

  test("compares two text files, however they were saved", async () => {
    await api.upload("c", "old", "same\none two\n");
    await api.upload("c", "new", Buffer.from("\ufeffsame\r\none 2\r\n", "utf16le"));
    await api.upload("c", "p.png", PNG);
    await api.upload("c", "long", "\n".repeat(50_001));
    const compare = (revised: string) => api.call("POST /files/compare", { original: "c/old", revised });
    expect((await compare("c/new"))[1]).toMatchObject({
      ...{ original: { path: `${dir}/c/old`, name: "old", notices: [] }, additions: 1, deletions: 1 },
      hunks: [{ header: "@@ -1,2 +1,2 @@", lines: [{ type: "context" }, { type: "removed" }, { content: "one 2" }] }],
    });
    expect(await compare("c/none")).toEqual(refused(404, "none: File not found."));
    expect(await compare("c/p.png")).toEqual(refused(422, "p.png: Only text files can be compared."));
    expect(await compare("c/long")).toEqual(refused(422, expect.stringContaining("lines in long is over the limit")));
  });

  test("offers the skills in the user's home", async () => {
    expect(await api.ok("GET /skills")).toEqual([]);
    const skill = (description: string) => `---\nname: Café (1)\ndescription: ${description}\n---\n\n# Do\nthis\n`;
    await api.upload("own", "SKILL.md", `\ufeff${skill("Use when: asked").replaceAll("\n", "\r\n")}`);
    await api.upload(`${home}/.codex/skills/twin`, "SKILL.md", skill("Later"));
    await api.upload(`${home}/.codex/skills/broken`, "SKILL.md", PNG);
    await api.run(`mkdir -p own/bin ${home}/.claude/skills; touch own/bin/run own/.env own/z.md
      ln -s "$PWD/own" ${home}/.claude/skills/linked`);
    const summary = {
      ...{ id: "terminal:Caf%C3%A9%20%281%29", name: "Café (1)", description: "Use when: asked" },
      ...{ location: `${home}/.claude/skills/linked/SKILL.md`, scope: "global", source: "terminal" },
    };
    expect(await api.ok("GET /skills")).toEqual([summary]);
    const whole = { ...summary, content: "# Do\nthis", resources: ["bin/run", "z.md"] };
    expect(await api.ok("GET /skills/read?name=Café (1)")).toEqual(whole);
    expect(await api.call("GET /skills/read?name=twin")).toEqual(refused(404, "Skill not found"));
  });

  test("runs a command on a terminal, without the server's key", async () => {
    const command = 'stty size; echo "$A$OPEN_TERMINAL_API_KEY" >&2; exit 3';
    const process = await api.ok("POST /execute?wait=30", { command, env: { A: "é" }, cwd: null });
    expect(process).toMatchObject({ command, cwd: dir, status: "done", exit_code: 3, truncated: false });
    expect([process.id, printed(process)]).toEqual([
      expect.stringMatching(/^\d{8}-\d{6}-[\da-f]{6}$/),
      "24 80\r\né\r\n",
    ]);
    const log = JSON.parse(`[${readFileSync(process.log_path, "utf8").trim().replaceAll("\n", ",")}]`);
    expect([log[0], log.at(-1)]).toMatchObject([
      { type: "start", command },
      { type: "end", exit_code: 3 },
    ]);
    expect(await api.ok("GET /execute")).toContainEqual(expect.objectContaining({ id: process.id, status: "done" }));
    const input = await api.call(`POST /execute/${process.id}/input`, { input: "x" });
    expect(input).toEqual(refused(400, "Process has already exited"));
    expect(await api.ok(`DELETE /execute/${process.id}`, {})).toEqual({ status: "killed" });
    expect(await api.ok(`GET /execute/${process.id}/status`)).toEqual(process);
    expect(await api.call("GET /execute/none/status")).toEqual(refused(404, "Process not found"));
    expect(await api.call("POST /execute", { command, cwd: "no" })).toEqual(
      refused(400, `Working directory not found: ${dir}/no`),
    );
    expect(await api.run(`: ${"x".repeat(200_000)}; echo long`)).toBe("long");
  });

  test.each([
    ["kill -9 $$", -9],
    ["kill $$", -15],
    ["exit 137", 137],
  ])("`%s` ends with %i", async (command, exit_code) => {
    expect(await api.ok("POST /execute?wait=30", { command })).toMatchObject({ exit_code, output: [] });
  });

  test("pages output by offset and tail, in whole characters", async () => {
    // Enough for several entries, however the reads are joined.
    const all = await api.ok("POST /execute?wait=30", { command: "yes 日本語 | head -n 50000" });
    expect(printed(all) === "日本語\r\n".repeat(50_000)).toBe(true);
    const total = all.output.length;
    const status = (query: string) => api.ok(`GET /execute/${all.id}/status?${query}`);
    expect(await status("tail=2")).toMatchObject({ output: all.output.slice(-2), truncated: true, next_offset: total });
    expect(await status("offset=1&tail=99999")).toMatchObject({ output: all.output.slice(1), truncated: false });
    expect(await status(`offset=${total + 5}`)).toMatchObject({ output: [], truncated: false, next_offset: total });
  });

  test("types input with its escapes, and Ctrl-C interrupts", async () => {
    const id = await api.start('echo ready; read -r line; printf "<%s>" "$line"; exec cat', "ready");
    for (const input of ["\\u00e9\\101\\e\\", "\\n"]) await api.ok(`POST /execute/${id}/input`, { input });
    await eventually(async () => expect(printed(await api.ok(`GET /execute/${id}/status`))).toContain("<éA\\e\\>"));
    await api.ok(`POST /execute/${id}/input`, { input: "\\x03" });
    expect(await api.ok(`GET /execute/${id}/status?wait=30`)).toMatchObject({ status: "done", exit_code: -2 });
  });

  test("input to a hidden prompt is blanked out of the command's output", async () => {
    const id = await api.start('stty -echo; printf "Password: "; read -r word; echo "got $word"', "Password:");
    await api.ok(`POST /execute/${id}/input`, { input: "plum-77\\n" });
    expect(printed(await api.ok(`GET /execute/${id}/status?wait=30&offset=0`))).toContain("got [secret]");
  });

  test("a kill lets a command clean up, and then insists", async () => {
    const id = await api.start("trap 'echo $$ > asked' TERM; echo ready; while :; do sleep 1; done", "ready");
    expect(JSON.stringify(await api.ok("POST /v1/pty/list", {}))).toContain('"active_command":"trap ');
    await api.ok(`DELETE /execute/${id}`);
    expect(await api.ok(`GET /execute/${id}/status`)).toMatchObject({ status: "killed", exit_code: -9 });
    // An orphan answers `kill -0` until init has got round to it.
    const check = "kill -0 $(cat asked || echo $$) 2>/dev/null || echo gone";
    await expect.poll(() => api.run(check), { timeout: 30_000 }).toBe("gone");
  });

  test("a command runs for as long as a background child holds its terminal", async () => {
    const id = await api.start("mkfifo gate; cat gate & echo started", "started");
    expect((await api.ok(`GET /execute/${id}/status?wait=0.3`)).status).toBe("running");
    await api.run("echo late > gate");
    expect(printed(await api.ok(`GET /execute/${id}/status?wait=30`))).toBe("started\r\nlate\r\n");
  });

  test("lists a daemon's port and forwards to it, without credentials", async () => {
    const daemon = await api.ok("POST /execute?wait=30", {
      command: 'node -e "$S" >/dev/null 2>&1 &',
      env: { S: ECHO_SERVER },
    });
    expect(daemon.status).toBe("done");
    await eventually(async () => expect((await api.ok("GET /ports")).ports).toHaveLength(1));
    const [{ port, ...holder }] = (await api.ok("GET /ports")).ports;
    expect(holder).toEqual({ pid: expect.any(Number), process: "node" });
    const response = await api.with({ cookie: "c=d" }).fetch(`PUT /proxy/${port}/a%2Fb?q=null`, "{not json");
    expect([response.status, response.headers.get("location"), response.headers.get("set-cookie")]).toEqual([
      302,
      "/there",
      null,
    ]);
    expect(response.headers.get("content-security-policy")).toMatch(/^sandbox/);
    const seen = JSON.parse(await response.text());
    expect(seen).toMatchObject({ url: "/a%2Fb?q=null", body: "{not json", headers: { host: `localhost:${port}` } });
    expect([seen.headers.cookie, seen.headers.authorization]).toEqual([undefined, undefined]);
    expect((await api.fetch(`HEAD /proxy/${port}`)).status).toBe(302);
    expect((await api.with({ authorization: "" }).fetch(`GET /proxy/${port}/`)).status).toBe(401);
    expect(await api.call(`GET /proxy/${new URL(api.server.url).port}/health`)).toEqual(refused(404, "Port not found"));
    expect(await api.call("GET /proxy/70000/")).toEqual(refused(422, "Port must be between 1 and 65535"));
    await api.ok(`DELETE /execute/${daemon.id}?force=True`);
    expect(await api.ok("GET /ports")).toEqual({ ports: [] });
  });

  test("does not pass on a reply that was cut as a whole one", async () => {
    const server = await api.ok("POST /execute?wait=0", { command: 'node -e "$S"', env: { S: CLOSING_SERVER } });
    await eventually(async () => expect((await api.ok("GET /ports")).ports).toHaveLength(1));
    const [{ port }] = (await api.ok("GET /ports")).ports;
    const download = () => api.fetch(`GET /proxy/${port}/`).then((reply) => (reply.ok ? reply.text() : "cut"));
    expect([await download(), await download().catch(() => "cut")]).toEqual(["some", "cut"]);
    await api.ok(`DELETE /execute/${server.id}?force=True`);
  });

  test("a terminal is an ordinary session behind a socket", async () => {
    const terminal = await api.ok("POST /api/terminals");
    const path = `/api/terminals/${terminal.id}`;
    expect(terminal).toMatchObject({ session_id: terminal.id, created_at: expect.stringMatching(/Z$/) });
    expect([await api.ok(`GET ${path}`), await api.ok("GET /api/terminals")]).toEqual([terminal, [terminal]]);
    expect((await api.with({ authorization: "" }).fetch(`GET ${path}`)).status).toBe(401);
    expect(await (await api.connect(path, { type: "auth", token: "no" })).closed).toEqual([4001, "Invalid API key"]);
    expect(await (await api.connect(path, Buffer.from("x"))).closed).toEqual([4001, "Auth timeout or invalid payload"]);

    const pane = await api.connect(path);
    for (const frame of [
      { type: "resize", cols: 100, rows: 30 },
      { type: "ping" },
      { type: "chat", chat_id: "chat" },
    ]) {
      pane.send(frame);
    }
    pane.type("\x1b[?1;2c");
    pane.type("echo $(stty size) $PWD\r");
    await pane.shows(`30 100 ${dir}`);
    expect(pane.seen.texts).toEqual(['{"type":"chat","chat_id":"chat"}']);
    expect((await user.pty("screen", terminal.id)).stdout).toContain("30 100");
    pane.type("exit\r");
    expect((await pane.closed)[0]).toBe(1000);
    expect(await api.call(`GET ${path}`)).toEqual([404, { error: "Session not found" }]);
    await expect(api.connect(path)).rejects.toThrow("403");
  });

  test("terminals are limited, and end with their socket or a DELETE", async () => {
    const replies = await Promise.all([1, 2, 3].map(() => api.call("POST /api/terminals")));
    expect(replies).toContainEqual([429, { error: "Maximum number of terminal sessions (2) reached" }]);
    const [one, other] = await api.ok("GET /api/terminals");
    expect(await api.ok(`DELETE /api/terminals/${one.id}`)).toEqual({ status: "deleted" });
    (await api.connect(`/api/terminals/${other.id}`)).socket.close();
    await eventually(async () => expect(await api.ok("GET /api/terminals")).toEqual([]));
  });

  test("the system prompt describes where commands run", async () => {
    expect((await api.ok("GET /system")).prompt).toContain(`host ${await api.run("uname -n")}, as the user`);
  });
});
