import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { ROOT, sharedUser } from "../support/tagent.ts";

const INSTALL_MS = 900_000;

describe.runIf(available("git", "npm") && existsSync(join(ROOT, ".git")))("set-up", () => {
  // npm needs this machine's own settings and cache.
  const npmEnv = {
    ...process.env,
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    // An install must need no compiler. With one, each would also build two optional add-ons of dockerode's SSH client.
    CC: "false",
    CXX: "false",
  };
  const user = sharedUser();
  const clone = join(user.home, "clone");
  const sh = async (cwd: string, ...[file, ...args]: string[]) =>
    (await promisify(execFile)(file, args, { cwd, env: npmEnv })).stdout;

  async function expectToWork(tagent: string, env = {}) {
    const options = { entry: [tagent], env: { ...env, TAGENT_HOME: user.state } };
    const started = await user.tagent(["pty", "start", "--shell", "bash"], options);
    expect(started.stdout, started.stderr).toMatch(/^[0-9a-f]{8}\n$/);
    const ran = await user.tagent(["pty", "run", started.stdout.trim(), "echo $((6 * 7))", "--until", "42"], options);
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringContaining("42") });
    await user.pty("server", "stop");
    return started.stderr;
  }

  beforeAll(async () => {
    const files = (await sh(ROOT, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")).split("\0");
    for (const file of files.filter((name) => name && existsSync(join(ROOT, name))))
      cpSync(join(ROOT, file), join(clone, file));
    await sh(clone, "git", "init", "--quiet");
    await sh(clone, "git", "add", "--all");
    await sh(
      clone,
      "git",
      "-c",
      "user.name=Test",
      "-c",
      "user.email=test@example.com",
      "commit",
      "--quiet",
      "--message",
      "Copy",
    );
  });

  // Each install costs many seconds, so the cases share two. The one from a git URL runs the same script in full.
  test("a fresh clone installs and builds on first use, even without optional dependencies", {
    timeout: INSTALL_MS,
  }, async () => {
    const lean = { ...npmEnv, npm_config_omit: "optional" };
    expect(await expectToWork(join(clone, "bin/tagent"), lean)).toMatch(/installing.*compilers.*building/s);
    expect(await expectToWork(join(clone, "bin/tagent"), lean)).toBe("");
    expect(existsSync(join(clone, "node_modules/@napi-rs/canvas"))).toBe(false);
    expect(existsSync(join(clone, "dist/web/FiraCode-VF.woff2"))).toBe(true);
  });

  // npm packs the clone and installs that tarball, so this covers `npm pack` too.
  test("the README's installation from a git URL works outside the checkout", { timeout: INSTALL_MS }, async () => {
    const prefix = join(user.home, "prefix");
    const line = /`(npm install .*) <git URL>`/.exec(readFileSync(join(ROOT, "README.md"), "utf8"))[1];
    // npm 12 refuses git URLs and install scripts by default, which earlier versions allow.
    await sh(user.home, "npx", "--yes", "--package=npm@12", "--call", `${line} --prefix ${prefix} git+file://${clone}`);
    await expectToWork(join(prefix, "bin/tagent"));
  });
});
