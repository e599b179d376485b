import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { newUser, sharedUser } from "../support/tagent.ts";

const user = sharedUser();

test("a flood is cut to its head, its errors and its tail, and each cut names the lines that output has", async () => {
  const id = await user.start();
  const noise = 'for n in $(seq 3000); do echo "$n tests, 0 errors, in error_handler.c"; done';
  const reply = await user.json(
    "run",
    id,
    `seq 50000; ${noise}; echo 'a.c:1: error: on fire'; ${noise}; seq 50000; printf last`,
    "--max-bytes=16384",
  );
  expect(Buffer.byteLength(reply.output)).toBeLessThanOrEqual(16384);
  expect(reply.output).toMatch(/^1\n2\n.*\na.c:1: error: on fire\n.*\n50000\nlast$/s);
  let restored = reply.output;
  for (const [notice, range] of reply.output.matchAll(/\[… omitted: --lines (\S+) …\]\n/g)) {
    const { output } = await user.json("output", id, "--lines", range);
    restored = restored.replace(notice, output);
  }
  const whole = await user.json("output", id);
  expect([restored === whole.output, whole.total_lines]).toEqual([true, 106_002]);
  expect(reply.omitted_lines).toBe(106_002 - reply.output.split("\n").filter((line) => !line.startsWith("[…")).length);
  const part = async (...flags: string[]) => (await user.pty("output", id, ...flags)).stdout;
  expect(await part("--head", "2")).toBe("1\n2\n");
  expect(await part("--tail", "2")).toBe("50000\nlast");
  expect(await part("--grep", "(?i)FIRE|^4999\\d$", "--lines", "49998:", "--head", "4", "--tail", "2")).toBe(
    "a.c:1: error: on fire\n49990\n",
  );
});

test("100 MB of one command's output can be read whole after the session has been stopped", async () => {
  const id = await user.start("--name", "big");
  const line = "x".repeat(999);
  expect(
    await user.json("run", id, `yes ${line} | head -n 105000 | cat -n`, "--timeout=0", "--max-bytes=999"),
  ).toMatchObject({
    state: "done",
  });
  await user.pty("run", id, "echo later");
  await user.pty("stop", id);
  let bytes = 0;
  for await (const chunk of user.spawn(["pty", "output", "big", "--command", "1"]).stdout) bytes += chunk.length;
  expect(bytes).toBe(105_000 * 1007);
  expect((await user.pty("history", id)).stdout).toMatch(/^ {3}1 {2}exit 0 .*yes.*\n {3}2 {2}exit 0 .*echo later\n$/);
});

test("past the log's cap the oldest output goes, and output says so", async () => {
  const small = newUser({ env: { TAGENT_LOG_SIZE: "1m" } });
  const id = await small.start();
  await small.pty("run", id, "seq 500000");
  expect(await small.json("output", id, "--tail", "1")).toMatchObject({ output: "500000\n", dropped: true });
  expect(Number.parseInt(execFileSync("du", ["-sk", join(small.state, "sessions")]).toString(), 10)).toBeLessThan(1400);
});

test("until sees only new output, never the echo", async () => {
  const id = await user.start();
  await user.pty("run", id, "echo READY 1");
  const command = "read a; sleep 0.3; echo READY 2; sleep 600";
  expect(await user.json("run", id, command, "--until", "READY \\d")).toMatchObject({ state: "input" });
  expect(await user.json("send", id, "READY 9", "--until", "READY \\d")).toMatchObject({
    state: "running",
    matched: "READY 2",
    evidence: "match",
  });
  expect(await user.json("wait", id, "--until", "READY", "--timeout", "200ms")).toMatchObject({
    evidence: "timeout",
    output: "",
  });
  expect(await user.json("wait", id, "--idle", "100ms")).toMatchObject({ state: "running", evidence: "quiet" });
  expect(await user.json("wait", id, "--until", "(")).toMatchObject({ code: "invalid_argument" });
});

test("a regex that backtracks for ever stalls no other session", async () => {
  const [stuck, other] = [await user.start(), await user.start()];
  const text = `${"a".repeat(60)}!`;
  await user.pty("run", stuck, `echo ${text}`);
  const grep = user.pty("output", stuck, "--command", "1", "--grep", "^(a+)+$");
  const until = user.json("run", stuck, `echo ${text}; sleep 600`, "--until", "^(a+)+$");
  await expect
    .poll(async () => (await user.json("screen", stuck)).screen, { timeout: 30_000 })
    .toMatch(/sleep 600\na+!/);
  expect(await Promise.race([user.json("run", other, "echo fine"), until, grep])).toMatchObject({ output: "fine\n" });
  expect(await until).toMatchObject({ code: "regex_too_slow" });
  expect((await grep).stderr).toContain("did not finish");
  expect((await user.json("wait", stuck, "--timeout", "1ms")).output).toBe(`${text}\n`);
});

test("a caller that goes away leaves the command running, and the next wait has its output", async () => {
  const id = await user.start();
  const caller = user.spawn(["pty", "run", id, "mkfifo gate; echo before; touch started; cat gate"]);
  await expect.poll(() => existsSync(join(user.home, "started")), { timeout: 30_000 }).toBe(true);
  caller.kill("SIGKILL");
  await once(caller, "exit");
  await user.pty("run", await user.start(), "echo after > gate");
  expect(await user.json("wait", id)).toMatchObject({ state: "done", output: "before\nafter\n" });
});

test.each([
  ["send", "touch stray"],
  ["press", "x"],
])("a %s that answers too late types nothing, and gets the result", async (verb, answer) => {
  const id = await user.start("--shell", "bash");
  const asked = await user.json("run", id, `sh -c 'trap "echo gave up; exit 3" USR1; printf "$$? "; read a'`);
  process.kill(Number.parseInt(asked.prompt, 10), "SIGUSR1");
  await expect.poll(async () => (await user.json("screen", id)).app_active, { timeout: 30_000 }).toBe(false);
  expect(await user.json(verb, id, answer)).toMatchObject({
    state: "done",
    exit_code: 3,
    output: "gave up\n",
    unsent: 1,
  });
  expect(await user.json("send", id, "echo next")).toMatchObject({ output: "next\n", command_id: 2 });
});

test.runIf(available("tmux"))("tmux inside a session is guessed to want input", async () => {
  const id = await user.start("--shell", "bash");
  const tmux = "tmux -S ./socket -f /dev/null new 'printf Name:; read a'";
  expect(await user.json("run", id, tmux)).toMatchObject({ state: "input", evidence: "quiet", fullscreen: true });
});
