import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { available } from "../../services/needs.ts";
import { freePort, startServer } from "../../services/programs.ts";
import { eventually } from "../../support/eventually.ts";
import { dial, failure } from "../../support/port-server.ts";
import { verbsOf } from "../../support/steps.ts";
import { sharedUser } from "../../support/tagent.ts";
import { leftovers, login, sharedSshd, through } from "./fixture.ts";

describe.runIf(available("sshd", "zsh", "fish", "tcsh"))("a session through ssh", () => {
  const box = sharedSshd("MaxSessions 5", "AcceptEnv FROM_CONFIG CALLER_ONLY");
  const user = sharedUser({ env: { CALLER_ONLY: "here", LC_PAPER: "C" } });
  afterEach(async () => {
    for (const { id } of await user.json("list")) await user.pty("stop", id);
    await eventually(async () => expect(await leftovers(box)).toBe(""));
  });

  test("runs there, asks the far kernel, and leaves nothing behind", async () => {
    const { id, run, send } = await login(user, box.config, "--cwd", "/usr");
    expect(await run("hostname; exit_with() { return 7; }; exit_with")).toMatchObject({
      output: "box\n",
      exit_code: 7,
      cwd: "/usr",
      evidence: "mark",
    });
    expect(await run("head -n 1")).toMatchObject({ state: "input", evidence: "kernel", program: "head" });
    expect(await send("~.")).toMatchObject({ state: "done", output: "~.\n" });
    await user.pty("resize", id, "--rows", "31", "--cols", "99");
    expect((await run("stty size")).output).toBe("31 99\n");
    await run("(setsid nohup sleep 600 >/dev/null 2>&1 &); sh -c 'echo up; exec sleep 600'", "--until", "up");
    await user.pty("signal", id, "TERM");
    expect((await user.json("wait", id)).exit_code).toBe(143);
    expect(await user.json("list")).toMatchObject([{ id, ssh: "box" }]);
    expect(await user.json("stop", id)).toEqual({ ok: true, killed: [{ name: "sleep", pid: expect.any(Number) }] });
    // The keeper, whose script has the word "sleep", may take a moment longer.
    expect(await leftovers(box)).not.toMatch(/sleep 600|bash|^\/.*tagent/m);
  });

  test.each([
    ["dev", ".bashrc", "bash"],
    ["zsh", ".zshenv", "zsh"],
    ["fish", ".config/fish/config.fish", "fish"],
    ["dash", ".profile", "dash"],
    ["tcsh", ".tcshrc", "bash"],
  ])("works for the account %s, whose %s prints things", async (account, file, program) => {
    // Without the last directory, fish spends seconds on completions from manual pages.
    await box.run(`cd /home/${account}; mkdir -p .config/fish .local/share/fish/generated_completions
      echo 'printf noise; sh -c "printf noise >&2"' > ${file}; chown -R ${account} .`);
    onTestFinished(async () => void (await box.run(`: > /home/${account}/${file}`)));
    const value = `it's "$HOME" \\ ! \`id\`\nand more`;
    const { id, run } = await login(user, box.config, "--ssh", `${account}@box`, "-e", `ODD=${value}`);
    expect(await run("printenv ODD")).toMatchObject({ output: `${value}\n`, cwd: `/home/${account}`, program });
    const content = randomBytes(3_000_000);
    await user.pty("cp", user.writeFile("out.bin", content), `${id}:it's there`);
    await user.pty("cp", `${id}:it's there`, `${account}.bin`);
    expect(readFileSync(join(user.home, `${account}.bin`)).equals(content)).toBe(true);
  });

  test("is a login shell, with the variables of --env, SetEnv and SendEnv and no other of the caller's", async () => {
    await box.run("cd /home/dev; mkdir -p app; echo 'export PROFILE=read' > .profile");
    const config = box.configWith("SendEnv LC_*", "SetEnv FROM_CONFIG=a=b");
    const { run } = await login(user, config, "-e", "UID=5", "-e", "a.b=c", "--cwd", "~/app");
    const { output, cwd } = await run("tr '\\0' '\\n' </proc/$$/environ; echo $PROFILE");
    expect(output.split("\n")).toEqual(
      expect.arrayContaining(["UID=5", "a.b=c", "FROM_CONFIG=a=b", "LC_PAPER=C", "read"]),
    );
    expect([cwd, /CALLER_ONLY/.test(output)]).toEqual(["/home/dev/app", false]);
  });

  test("sends the variables of the caller who logged in, also after another caller's restart", async () => {
    const env = { ...through(box.configWith("SendEnv LC_NAME")), LC_NAME: "first" };
    const id = (await user.tagent(["pty", "start", "--ssh", "box"], { env })).stdout.trim();
    await user.tagent(["pty", "server", "restart"], { env: { LC_NAME: "second" } });
    const joined = (await user.json("start", "--join", id)).id;
    expect((await user.json("run", joined, "echo $LC_NAME")).output).toBe("first\n");
  });

  test.each([
    ["yes", "The agent has no identities"],
    ["no", "Could not open a connection"],
  ])("follows `ForwardAgent %s`", async (value, answer) => {
    const socket = join(user.home, `agent-${value}`);
    const agent = await startServer(["ssh-agent", "-D", "-a", socket], /Agent pid/);
    onTestFinished(async () => void (await agent.end("SIGTERM")));
    const { run } = await login(user, box.configWith(`IdentityAgent ${socket}`, `ForwardAgent ${value}`));
    expect((await run("ssh-add -l")).output).toContain(answer);
  });

  test.each([
    ["RemoteCommand false", "RequestTTY force", "EscapeChar x", "LogLevel DEBUG3", "PermitLocalCommand yes"],
    ["SessionType none", "RequestTTY no", "StdinNull yes", "ForkAfterAuthentication yes", "LogLevel QUIET"],
  ])("is not disturbed by `%s` and the like", async (...lines) => {
    const port = await freePort();
    const config = box.configWith(...lines, `LocalForward ${port} 127.0.0.1:${box.port}`, "LocalCommand echo local");
    const { id, run, send } = await login(user, config);
    await run("head -n 1");
    expect(await send("x.")).toMatchObject({ state: "done", output: "x.\n" });
    expect(await failure(dial(`127.0.0.1:${port}`))).toBe("ECONNREFUSED");
    await user.json("cp", `${id}:/etc/hosts`, "hosts");
    expect(readFileSync(join(user.home, "hosts"), "utf8")).toBe("127.0.0.1 localhost box\n");
    expect(await run("exit 3")).toMatchObject({
      state: "exited",
      exit_code: 3,
      output: expect.stringMatching(/^(exit|logout)\n$/),
    });
  });

  test("puts no variable and no command on a command line", async () => {
    const log = join(user.home, "arguments");
    const client = user.writeFile("logging-ssh", `#!/bin/sh\necho "$@" >>${log}\nexec ssh "$@"\n`, 0o755);
    // sshd gives each command to the login shell, and `env` is the usual way to leak a variable.
    await box.run(`printf '#!/bin/sh\\necho "$@" >>/home/dev/arguments\\nexec /run/env "$@"\\n' >/run/logging-env
      echo 'echo "$BASH_EXECUTION_STRING" >>/home/dev/arguments' >/home/dev/.bashrc
      cp /usr/bin/env /run/env; chmod 755 /run/logging-env; mount --bind /run/logging-env /usr/bin/env`);
    onTestFinished(async () => void (await box.run("umount /usr/bin/env; : >/home/dev/.bashrc")));
    const env = { TAGENT_SSH_COMMAND: `${client} -F ${box.config}` };
    const id = (await user.tagent(["pty", "start", "--ssh", "box", "-e", "TOKEN=hunter2"], { env })).stdout.trim();
    expect((await user.json("run", id, "echo $TOKEN")).output).toBe("hunter2\n");
    const seen = [readFileSync(log, "utf8"), await box.run("cat /home/dev/arguments")];
    expect(seen).toEqual([expect.stringContaining("-- box"), expect.stringContaining("exec /bin/sh")]);
    expect(seen.join()).not.toMatch(/hunter2|TOKEN/);
  });

  test.each([
    ["exit 255", 255],
    ["kill -9 $$", 137],
  ])("reports `%s` as an exit with %i", async (command, exit_code) => {
    const { run } = await login(user, box.config);
    expect(await run(command)).toMatchObject({ state: "exited", exit_code });
  });

  test.each([
    ["INT", 130],
    ["KILL", 137],
  ])("shows a program that is no shell as itself, and its end by SIG%s as %i", async (signal, exit_code) => {
    const { id, wait } = await login(user, box.config, "--cwd", "/usr", "--", "sleep", "600");
    expect(await wait("--timeout", "1ms")).toMatchObject({ state: "running", program: "sleep", cwd: "/usr" });
    await user.pty("signal", id, signal);
    expect(await wait()).toMatchObject({ state: "exited", exit_code, output: "" });
  });

  test("stops a process that has lost its parent and its variables", async () => {
    const { id, run } = await login(user, box.config);
    await run("(env -i nohup sleep 600 >/dev/null 2>&1 &)");
    expect((await user.json("stop", id)).killed).toHaveLength(1);
  });

  test("shares its one connection with those that join, up to the server's limit, and makes no second", async () => {
    // This script gives every ssh all that a login needs, so one that is refused could log in by itself.
    const options = readFileSync(box.config, "utf8")
      .split(/^Host .*\n/m)[1]
      .replace(/(.+)\n/g, "-o '$1' ");
    const env = {
      TAGENT_SSH_COMMAND: user.writeFile("able-ssh", `#!/bin/sh\nexec ssh -F /dev/null ${options} "$@"\n`, 0o755),
    };
    const first = verbsOf(user, (await user.tagent(["pty", "start", "--ssh", "box"], { env })).stdout.trim());
    const second = verbsOf(user, (await user.json("start", "--join", first.id)).id);
    const connection = async ({ run }) => (await run("echo $SSH_CONNECTION")).output;
    const original = await connection(first);
    expect(original).toContain(String(box.port));
    await user.json("start", "--join", first.id);
    expect((await user.pty("start", "--join", first.id)).stderr).toContain("MaxSessions");
    await user.pty("server", "restart");
    await user.pty("stop", first.id);
    expect(await connection(second)).toBe(original);
  });

  test("keeps to its own connection, whatever the user's flags say of sharing", async () => {
    const socket = join(user.home, "control");
    const flags = `-o ControlMaster=auto -o ControlPersist=10m -o ControlPath=${socket}`;
    const env = { TAGENT_SSH_COMMAND: `${through(box.config).TAGENT_SSH_COMMAND} ${flags}` };
    expect(await user.tagent(["pty", "start", "--ssh", "box"], { env })).toMatchObject({ status: 0 });
    expect(existsSync(socket)).toBe(false);
  });

  test("goes through a jump host, and leaves nothing there either", async () => {
    const { run } = await login(user, box.jumpConfig("User zsh"));
    expect(await run("pgrep -c -u zsh sshd; head -n 1")).toMatchObject({ output: "1\n", evidence: "kernel" });
  });

  test("names a directory that is missing there", async () => {
    await expect(login(user, box.config, "--cwd", user.home)).rejects.toThrow(/not a directory .* on box/);
  });
});
