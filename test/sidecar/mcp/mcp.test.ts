import { existsSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { LIMITS } from "../../../src/protocol/limits.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { isRunning } from "../../support/processes.ts";
import { end } from "../../support/server.ts";
import { newUser, sharedUser } from "../../support/tagent.ts";
import { confinedClient, connect, TRANSPORTS } from "./fixture.ts";

describe.each(["stdio", "http"])("MCP over %s", (kind) => {
  const user = sharedUser();
  let mcp: Awaited<ReturnType<typeof connect>>;
  beforeAll(async () => {
    if (kind === "http") await user.serve();
    mcp = await connect(TRANSPORTS[kind](user));
  });
  afterAll(() => mcp.close());

  it("offers at most 12 tools in 12 KB", async () => {
    const { tools } = await mcp.client.listTools();
    expect(tools.length).toBeLessThanOrEqual(12);
    expect(JSON.stringify([tools, mcp.client.getInstructions()])).not.toContain("box_");
    expect(JSON.stringify(tools).length).toBeLessThan(12_000);
    expect(tools.find(({ name }) => name === "terminal_run").inputSchema.required).toEqual(["command"]);
  });

  it.runIf(available("python3"))("answers a password prompt in the client's own session", async () => {
    const command = `python3 -c 'import getpass; print(len(getpass.getpass()))'`;
    const { id, ...asked } = await mcp.call("terminal_run", { command });
    expect(asked).toMatchObject({ state: "input", secret: true, cwd: user.home });
    expect(asked.text).toContain(`answer with: terminal_send(id="${id}", text, secret=true)`);
    expect(await mcp.call("terminal_run", { command: "ls" })).toMatchObject({
      ...{ isError: true, code: "busy" },
      text: expect.stringContaining(`\`terminal_press ${id} Ctrl+C\``),
    });
    const answered = await mcp.call("terminal_send", { id, text: "hunter2", secret: true });
    expect(answered).toMatchObject({ state: "done", exit_code: 0 });
    expect(answered.text.trimStart()).toBe(`7\n[done: exit code 0; id="${id}"]`);
  });

  it("enters an inner shell, at once or when told how", async () => {
    const { id, text } = await mcp.call("terminal_run", { command: "sh" });
    expect(text).toContain(`terminal_run(id="${id}", command="", enter=true)`);
    expect(await mcp.call("terminal_run", { id, command: "", enter: true })).toMatchObject({ shell: { depth: 1 } });
    expect(await mcp.call("terminal_run", { command: "bash", enter: true })).toMatchObject({ shell: { depth: 2 } });
    expect((await mcp.call("terminal_run", { command: "exit 3" })).text).toMatch(/exit code 3.*has ended.*now on/);
    expect(await mcp.call("terminal_run", { command: "exit 0" })).toMatchObject({ shell_ended: true });
  });

  it.runIf(available("python3"))("picks a menu item, and takes a picture of it", async () => {
    const menu = user.writeFile(
      "menu.py",
      `import curses
def menu(screen, at=0):
    while True:
        for row, item in enumerate(["apple", "pear"]):
            screen.addstr(row, 0, item, curses.A_REVERSE if row == at else 0)
        if screen.getch() != curses.KEY_DOWN: return at
        at += 1
print("picked", curses.wrapper(menu))`,
    );
    const { id, text } = await mcp.call("terminal_run", { command: `python3 ${menu}` });
    expect(text).toContain("«apple»");
    expect((await mcp.call("terminal_press", { id, keys: ["Down"] })).text).toContain("«pear»");
    expect((await mcp.call("terminal_screen", { id })).text).toContain("apple\npear");
    const { data, mimeType } = await mcp.call("terminal_screenshot", { id });
    expect([mimeType, Buffer.from(data, "base64").toString("latin1", 1, 4)]).toEqual(["image/png", "PNG"]);
    expect((await mcp.call("terminal_press", { id, keys: ["Enter"] })).output).toContain("picked 1");
  });

  it("sends progress, and a cancelled step kills nothing and loses no output", async () => {
    const { id } = await mcp.call("terminal_start");
    const cancel = new AbortController();
    const step = { id, command: "echo before; sleep 600", timeout_ms: 0 };
    const options = { signal: cancel.signal, onprogress: () => cancel.abort(new Error("enough")) };
    await expect(mcp.call("terminal_run", step, options)).rejects.toThrow("enough");
    expect(await mcp.call("terminal_wait", { id, timeout_ms: 100 })).toMatchObject({
      state: "running",
      output: "before\n",
    });
    await mcp.call("terminal_signal", { id, signal: "TERM" });
    expect(await mcp.call("terminal_wait", { id })).toMatchObject({ exit_code: 143 });
    await mcp.call("terminal_stop", { id });
  });

  it("pages long output, takes parallel commands in turn, and replaces a session that has ended", async () => {
    const [, long] = await Promise.all(
      ["END=9999", "seq $END"].map((command) => mcp.call("terminal_run", { command })),
    );
    const page = await mcp.call("terminal_output", { id: long.id });
    expect(page.text).toContain("[9999 lines in all; for more, call again with");
    expect((await mcp.call("terminal_output", { id: long.id, ...page.next })).output).toMatch(`${page.next.from}\n`);
    await mcp.call("terminal_run", { command: "exit" });
    expect(await mcp.call("terminal_run", { command: "echo $END." })).toMatchObject({ output: ".\n" });
  });

  it("refuses the commands that count on a shell which has ended, and leaves that shell's daemon", async () => {
    const { output } = await mcp.call("terminal_run", { command: "cd /; (trap '' HUP; sleep 600 & echo $$ $!)" });
    const [shell, daemon] = output.trim().split("\n").at(-1).split(" ").map(Number);
    onTestFinished(() => void process.kill(daemon));
    process.kill(shell, "SIGKILL");
    await eventually(async () => expect((await mcp.call("terminal_list")).text).toContain("exited"));
    const refused = await mcp.call("terminal_run", { command: "touch ~/ran" });
    expect(refused).toMatchObject({ code: "shell_ended", text: expect.stringContaining("variables") });
    const [exit, behind] = await Promise.all(
      ["exit 4", "touch ~/ran"].map((command) => mcp.call("terminal_run", { command })),
    );
    expect([exit.exit_code, behind.code]).toEqual([4, "shell_ended"]);
    expect(await mcp.call("terminal_run", { command: "test -e ran" })).toMatchObject({ exit_code: 1, cwd: user.home });
    expect(isRunning(daemon)).toBe(true);
  });

  it("leaves a daemon running when it quits, in a session that stop can still end", async () => {
    const other = await connect(TRANSPORTS[kind](user));
    const command = "sleep 601 & plain=$!; (trap '' HUP; sleep 600 & echo $plain $!)";
    const { id, output } = await other.call("terminal_run", { command });
    const [plain, daemon] = output.trim().split("\n").at(-1).split(" ").map(Number);
    await other.close();
    await eventually(() => expect(isRunning(plain)).toBe(false));
    expect(isRunning(daemon)).toBe(true);
    expect((await mcp.call("terminal_stop", { id })).text).toBe(`[stopped; killed "sleep" (pid ${daemon})]`);
    expect(isRunning(daemon)).toBe(false);
  });

  it("tells the model what was wrong with a call", async () => {
    expect(await mcp.call("terminal_run", { command: 1 })).toMatchObject({ isError: true, code: "invalid_argument" });
    expect((await mcp.call("terminal_wait", { id: "none" })).text).toContain("`terminal_list` shows the sessions");
    expect((await mcp.call("nothing")).text).toContain("Unknown tool: nothing. The tools are: terminal_run");
  });

  it("gives each client its own session, which goes with it", async () => {
    const other = await connect(TRANSPORTS[kind](user));
    const [mine, theirs] = await Promise.all([mcp, other].map(({ call }) => call("terminal_run", { command: "true" })));
    expect(theirs.id).not.toBe(mine.id);
    await other.close();
    const ids = async () => (await mcp.call("terminal_list")).sessions.map(({ id }) => id);
    await eventually(async () => expect(await ids()).not.toContain(theirs.id));
    expect(await ids()).toContain(mine.id);
  });
});

describe("a server", () => {
  const user = sharedUser();
  beforeAll(async () => void (await user.serve(["--tools", "open-terminal"])));

  it("needs the key, and a session that it knows", async () => {
    const json = { jsonrpc: "2.0", id: 1, method: "tools/list" };
    expect((await user.fetch("/mcp", { json, headers: { authorization: "Bearer wrong" } })).status).toBe(401);
    expect((await user.fetch("/mcp", { json, headers: { "mcp-session-id": "old" } })).status).toBe(404);
    expect((await user.fetch("/mcp?tools=other", { json })).status).toBe(400);
  });

  it.each(["stdio", "http"])("offers Open Terminal's tools over %s", async (kind) => {
    const cwd = kind === "http" ? user.home : join(user.writeFile("project/empty", ""), "..");
    const choice = { flags: ["--tools", "open-terminal"], cwd };
    const { client, call, close } = await connect(TRANSPORTS[kind](user, choice));
    onTestFinished(close);
    expect(client.getServerVersion().name).toBe("Open Terminal");
    const { tools } = await client.listTools();
    expect(tools).toHaveLength(16);
    expect(JSON.stringify(tools)).not.toContain("$ref");

    await call("write_file", { path: "a b.txt", content: "one\n" });
    await call("replace_file_content", { path: "a b.txt", replacements: [{ target: "one", replacement: "two" }] });
    const found = await call("grep_search", { query: "two", include: ["*.md", "*.txt"], path: null });
    expect(found.matches).toContainEqual(expect.objectContaining({ file: join(cwd, "a b.txt") }));
    const { text, isError, type, ...ran } = await call("run_command", { command: "cat a*", wait: 30, user: "other" });
    expect(ran).toMatchObject({ exit_code: 0, output: [{ data: "two\r\n" }] });
    expect(JSON.parse(text)).toEqual(ran);
    expect((await call("get_process_status", { process_id: ran.id })).status).toBe("done");
    expect((await call("list_processes")).result).toContainEqual(expect.objectContaining({ id: ran.id }));
    expect(await call("read_file", { path: "none" })).toMatchObject({
      isError: true,
      text: expect.stringMatching(/404.*not found/i),
    });
    const picture = user.writeFile("dot.png", Buffer.from("89504e470d0a1a0a00ff", "hex"));
    expect(await call("read_file", { path: picture })).toMatchObject({ type: "image", mimeType: "image/png" });
    truncateSync(picture, LIMITS.requestBytes + 1);
    expect(await call("read_file", { path: picture })).toMatchObject({ isError: true, code: "too_large" });
  });

  it("runs nothing elsewhere when the caller's directory has gone", async () => {
    const cwd = join(user.writeFile("brief/empty", ""), "..");
    const { call, close } = await connect(TRANSPORTS.stdio(user, { flags: ["--tools", "open-terminal"], cwd }));
    onTestFinished(close);
    rmSync(cwd, { recursive: true });
    expect(await call("run_command", { command: "pwd" })).toMatchObject({ isError: true, code: "file_failed" });
  });

  it("lets a client choose other tools than the server's default", async () => {
    const { client, close } = await connect(TRANSPORTS.http(user, { query: "?tools=terminal" }));
    onTestFinished(close);
    expect(client.getServerVersion().name).toBe("tagent");
  });

  it("on the host does not lend Open Terminal's tools to a caller who chose containers", async () => {
    const refused = await user.tagent(["mcp", "--tools", "open-terminal", "--docker"]);
    expect(refused).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("--runtime docker") });
  });
});

