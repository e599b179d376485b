import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { available } from "../services/needs.ts";
import { shellWith as anyShellWith } from "../support/steps.ts";

const usable = available("zsh", "dash", "busybox");
const links = mkdtempSync(join(tmpdir(), "tagent-sh-"));
afterAll(() => rmSync(links, { recursive: true }));

/** The path of a link named `sh` to this program. */
function asSh(program: string): string {
  const link = join(mkdtempSync(join(links, program)), "sh");
  symlinkSync(execFileSync("sh", ["-c", `command -v ${program}`], { encoding: "utf8" }).trim(), link);
  return link;
}

/** What runs after a failure has been reported prints into no reply, so it leaves a file instead. */
async function shellWith(...args: Parameters<typeof anyShellWith>) {
  const session = await anyShellWith(...args);
  onTestFinished(() => expect(existsSync(join(session.user.home, "never"))).toBe(false));
  return session;
}

const done = (exit_code: number, output = "") => ({ state: "done", exit_code, output });
const SAVE_AND_RESTORE = 'case $- in *e*) was=1;; *) was=;; esac; set +e; false; echo on; [ -z "$was" ] || set -e';
const SCRIPTS = {
  library: `lenient() { ${SAVE_AND_RESTORE}; }\n`,
  tidy: "trap 'echo tidied' EXIT\nset -e\n(exit 5)\n",
  strict: "set -eu\necho sourced\n(exit 5)\ntouch ~/never\n",
  careless: "set -eu\necho $UNSET\ntouch ~/never\n",
};

