// What a model gets through the agents' MCP clients. `npm run clients` checks the same with the real ones.
import { describe, expect, it, onTestFinished } from "vitest";
import { available } from "../../services/needs.ts";
import { sharedUser } from "../../support/tagent.ts";
import { connect, TRANSPORTS } from "./fixture.ts";

describe("a model", () => {
  const user = sharedUser();
  let server: Promise<unknown> | undefined;
  async function through(name: string, flags?: string[]) {
    server ??= user.serve();
    await server;
    const mcp = await connect(flags ? TRANSPORTS.stdio(user, { flags }) : TRANSPORTS.http(user), name);
    onTestFinished(mcp.close);
    return mcp;
  }

  it("is told when to prefer these tools", async () => {
    const instructions = (await through("test")).client.getInstructions();
    expect(instructions).toMatch(/Prefer these tools to your own shell.*terminal_run/s);
    expect(instructions.length).toBeLessThan(1000);
  });

  it.runIf(available("vim")).each(["claude-code", "codex-mcp-client", "Visual Studio Code - Insiders", "unknown"])(
    "sees an empty vim and the next move in under 600 bytes through %s",
    async (name) => {
      const { client, call } = await through(name);
      const result = await client.callTool({
        name: "terminal_run",
        arguments: { command: "cd /; vim -u NONE -n new" },
      });
      const shown = result.structuredContent ? JSON.stringify(result.structuredContent) : result.content[0].text;
      expect(shown).toMatch(/^(?=.*\[New).*vim shows a full screen.*terminal_press\(/s);
      expect(Buffer.byteLength(shown)).toBeLessThan(600);
      const reply = name === "unknown" ? result.structuredContent : result._meta["tagent/reply"];
      expect(reply).toMatchObject({ ok: true, state: "input", fullscreen: true, cwd: "/", output: "", highlights: [] });
      expect(reply.screen).toContain("~\n~");
      expect((await call("terminal_screen", { styles: true })).text).toMatch(/^~$.*^\[styles\]\nrow 1 col 0: "~/ms);
      expect((await call("terminal_send", { text: ":q" })).text).toContain("[done: exit code 0");
    },
  );

  it("finds the state at either end of a long result, and how to get what was omitted", async () => {
    const { call } = await through("opencode");
    const whole = (await call("terminal_run", { command: "seq 1500; false" })).text.split("\n");
    expect([whole.length, whole[0]]).toEqual([1502, whole.at(-1)]);
    expect(whole[0]).toContain("[done: exit code 1");

    const { id, text } = await call("terminal_run", { command: "seq 30000" });
    expect(text).toContain(`see: terminal_output(id="${id}", command=2)`);
    const [, from, to] = /omitted: from=(\d+), to=(\d+)/.exec(text).map(Number);
    const page = await call("terminal_output", { command: 2, from, to });
    expect(page.text).toMatch(new RegExp(`^\\[30000 lines in all; for more.*\\]\\n${from}\\n`));
  });

  it("gets no text so long that its client would withhold all of it", async () => {
    const { call } = await through("claude-code");
    const { text } = await call("terminal_run", { command: "seq 30000; false", max_bytes: 200_000 });
    expect(text).toMatch(/^\[done: exit code 1.*\n1\n.*too many for this client.*\n30000\n\[done: exit code 1/s);
    expect(text.length).toBeLessThan(41_000);
  });

  it("needs no id for any tool, and starts no session by looking or typing", async () => {
    const { client, call } = await through("test");
    for (const { inputSchema } of (await client.listTools()).tools)
      expect(inputSchema.required ?? []).not.toContain("id");
    expect(await call("terminal_send", { text: "yes" })).toMatchObject({ isError: true, code: "session_not_found" });

    const { id } = await call("terminal_run", { command: "read -p 'Name? ' name; echo hello $name; sleep 600" });
    expect((await call("terminal_list")).text).toMatch(
      new RegExp(`^${id}  \\(your own\\).* input .* asks "Name\\?"`, "m"),
    );
    expect(await call("terminal_send", { text: "you", until: "hello" })).toMatchObject({ id, state: "running" });
    expect((await call("terminal_screen")).text).toContain("hello you");
    expect((await call("terminal_output", { grep: "HELLO", ignore_case: true, line_numbers: true })).output).toBe(
      "2:hello you\n",
    );
    expect(await call("terminal_press", { keys: ["Ctrl+C"] })).toMatchObject({ id, exit_code: 130 });
    await call("terminal_stop");
    expect((await call("terminal_list", { all: true })).text).toMatch(new RegExp(`^${id} .* stopped`, "m"));
  });

  it("may send the arguments that clients add, and no other unknown one", async () => {
    const { call } = await through("gemini-cli-mcp-client");
    const added = { wait_for_previous: true, _trace: "1" };
    expect(await call("terminal_run", { command: "echo ran", ...added })).toMatchObject({ output: "ran\n" });
    for (const name of ["session_id", "explanation"]) {
      const refused = await call("terminal_run", { command: "true", [name]: "other", ...added });
      expect(refused.code).toBe("invalid_argument");
      expect(refused.text).toContain(`there is no field "${name}" (it takes: id,`);
    }
  });

  it("waits on several sessions, which the hints call by name", async () => {
    const { call } = await through("test");
    for (const [name, command] of [
      ["slow", "sleep 600"],
      ["quick", "until [ -e go ]; do sleep 0.05; done; echo built; false"],
    ]) {
      await call("terminal_start", { name, cwd: user.home });
      await call("terminal_run", { id: name, command, timeout_ms: 1 });
    }
    user.writeFile("go", "");
    expect((await call("terminal_wait", { ids: ["slow", "quick"] })).text).toBe(
      '==> quick\nbuilt\n[done: exit code 1; id="quick"]\n[running: slow; go on with: terminal_wait(ids=["slow"])]',
    );
    expect((await call("terminal_wait", { id: "slow", ids: ["quick"] })).code).toBe("invalid_argument");
  });

  it("gets `running` before the client's time limit, whatever timeout it asks for", async () => {
    const { call } = await through("test", ["--max-step", "1s"]);
    const { id, text } = await call("terminal_run", { command: "sleep 600", timeout_ms: 0 });
    expect(text).toMatch(/still running at the timeout;.* go on with: terminal_wait/);
    expect(await call("terminal_wait", { ids: [id], timeout_ms: 600_000 })).toMatchObject({ timed_out: true });
  });
});