it("a confined client is offered the tools for its box in 4 KB, before any sidecar runs", async () => {
  const { user, client } = await confinedClient();
  const tools = (await client.listTools()).tools.filter(({ name }) => name.startsWith("box_"));
  expect(Object.fromEntries(tools.map(({ name, annotations }) => [name, annotations]))).toEqual({
    box_read_file: { readOnlyHint: true },
    box_write_file: undefined,
    box_edit_file: undefined,
    box_checkpoint: { destructiveHint: false },
    box_restore: undefined,
    box_diff: { readOnlyHint: true },
  });
  expect(JSON.stringify(tools).length).toBeLessThan(4000);
  expect(existsSync(user.state)).toBe(false);
});

it.each([
  [["--box", "none"], "Box not found: none"],
  [["--box", "any", "--memory", "1g"], "--memory"],
  [["--box", "any", "--copy", "."], "--copy"],
  [["--copy", "missing"], "missing"],
  [["--tools", "open-terminal", "--box", "any"], "Open Terminal's tools"],
])("mcp %j fails before it serves", async (flags, cause) => {
  const refused = await newUser().tagent(["mcp", ...flags]);
  expect(refused).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(cause) });
});

it("a client's own session is replaced when it was lost with its server", async () => {
  const user = newUser();
  const server = await user.serve();
  const { call, close } = await connect(TRANSPORTS.stdio(user));
  onTestFinished(close);
  await call("terminal_run", { command: "true" });
  await end(server, "SIGTERM");
  expect(await call("terminal_run", { command: "echo again" })).toMatchObject({ code: "shell_ended" });
  expect(await call("terminal_run", { command: "echo again" })).toMatchObject({ output: "again\n" });
});