// The second column picks the startup file. That of dash is the one that ENV names.
describe.runIf(usable).each([
  ["bash", "bash", () => ["bash"]],
  ["zsh", "zsh", () => ["zsh"]],
  ["dash", "dash", () => ["dash"]],
  ["BusyBox", "dash", () => [asSh("busybox")]],
  ["bash as sh", "dash", () => [asSh("bash")]],
  ["zsh as sh", "dash", () => [asSh("zsh")]],
  ["bash --posix", "dash", () => ["bash", "--posix"]],
] as const)("set -e in %s", (name, kind, argv) => {
  const open = (startup: string) => shellWith(kind, startup, SCRIPTS, [...argv()]);

  test("ends the command, and leaves the shell as it was", async () => {
    const { run, press, send } = await open("greet() { echo hello; }");
    const setUp = `cd /usr; PLAIN="it's"; export SHARED='a\nb'; alias hi=greet`;
    expect(await run(`${setUp}; set -e; echo first; (exit 4); touch ~/never`)).toMatchObject(done(4, "first\n"));
    expect(await run("echo $?")).toMatchObject(done(0, "4\n"));
    expect(await run(". ~/strict; touch ~/never")).toMatchObject(done(5, "sourced\n"));
    const inFunction =
      "f() { for i in 1 2; do x=$(exit 3); touch ~/never; done; }; set -e; f >/dev/null 2>&1; touch ~/never";
    expect(await run(inFunction)).toMatchObject(done(3));
    const tested = "g() { false; echo on; }; set -e; g || touch ~/never; if false; then :; fi; false && touch ~/never";
    expect(await run(tested)).toMatchObject(done(1, "on\n"));
    const unset = await run(". ~/careless\ntouch ~/never");
    expect(unset).toMatchObject({ state: "done", output: expect.stringMatching(/^.*UNSET.*\n$/) });
    expect(unset.exit_code).toBeGreaterThan(0);
    await run("set -eu; sh -c 'echo up; exec sleep 600'; touch ~/never", "--until", "up");
    expect(await press("Ctrl+C")).toMatchObject({ state: "done", exit_code: 130 });
    expect(await send("false; echo typed$UNSET")).toMatchObject(done(0, "typed\n"));
    const look = await run(`false; hi; echo $PLAIN$UNSET; sh -c 'echo "$SHARED"' >&2`);
    expect(look).toMatchObject({ ...done(0, "hello\nit's\na\nb\n"), cwd: "/usr" });
    expect(await run("printf 'Name: '; read name")).toMatchObject({ state: "input", prompt: "Name:" });
    await send("ada");
    expect(await run("set -e; exit 7")).toMatchObject({ state: "exited", exit_code: 7 });
  });

  test("from a startup file stays on, and the user's traps still run", async () => {
    const { run, send } = await open("trap 'echo bye' EXIT; set -e");
    expect(await run("trap 'touch ~/never' INT; false; touch ~/never")).toMatchObject(done(1));
    expect(await run("set +e; false; echo on; set -e")).toMatchObject(done(0, "on\n"));
    expect(await run("false; touch ~/never")).toMatchObject(done(1));
    expect(await send("false; touch ~/never")).toMatchObject(done(1));
    if (name !== "dash") {
      const trapped = `set -e; trap 'echo "failed: $?"' ERR; sh -c 'exit 3'; touch ~/never`;
      expect(await run(trapped)).toMatchObject(done(3, "failed: 3\n"));
    }
    expect(await run("exit 0")).toMatchObject({ state: "exited", output: expect.stringMatching(/bye\n$/) });
  });

  test("runs the command's own EXIT trap when the command ends, and puts the earlier one back", async () => {
    const { run, press, user } = await open("trap 'echo bye; echo bye >>~/log' EXIT");
    const trap = `trap 'echo "left $PWD with $?" >&2; false; touch ~/never' EXIT`;
    expect(await run(`cd /usr; set -eu; ${trap}; (exit 4)`)).toMatchObject(done(4, "left /usr with 4\n"));
    const hidden = `set -e; trap 'echo $?; exit 9' EXIT; f() { (exit 3); }; f >/dev/null 2>&1`;
    expect(await run(hidden)).toMatchObject(done(3, "3\n"));
    expect(await run("set -e; f() { trap 'echo inner' EXIT; false; }; f")).toMatchObject(done(1, "inner\n"));
    expect(await run(". ~/tidy")).toMatchObject(done(5, "tidied\n"));
    expect((await run(`set -eu; ${trap}; echo $UNSET`)).output).toMatch(/UNSET.*\nleft \/usr with [12]\n$/);
    expect(await run(`set -e; ${trap}; true`)).toMatchObject(done(0, "left /usr with 0\n"));
    await run(`set -e; ${trap}; sh -c 'echo up; exec sleep 600'`, "--until", "up");
    expect((await press("Ctrl+C")).output).toContain("left /usr with 130\n");
    expect(await run("set -e; false")).toMatchObject(done(1));
    await run("set -eu; echo $UNSET");
    await run(". ~/careless; touch ~/never");
    expect(await run("exit 0")).toMatchObject({ state: "exited", output: expect.stringMatching(/^(exit\n)?bye\n$/) });
    expect(readFileSync(join(user.home, "log"), "utf8")).toBe("bye\n");
  });

  test("can be saved and restored, and holds in an eval", async () => {
    const { run, press } = await open("");
    expect(await run(`set -e; ${SAVE_AND_RESTORE}; false; touch ~/never`)).toMatchObject(done(1, "on\n"));
    expect(await run("set -e; . ~/library; lenient; false; touch ~/never")).toMatchObject(done(1, "on\n"));
    expect(await run("set -e; cd /; . .$HOME/library; lenient; false; touch ~/never")).toMatchObject(done(1, "on\n"));
    await run(". ~/library");
    await run("set -e; lenient; sh -c 'echo up; exec sleep 600'; touch ~/never", "--until", "up");
    expect(await press("Ctrl+C")).toMatchObject({ state: "done", exit_code: 130 });
    const unset = await run(`set -eu; eval 'echo "a \${HOME}$UNSET"'; touch ~/never`);
    expect(unset).toMatchObject({ state: "done", exit_code: ["dash", "BusyBox"].includes(name) ? 2 : 1 });
    const tested = `set -eu; if eval 'test -n "\${UNSET-}"'; then :; else echo on; fi`;
    expect(await run(tested)).toMatchObject(done(0, "on\n"));
  });
});

