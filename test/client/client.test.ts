import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { connect, TagentError } from "../../dist/index.js";
import { sharedUser } from "../support/tagent.ts";

describe("the typed client", () => {
  const user = sharedUser();
  const local = () => connect({ env: { ...user.env, MINE: "mine" }, cwd: user.home });

  it("has every operation of a session", async () => {
    await using term = await (await local()).start({ name: "all" });
    expect((await term.run("echo $PWD $MINE")).output).toBe(`${user.home} mine\n`);
    expect(await term.run("read -rp 'Name: ' name; echo hi $name")).toMatchObject({ state: "input", prompt: "Name:" });
    await term.send("Ada", { enter: false });
    await expect(term.click({ col: 0, row: 0 })).rejects.toMatchObject({ code: "no_mouse" });
    expect((await term.press("Enter")).output).toContain("hi Ada");
    expect((await term.output({ command: 1 })).total_lines).toBe(1);
    expect(await term.history()).toHaveLength(2);
    await term.resize({ cols: 90 });
    expect(await term.forward(1)).toMatchObject({ address: "127.0.0.1:1", direct: true });
    expect(await term.unforward(1)).toEqual({ ok: true });
    expect(await term.info()).toMatchObject({ name: "all", cols: 90 });
    expect((await term.screen()).screen).toContain("hi Ada");
    expect((await term.screenshot()).media_type).toBe("image/png");
    expect(await term.upload(user.writeFile("here", "content"), "there")).toEqual({ ok: true, left_out: [] });
    expect(await term.download("there", "back")).toEqual({ ok: true, left_out: [] });
    expect(readFileSync(join(user.home, "back"), "utf8")).toBe("content");
    await term.exec("cat");
    await term.write("raw\r");
    await term.wait();
    expect((await term.read()).output).toContain("raw");
    await term.signal("KILL");
    expect((await term.wait({ until: "never" })).exit_code).toBe(137);
  });

  it("takes a RegExp wherever it takes a pattern", async () => {
    await using client = await local();
    const term = await client.start();
    const command = "printf 'READY \\360\\237\\230\\200 a/b\\n'; read -rp 'Name? '; read -rp 'Age? '; echo end";
    expect((await term.run(command, { expect: /ready \u{1F600} a\/b/giu })).matched).toBe("READY 😀 a/b");
    await term.wait();
    await expect(term.send("Ada", { if_prompt: /name/ })).rejects.toMatchObject({ code: "unexpected_prompt" });
    expect((await term.send("Ada", { if_prompt: /name/i })).prompt).toBe("Age?");
    await term.write("9\r");
    expect((await client.wait([term], { until: /^e.d$/ })).results).toMatchObject([{ matched: "end" }]);
    expect((await term.output({ grep: /[\p{L}--[a-z]]{5}/v })).output).toBe("READY 😀 a/b\n");
    expect((await client.call("pty/output", { id: term.id, grep: /^NAME/i })).output).toBe("Name? Ada\n");
  });

  it("aborts a wait and a stream, and leaves the command running", async () => {
    await using term = await (await local()).start();
    const abort = new AbortController();
    const step = expect(term.run("sleep 600", { signal: abort.signal })).rejects.toThrow("enough");
    const follow = async () => {
      for await (const { type } of term.events({ signal: abort.signal })) {
        if (type === "command") abort.abort(new Error("enough"));
      }
    };
    await expect(follow()).rejects.toThrow();
    await step;
    expect((await term.wait({ timeout_ms: 50 })).state).toBe("running");
  });

  it("works against a remote server, with errors that have codes, and stops what it started", async () => {
    await local();
    const { url, key } = user.server;
    const env = { HOME: user.home };
    const refusal = await connect({ url, apiKey: "wrong", env }).catch((error) => error);
    expect(refusal).toBeInstanceOf(TagentError);
    expect(refusal.code).toBe("unauthorized");
    {
      await using client = await connect({ url, apiKey: key, env });
      await using stopped = await client.start();
      await stopped.stop();
      await client.start({ name: "remote" });
      await expect(client.start({ name: "remote" })).rejects.toMatchObject({ code: "name_in_use" });
      expect((await client.terminal("remote").run("exit 3")).exit_code).toBe(3);
    }
    expect(await (await local()).list()).toEqual([]);
  });
});
