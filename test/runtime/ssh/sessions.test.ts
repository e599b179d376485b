import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { verbsOf } from "../../support/steps.ts";
import { sharedUser } from "../../support/tagent.ts";
import { leftovers, login, sharedSshd, through } from "./fixture.ts";

describe.runIf(available("sshd", "zsh", "fish", "tcsh"))("a session through ssh", () => {
  const box = sharedSshd("MaxSessions 5", "AcceptEnv FROM_CONFIG");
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
    expect(await leftovers(box)).not.toMatch(/sleep|bash|tagent/);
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

  test("is a login shell, with the variables of --env and SetEnv and none of the caller's", async () => {
    await box.run("cd /home/dev; mkdir -p app; echo 'export PROFILE=read' > .profile");
    const config = box.configWith("SendEnv LC_*", "SetEnv FROM_CONFIG=a=b", "RemoteCommand false", "RequestTTY force");
    const { run } = await login(user, config, "-e", "UID=5", "-e", "a.b=c", "--cwd", "~/app");
    const { output, cwd } = await run("tr '\\0' '\\n' </proc/$$/environ; echo $PROFILE");
    expect(output.split("\n")).toEqual(expect.arrayContaining(["UID=5", "a.b=c", "FROM_CONFIG=a=b", "read"]));
    expect([cwd, /CALLER_ONLY|LC_PAPER/.test(output)]).toEqual(["/home/dev/app", false]);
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

  test("shares its one connection with those that join, up to the server's limit", async () => {
    const first = await login(user, box.config);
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