test.runIf(usable).each(["bash", "zsh", "dash"] as const)("an entered %s outlives a failure", async (shell) => {
  const { run } = await shellWith("bash", "");
  await run("--enter", shell);
  expect(await run("KEPT=yes; set -e; (exit 4); touch ~/never")).toMatchObject({ ...done(4), shell: { depth: 1 } });
  await run("set -eu; echo $UNSET");
  expect(await run("false; echo $KEPT")).toMatchObject({ ...done(0, "yes\n"), shell: { depth: 1 } });
});

test("bash keeps its jobs after a failure, and says so when it had to restart", async () => {
  const { run } = await shellWith("bash", "");
  await run("exec 9>~/lock; sleep 600 & declare -A ages=([ada]=36); X=outer; f() { local X=inner; $1; echo $UNSET; }");
  expect(await run("set -e; f false")).not.toHaveProperty("shell_restarted");
  expect((await run("jobs")).output).toContain("sleep 600");
  expect(await run("trap 'echo bye' EXIT; set -eu; f true")).toMatchObject({ state: "done", shell_restarted: true });
  expect(await run("echo $X ${ages[ada]}; type -t f; : >&9")).toMatchObject(done(0, "outer 36\nfunction\n"));
});

test("bash keeps no variable of the failed call when it restarts", async () => {
  const { run } = await shellWith("bash", "");
  await run("export KEPT=outer; f() { local OWN=1; echo $UNSET; }");
  expect(await run("set -eu; STAGE=prod KEPT=inner f")).toMatchObject({ shell_restarted: true });
  expect(await run("echo ${STAGE-none} ${OWN-none}; printenv KEPT")).toMatchObject(done(0, "none none\nouter\n"));
});

test("bash outlives a failure after `builtin trap` has replaced the ERR trap", async () => {
  const { run } = await shellWith("bash", "");
  expect(await run("set -e; builtin trap 'echo failed' ERR; false; touch ~/never")).toMatchObject(done(1, "failed\n"));
  expect(await run("false; echo on")).toMatchObject(done(0, "on\n"));
});

test.runIf(usable)("dash knows its previous directory after a restart", async () => {
  const { run } = await shellWith("dash", "");
  expect(await run("cd /usr; cd /etc; set -e; false")).toMatchObject({ shell_restarted: true });
  expect(await run("cd -")).toMatchObject(done(0, "/usr\n"));
});

test("bash's other traps work as they do without tagent, also in a function that is exported", async () => {
  const { run } = await shellWith("bash", "");
  await run("f() { trap 'echo left; trap - RETURN' RETURN; echo in; }; g() { trap 'echo bye' EXIT; exit 2; }");
  expect(await run("f; export -f g; bash -c g")).toMatchObject(done(2, "in\nleft\nbye\n"));
  expect(await run("trap 'echo failed' ERR; h() { false; true; }; h; false")).toMatchObject(done(1, "failed\n"));
});

test.runIf(usable)("zsh stops at a failure where it cannot make a temporary file", async () => {
  const { run } = await shellWith("zsh", "TMPPREFIX=/nowhere/zsh");
  expect(await run("set -e; trap 'echo left' EXIT; false; touch ~/never")).toMatchObject(done(1, "left\n"));
  await run("--enter", "zsh");
  expect(await run("set -e; false; touch ~/never")).toMatchObject({ ...done(1), shell: { depth: 1 } });
});

test.runIf(usable)("zsh stops under setopt too, and after the user has defined TRAPZERR", async () => {
  const { run } = await shellWith("zsh", "strict() { setopt errexit; false; touch ~/never; }");
  expect(await run("strict; touch ~/never")).toMatchObject(done(1));
  expect(await run("g() { emulate -L zsh; false; }; set -e; g; touch ~/never")).toMatchObject(done(1));
  const scoped = "f() { emulate -L zsh; set -- a 'b c'; false; echo $2; }; set -e; f; TRAPZERR() { echo failed; }";
  expect(await run(`${scoped}; false; touch ~/never`)).toMatchObject(done(1, "b c\nfailed\n"));
});
