import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { available } from "../services/needs.ts";
import { ENTRIES, newUser, sharedUser } from "../support/tagent.ts";

const UNSHARE = ["unshare", "--map-root-user"];
const NO_PROCESSES = [...UNSHARE, "--pid", "--fork", "--kill-child", "--mount-proc"];
const READ_ONLY = ["sh", "-c", 'mount --bind -o ro "$HOME" "$HOME" && exec "$@"', "sh"];
const SANDBOXES = {
  "hides other processes": NO_PROCESSES,
  "has a network of its own": [...UNSHARE, "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"],
  "does both, and has only read-only files": [...NO_PROCESSES, "--net", ...READ_ONLY],
};

describe.runIf(available("namespaces"))("inside a sandbox", () => {
  const user = sharedUser();
  beforeAll(async () => void (await user.pty("start", "--name", "outside")));

  it.each(Object.entries(SANDBOXES))("that %s, a live sidecar is left alone", async (_, sandbox) => {
    const files = () => ["sidecar.json", "token"].map((name) => readFileSync(join(user.state, name), "utf8"));
    const before = files();
    for (const args of ["pty start", "pty server status", "serve --port 0"]) {
      const refused = await user.tagent(args.split(" "), { entry: [...sandbox, ...ENTRIES.launcher] });
      expect(refused, args).toMatchObject({ status: 1, stdout: "" });
      expect(refused.stderr, args).toMatch(/sandbox.*Run tagent outside the sandbox.*tagent mcp/s);
    }
    expect(files()).toEqual(before);
    expect(await user.json("run", "outside", "echo alive")).toMatchObject({ output: "alive\n" });
  });

  it("with no sidecar and read-only files, the error names the remedy", async () => {
    const entry = [...NO_PROCESSES, ...READ_ONLY, ...ENTRIES.launcher];
    expect((await newUser().tagent(["pty", "start"], { entry })).stderr).toMatch(/EROFS.*outside the sandbox/s);
  });

  it("a server is out of reach while it lives, and is replaced once it has been killed", async () => {
    const other = newUser();
    const { child } = await other.serve([], { entry: [...NO_PROCESSES, ...ENTRIES.node] });
    expect((await other.pty("list")).stderr).toContain("is running, but this command cannot see it");
    child.kill("SIGKILL");
    await once(child, "close");
    spawnSync("flock", [join(other.state, "sidecar.json"), "true"]);
    expect(await other.json("list")).toEqual([]);
  });
});
