import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { docker, IMAGES } from "../../../services/docker.ts";
import { available } from "../../../services/needs.ts";
import { eventually } from "../../../support/eventually.ts";
import { ROOT, sharedUser } from "../../../support/tagent.ts";
import { Client, refused } from "./client.ts";

const IDS = ["0123abcd-0000-4000-8000-000000000001", "0123abcd-0000-4000-8000-000000000002"];

function as(api: Client, id: string) {
  return api.with({ "x-user-id": id, "x-session-id": "the same chat" });
}

/** What holds for accounts and containers alike. `serve` serves the working directory on a loopback port. */
function keepsApart(server: () => Client, serve: string) {
  test("users whose ids begin alike share no files, directories, commands or ports", async () => {
    const [one, other] = IDS.map((id) => as(server(), id));
    const [{ path }] = await Promise.all([
      one.ok("POST /files/write", { path: "site/own", content: "mine" }),
      other.run(":"),
    ]);
    await one.ok("POST /files/cwd", { path: "site" });
    expect((await other.ok("GET /files/cwd")).cwd).not.toContain("site");
    expect((await other.call(`GET /files/read?path=${path}`))[0]).toBeOneOf([403, 404]);
    expect(await other.run(`cat ${path}`)).toMatch(/Permission denied|No such file/);

    const id = await one.start(`echo started > /dev/stdout; ${serve}`, "started");
    await eventually(async () => expect((await one.ok("GET /ports")).ports).toHaveLength(1));
    const [{ port }] = (await one.ok("GET /ports")).ports;
    expect(await (await one.fetch(`GET /proxy/${port}/own`)).text()).toBe("mine");
    expect(await other.ok("GET /ports")).toEqual({ ports: [] });
    expect(await other.call(`GET /proxy/${port}/own`)).toEqual(refused(404, "Port not found"));
    expect(await other.ok("GET /execute")).not.toContainEqual(expect.objectContaining({ id }));
    for (const stream of [other.join(`/execute/${id}/status`), one.connect(`/execute/${id}/status`)])
      expect(await (await stream).closed).toEqual([4004, "Process not found"]);
    const own = await one.connect(`/execute/${id}/status?user_id=${IDS[0]}`);
    await eventually(() => expect(own.messages()[0]).toMatchObject({ id, status: "running" }));
    for (const [route, body] of [
      [`GET /execute/${id}/status`],
      [`POST /execute/${id}/input`, { input: "x" }],
      [`DELETE /execute/${id}`],
    ] as const) {
      expect(await other.call(route, body)).toEqual(refused(404, "Process not found"));
    }
    await one.ok(`POST /execute/${id}/input`, { input: "\\x03" });
    expect((await one.ok(`GET /execute/${id}/status?wait=30`)).status).toBe("done");
    expect(await one.ok("POST /execute?wait=30", { command: "kill $$" })).toMatchObject({ exit_code: -15, output: [] });
  });

  test("a request on a user's behalf gets none of the operator's APIs", async () => {
    const user = as(server(), IDS[0]).with({ accept: "application/json, text/event-stream" });
    const { sessionId } = await server().ok("GET /terminal/session");
    const params = { protocolVersion: "2025-03-26", capabilities: {}, clientInfo: { name: "test", version: "1" } };
    const initialize = { jsonrpc: "2.0", id: 1, method: "initialize", params };
    for (const [route, body] of [
      ["POST /v1/pty/list", {}],
      ["POST /v1/pty/start", { runtime: "local" }],
      ["POST /v1/pty/forward", { id: "any", port: 1 }],
      ["POST /v1/ui/link", {}],
      ["GET /v1/pty/events?id=any"],
      [`GET /terminal/stdout/${sessionId}`],
      ["POST /execute", { command: "true", sessionId, userId: "any" }],
      ["POST /api/sandboxterminal/execute", { command: "true" }],
      ["GET /history"],
      ["POST /mcp", initialize],
    ] as const) {
      expect([route, (await user.fetch(route, body)).status]).toEqual([route, 403]);
    }
    expect(await (await user.fetch("POST /mcp?tools=open-terminal", initialize)).text()).toContain("Open Terminal");
    expect(await server().ok("POST /v1/pty/list", {})).toMatchObject({ ok: true });
  });

  test("users share no terminals", async () => {
    const [one, other] = IDS.map((id) => as(server(), id));
    const path = `/api/terminals/${(await one.ok("POST /api/terminals")).id}`;
    expect(await other.ok("GET /api/terminals")).toEqual([]);
    for (const method of ["GET", "DELETE"]) expect((await other.call(`${method} ${path}`))[0]).toBe(404);
    await expect(other.connect(`${path}?user_id=${IDS[1]}`)).rejects.toThrow("403");
    const pane = await one.connect(`${path}?user_id=${IDS[0]}`);
    pane.send({ type: "resize", cols: 99, rows: 33 });
    pane.type("echo $(stty size) $(id -u) $(uname -n)\r");
    await pane.shows(`33 99 ${await one.run("echo $(id -u) $(uname -n)")}`);
    const input = { input: "id -u\n" };
    expect(await other.call("POST /api/terminals/user/input", input)).toEqual(refused(404, "No connected user shell"));
    expect((await one.ok("POST /api/terminals/user/input", input)).output).toBe(`${await one.run("id -u")}\n`);
    pane.type("exit\r");
    expect((await pane.closed)[0]).toBe(1000);
  });
}

