// What the sidecar and its launcher do with processes and ports where there is no /proc.
import { spawn } from "node:child_process";
import { readFileSync, utimesSync } from "node:fs";
import { createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { available } from "../services/needs.ts";
import { Client } from "../sidecar/compat/open-terminal/client.ts";
import { crash } from "../support/crash.ts";
import { isRunning } from "../support/processes.ts";
import { verbsOf } from "../support/steps.ts";
import { newUser, sharedUser } from "../support/tagent.ts";

const SERVER = `node -e 'http.createServer((_, reply) => reply.end("served")).listen(0, "127.0.0.1", function () { console.log("port", this.address().port, "pid", process.pid) })'`;

describe.runIf(available("zsh"))("with no /proc", () => {
  const user = sharedUser();

  test.each([
    ["has left its parent", "(nohup sleep 600 >/dev/null 2>&1 & echo $! >pid)"],
    ["shows no environment", "(env -i nohup sleep 600 >/dev/null 2>&1 & echo $! >pid)"],
    [
      "has left the terminal",
      `node -e 'c = child_process.spawn("node", ["-e", "setTimeout(() => {}, 6e5)"], { detached: true, stdio: "ignore" }); c.unref(); console.log(c.pid)' >pid`,
    ],
  ])("stop ends a daemon that %s, and spares another session's", async (_, command) => {
    const start = async (shell: string) => {
      const id = await user.start("--shell", shell);
      await user.pty("run", id, command);
      return { id, pid: Number(readFileSync(`${user.home}/pid`, "utf8")) };
    };
    const [first, second] = [await start("bash"), await start("zsh")];
    await user.pty("stop", first.id);
    expect([isRunning(first.pid), isRunning(second.pid)]).toEqual([false, true]);
    await user.pty("stop", second.id);
    expect(isRunning(second.pid)).toBe(false);
  });

  test("the ports of sessions are listed and reached, and no others", async () => {
    const stranger = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void stranger.close());
    const id = await user.start();
    const { matched } = await user.json("run", id, `(${SERVER} &); sleep 600`, "--until", "port \\d+ pid \\d+\\s");
    const [port, pid] = matched.match(/\d+/g).map(Number);
    const client = new Client(user.server);
    expect(await client.ok("GET /ports")).toEqual({ ports: [{ port, pid, process: "node" }] });
    expect(await (await client.fetch(`GET /proxy/${port}/`)).text()).toBe("served");
    expect(await user.json("forward", id, String(port))).toMatchObject({ listening: true });
  });

  test("a job lasts for as long as its children write to its terminal", async () => {
    await user.pty("server", "start");
    const client = new Client(user.server);
    expect(await client.run("(sleep 1; echo late) & echo early")).toBe("early\nlate");
    expect(await client.run("sleep 600 >/dev/null 2>&1 & echo alone")).toBe("alone");
  });

  test("the launcher carries any text both ways without starting Node", async () => {
    const id = await user.start();
    const text = "é 漢 \\c \\0 %s * \"'";
    const env = { NODE_OPTIONS: "--no-such-option" };
    const ran = await user.tagent(["pty", "run", id, `cat <<'END'; (exit 4)\n${text}\nEND`], { env });
    expect(ran).toMatchObject({ status: 4, stdout: `${text}\n` });
  });

  test("a session inherits the caller's variables, and no other session's terminal", async () => {
    await user.start();
    const list = "for fd in $(seq 0 300); do [ -t $fd ] && echo $fd; done; echo $GIVEN";
    const { stdout } = await user.tagent(["pty", "start", "--shell", "bash"], { env: { GIVEN: "a b" } });
    expect((await user.json("run", stdout.trim(), `sh -c '${list}'`)).output).toBe("0\n1\n2\na b\n");
  });

  test("a session outlives a crash and a restart of its sidecar", async () => {
    const own = newUser();
    const { run, send } = verbsOf(own, await own.start("--shell", "zsh"));
    await run("KEPT=yes; printf 'Name? '; read name");
    await crash(own);
    expect(await send("ada")).toMatchObject({ state: "done", exit_code: 0 });
    await own.pty("server", "restart");
    expect(await run("echo $KEPT $name")).toMatchObject({ output: "yes ada\n" });
    await run("exec zsh");
    expect(await run("echo again")).toMatchObject({ state: "done", output: "again\n" });
  });

  test("records from before the machine started name nobody, although their pid is in use again", async () => {
    const own = newUser();
    const stranger = spawn("sleep", ["600"]);
    onTestFinished(() => void stranger.kill());
    const record = JSON.stringify({ version: 1, pid: stranger.pid, started: "", crashes: 0, will: "" });
    await own.pty("server", "start");
    await own.pty("server", "stop");
    utimesSync(own.writeFile("state/standby.json", record, 0o600), 1, 1);
    expect((await own.pty("run", await own.start(), "echo fresh")).stdout).toBe("fresh\n");
    expect(isRunning(stranger.pid)).toBe(true);
  });
});
