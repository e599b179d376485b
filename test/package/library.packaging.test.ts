import { execFile } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Redis } from "ioredis";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { docker, IMAGES } from "../services/docker.ts";
import { call, say, startModel } from "../services/model.ts";
import { available } from "../services/needs.ts";
import { startRedis } from "../services/redis.ts";
import { newUser, ROOT, sharedUser } from "../support/tagent.ts";

const run = promisify(execFile);

describe("the packed package", () => {
  const project = sharedUser();
  const modules = join(project.home, "node_modules");
  const node = async (args, env = {}) =>
    (await run(process.execPath, args, { cwd: project.home, env: { ...project.env, ...env } })).stdout;

  // As npm would lay it out, but with links to the dependencies that are here already.
  beforeAll(async () => {
    const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    const pack = ["pack", "--ignore-scripts", "--silent", "--pack-destination", project.home];
    const tarball = join(project.home, (await run("npm", pack, { cwd: ROOT })).stdout.trim());
    mkdirSync(join(modules, "tagent"), { recursive: true });
    await run("tar", ["-xzf", tarball, "--strip-components=1", "-C", join(modules, "tagent")]);
    for (const name of Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })) {
      mkdirSync(dirname(join(modules, name)), { recursive: true });
      symlinkSync(join(ROOT, "node_modules", name), join(modules, name));
    }
    cpSync(join(modules, "tagent/examples"), project.home, { recursive: true });
    project.writeFile("package.json", '{"type":"module"}');
  }, 60_000);

  it("starts nothing when it is imported", async () => {
    const script = `const names = [await import("tagent"), await import("tagent/services")].map(Object.keys);
      console.log(JSON.stringify([...names, process.getActiveResourcesInfo().filter((kind) => !/^(FSReq|Close)/.test(kind))]))`;
    expect(JSON.parse(await node(["--input-type=module", "-e", script]))).toEqual([
      "Action ChatAgent MainHandler OpenAIAdapter OpenAIMessageHandler TagentError connect defineTool terminalTools".split(
        " ",
      ),
      ["close", "definitions", "execute"],
      [],
    ]);
    expect(existsSync(project.state)).toBe(false);
  });

  it("has types that resolve, and that catch a mistake", async () => {
    project.writeFile(
      "typed.ts",
      `import { connect } from "tagent";
      import { execute } from "tagent/services";
      await using term = await (await connect()).start({ shell: "python3" });
      const output: string = (await term.send("6 * 7", { signal: AbortSignal.timeout(1) })).output;
      const html: string = (await execute({ command: output })).html;
      for await (const event of term.events()) if (event.type === "exit") event.exit_code.toFixed();
      await term.run(html, { timeout_ms: "1s" });`,
    );
    const flags = "--noEmit --strict --module nodenext --target es2022 --pretty false typed.ts".split(" ");
    const { stdout } = await run(join(ROOT, "node_modules/.bin/tsc"), flags, { cwd: project.home }).catch(
      (failed) => failed,
    );
    expect(stdout).toMatch(/^typed\.ts\(7,\d+\): error TS2322[^\n]*\n$/);
  });

  it("has the guide", async () => {
    expect(await node([join(modules, "tagent/bin/tagent.cjs"), "skill"])).toMatch(/^---\nname: tagent\n/);
  });

  it.runIf(available("python3"))("runs examples/repl.js", async () => {
    expect(await node(["repl.js"])).toBe("Python says 42\n");
  });

  it.runIf(available("python3"))("runs examples/python/repl.py", async () => {
    const user = newUser();
    const { url, key } = await user.serve();
    const env = { PATH: process.env.PATH, TAGENT_URL: url, TAGENT_API_KEY: key };
    expect((await run("python3", [join(project.home, "python/repl.py")], { env })).stdout).toBe(
      "input >>>\n42\ndone 3\n",
    );
  });

  it("runs examples/vitest, whose matchers have types", async () => {
    const vitest = [join(modules, "vitest/vitest.mjs"), "run", "--dir=vitest", "--testTimeout=60000"];
    expect(await node(vitest, { CI: "true", NO_COLOR: "1" })).toMatch(/Tests +2 passed \(2\)/);
    project.writeFile(
      "matchers.ts",
      `import { expect, test } from "tagent/vitest";
      test("", async ({ terminal }) => {
        await expect(terminal).not.toShowText((await terminal.run("", { until: /a/ })).output);
        await expect(terminal).toHaveExitCode("0");
      });`,
    );
    const flags = "--noEmit --strict --skipLibCheck --module nodenext --pretty false matchers.ts".split(" ");
    const checked = await run(join(ROOT, "node_modules/.bin/tsc"), flags, { cwd: project.home }).catch(
      (failed) => failed,
    );
    expect(checked.stdout).toMatch(/^matchers\.ts\(4,\d+\): error TS2345[^\n]*\n$/);
  });

  it.each([
    ["dev-server.js", "The server answered 200\n"],
    ["events.js", "building\r\nIt ended with 3\n"],
  ])("runs examples/%s", async (example, printed) => {
    expect(await node([example])).toBe(printed);
  });

  it("runs examples/own-tool.js", async () => {
    const model = await startModel(
      call(["terminal_run", { command: "uname" }], ["notify", { text: "hi" }]),
      say("Done."),
    );
    onTestFinished(model.stop);
    const env = { TAGENT_LLM_BASE_URL: model.url, TAGENT_LLM_MODEL: "small" };
    expect(await node(["own-tool.js"], env)).toBe("Notification: hi\nDone.\n");
    expect(model.requests[1].body.messages.at(-2).content).toMatch(/Linux|Darwin/);
    expect(await project.json("list")).toEqual([]);
  });

  it.runIf(available("docker"))("runs examples/tool-calling.js, and removes its container", async () => {
    const model = await startModel(
      call(["terminal_bash_execute_command", { command: "git config user.email; hostname" }]),
    );
    onTestFinished(model.stop);
    const printed = await node(["tool-calling.js"], { OPENAI_BASE_URL: model.url, TAGENT_IMAGE: IMAGES.terminal });
    const [email, container] = printed.split("\n");
    expect(email).toBe("ada@example.com");
    expect(docker("ps", "-aq", "--filter", `id=${container}`).trim()).toBe("");
  });
});