describe.runIf(available("docker"))("a container for each user", () => {
  const user = sharedUser();
  let api: Client;
  beforeAll(async () => {
    api = new Client(await user.serve(["--runtime", "docker", "--image", IMAGES.busybox]));
  });

  keepsApart(() => api, "httpd -f -p 127.0.0.1:8080");

  test("a request that names no user gets a shared container, not the host", async () => {
    const onHost = user.writeFile("on-host", "x");
    expect(await api.call(`GET /files/read?path=${onHost}`)).toEqual(refused(404, "File not found"));
    await api.run("echo shared > /tmp/note");
    expect((await api.ok("GET /files/read?path=/tmp/note")).content).toBe("shared\n");
    expect((await as(api, IDS[0]).call("GET /files/read?path=/tmp/note"))[0]).toBe(404);
  });
});

describe.runIf(available("docker") && process.platform === "linux")("an account for each user", () => {
  /** As Open Terminal leaves homes on a volume, after the container and its /etc/passwd have been replaced. */
  const OLD_HOMES = `for home in feedbeef:1001 alexande:1002; do
    path=/home/\${home%:*}; mkdir $path; echo old > $path/note; chown -R \${home#*:}:\${home#*:} $path; chmod 2770 $path
  done`;
  let container: string;
  let api: Client;

  beforeAll(async () => {
    const mounts = ["-v", `${process.execPath}:/opt/node:ro`, "-v", `${ROOT}:/opt/tagent:ro`];
    const settings = ["-e", "OPEN_TERMINAL_MULTI_USER=true", "-e", "OPERATORS_SECRET=hush"];
    const start = `${OLD_HOMES}\nexec /opt/node /opt/tagent/bin/tagent.cjs serve --port 0 --api-key the-key`;
    container = docker(
      "run",
      "-d",
      "--init",
      "--network",
      "host",
      ...mounts,
      ...settings,
      "--entrypoint",
      "sh",
      IMAGES.tools,
      "-c",
      start,
    ).trim();
    const url = await eventually(
      () => /Listening on (\S+)/.exec(docker("logs", container))?.[1] ?? Promise.reject(new Error("not up")),
    );
    api = new Client({ url, key: "the-key" });
    await as(api, IDS[0]).run(":");
  });
  afterAll(() => void docker("rm", "--force", container));

  keepsApart(() => api, "exec python3 -m http.server --bind 127.0.0.1 0");

  test("files belong to the user, and other homes stay hidden, also behind links", async () => {
    const [one, other] = IDS.map((id) => as(api, id));
    const { path } = await one.ok("POST /files/write", { path: "/home/user/secret", content: "needle" });
    expect([path, await one.run("stat -c '%U %a' ~/secret ~")]).toEqual([
      "/home/u0123abcd/secret",
      "u0123abcd 644\nu0123abcd 2770",
    ]);
    const { home } = await other.ok("GET /files/cwd");
    expect(home).toMatch(/^\/home\/u0123abcd-[\da-f]{10}$/);
    await other.run(`ln -s ${path} link`);
    for (const target of [path, `${home}/link`]) {
      const denied = refused(403, `Access denied: ${target} belongs to another user`);
      expect(await other.call(`GET /files/view?path=${target}`)).toEqual(denied);
      expect(await other.call("POST /files/write", { path: target, content: "" })).toEqual(denied);
    }
    expect((await one.call(`GET /files/list?directory=${home}`))[0]).toBe(403);
    expect((await other.ok("GET /files/list?directory=/home")).entries).toMatchObject([{ name: home.slice(6) }]);
    expect((await other.ok("GET /files/grep?query=needle&path=/home")).matches).toEqual([]);
    expect((await other.ok("GET /files/matches?query=needle&path=/home")).results).toEqual([]);
    await one.run(
      "mkdir -p ~/.agents/skills/own; printf -- '---\\ndescription: d\\n---' > ~/.agents/skills/own/SKILL.md",
    );
    await other.run("ln -s /home/u0123abcd/.agents ~");
    expect([await one.ok("GET /skills"), await other.ok("GET /skills")]).toMatchObject([[{ name: "own" }], []]);
    expect((await other.call("GET /files/read?path=/etc/shadow"))[0]).toBe(403);
  });

  test("a user gets neither the server's account nor its secrets", async () => {
    expect((await api.call("POST /execute", { command: "id" }))[0]).toBe(403);
    for (const id of ["root", "guest", "user"])
      expect(await as(api, id).run("id -Gn")).toMatch(new RegExp(`^${id}-[\\da-f]{10}$`));
    expect(await as(api, "root").run("env; ps -eo args")).not.toMatch(/hush|^\S*node .*the-key/m);
  });

  test("an old home goes to the id that it can be told to be for, and its number to nobody else", async () => {
    expect(await as(api, "feedbeef-0000-4000-8000-000000000001").run("cat ~/note; id -u")).toBe("old\n1001");
    expect(await as(api, "alexander@example.com").run("cat /home/alexande/note")).toContain("Permission denied");
  });
});
