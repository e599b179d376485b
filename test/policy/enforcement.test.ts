import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { StateDirectory } from "../../src/client/state.ts";
import { loadSettings } from "../../src/settings/settings.ts";
import { newUser, sharedUser } from "../support/tagent.ts";

describe("a server with the policy on", () => {
  const user = sharedUser({ env: { TAGENT_POLICY_BLOCK: "touch, mkdir" } });
  const call = async (name, json) => (await user.fetch(`/v1/pty/${name}`, { json })).json();

  it("refuses a command line by every way in, runs nothing and logs the rule", async () => {
    const id = await user.start();
    const command = "true && env touch made";
    const calls = {
      run: { id, command },
      exec: { id, command },
      send: { id, text: command },
      write: { id, input: `${command}\r` },
      start: { shell: "bash", args: ["-c", command] },
    };
    for (const [name, input] of Object.entries(calls)) {
      expect(await call(name, input)).toMatchObject({
        code: "command_refused",
        error: expect.stringContaining("block-list"),
      });
    }
    expect(await user.json("run", id, "echo touch")).toMatchObject({ output: "touch\n", exit_code: 0 });
    expect(existsSync(join(user.home, "made"))).toBe(false);

    const lines = readFileSync(new StateDirectory(user.state).logPath, "utf8").trim();
    const refusals = lines
      .split("\n")
      .map((line) => JSON.parse(line))
      .filter(({ rule }) => rule === "block-list");
    expect(refusals.map(({ source }) => source)).toEqual(Object.keys(calls).map((name) => `pty/${name}`));
  });

  it("takes a carriage return for Enter", async () => {
    const id = await user.start();
    for (const name of ["exec", "run"]) {
      expect((await call(name, { id, command: "echo one\rtouch made" })).code).toBe("command_refused");
    }
  });

  it("still holds where a startup file has put another program in the shell's place", async () => {
    const home = dirname(user.writeFile("other/.bashrc", "exec cat"));
    const id = await user.start("--env", `HOME=${home}`);
    expect(await user.json("send", id, "echo allowed")).toMatchObject({ output: "echo allowed\n" });
    expect((await call("send", { id, text: "touch made" })).code).toBe("command_refused");
  });

  it("holds in an entered shell", async () => {
    const id = await user.start();
    expect(await call("run", { id, command: "sh", enter: true })).toMatchObject({ shell: { depth: 1 } });
    expect((await call("run", { id, command: "touch made" })).code).toBe("command_refused");
    expect((await call("send", { id, text: "touch made" })).code).toBe("command_refused");
  });

  it("leaves a running program's input alone", async () => {
    const id = await user.start();
    await user.json("run", id, "read -r -p 'Verb: ' verb; echo got $verb");
    expect((await call("send", { id, text: "touch" })).output).toContain("got touch");
  });

  it("does not quote a secret", async () => {
    const reply = await call("send", { id: await user.start(), text: "touch hunter2", secret: true });
    expect(reply.code).toBe("command_refused");
    expect(JSON.stringify(reply)).not.toContain("hunter2");
  });
});

describe("the policy's settings", () => {
  const load = async (env, toml = "") => {
    const user = newUser();
    user.writeFile(".config/tagent/config.toml", toml);
    return (await loadSettings({ HOME: user.home, ...env }, "/")).policy;
  };

  it("are off by default, and on with a list unless turned off", async () => {
    expect(await load({})).toEqual({ enabled: false, allow: [], block: [] });
    expect(await load({}, 'policy_allow = ["ls", "git status"]')).toMatchObject({
      enabled: true,
      allow: ["ls", "git status"],
    });
    expect(await load({ TAGENT_POLICY: "off", TAGENT_POLICY_BLOCK: '["a, b"]' })).toMatchObject({
      enabled: false,
      block: ["a, b"],
    });
  });

  it("refuse a list that is not text", async () => {
    await expect(load({}, "policy_block = [1]")).rejects.toThrow(/policy_block in .* must be a list/);
    await expect(load({ TAGENT_POLICY_ALLOW: '["ls"' })).rejects.toThrow(/TAGENT_POLICY_ALLOW must be a list/);
  });
});