const entry = [process.execPath, "--input-type=module", "-e"];
const imports = `import { execute } from ${JSON.stringify(join(ROOT, "dist/services.js"))};`;

it.runIf(available("docker"))("execute keeps a session's files, and clears up after a killed program", async () => {
  const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
  const script = `${imports} const { sessionId } = await execute({ command: "hostname > /name" });
    console.log((await execute({ command: "cat /name", sessionId, newTerminalSession: true })).text);
    process.stdin.resume();`;
  const killed = user.spawn([script], { entry });
  const container = String(await once(killed.stdout, "data")).trim();
  killed.kill("SIGKILL");
  await once(killed, "exit");
  expect(docker("ps", "-aq", "--filter", `id=${container}`).trim()).toBe(container);

  const failing = `${imports} await execute({ command: "mkdir x" }).catch(({ code }) => console.log(code))`;
  const next = await user.tagent([failing], { entry, env: { TAGENT_POLICY_BLOCK: "mkdir" } });
  expect(next.stdout).toBe("command_refused\n");
  expect(docker("ps", "-aq", "--filter", `id=${container}`).trim()).toBe("");
  expect(readdirSync(join(user.state, "embedded"))).toEqual([]);
});

it.runIf(available("redis-server"))("execute publishes to Redis, and its program still ends by itself", async () => {
  const server = await startRedis();
  const redis = new Redis(server.url);
  onTestFinished(async () => {
    redis.disconnect();
    await server.stop();
  });
  const user = newUser({ env: { TAGENT_RUNTIME: "local", REDIS_URL: server.url } });
  const script = `${imports} await execute({ command: "echo out; echo err >&2", sessionId: "mine" })`;
  expect(await user.tagent([script], { entry })).toEqual({ status: 0, stdout: "", stderr: "" });
  expect(JSON.parse(await redis.get("terminal:mine:stdout")).output.text).toBe("out\n");
  expect(JSON.parse(await redis.get("terminal:mine:stderr")).error).toBe("err\n");
});
