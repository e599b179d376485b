import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { shellWith } from "../support/steps.ts";

const FAIL = "sh -c 'exit 2'";
const NEXT = { state: "done", exit_code: 0, output: "next\n" };

describe.runIf(available("zsh", "fish", "dash"))("no command gets an earlier one's exit code", () => {
  test.each([
    ["bash", ""],
    ["zsh", "setopt interactive_comments"],
    ["dash", ""],
    ["fish", ""],
  ] as const)("a typed comment has none in %s", async (shell, startup) => {
    const { user, id, run, send, history } = await shellWith(shell, startup);
    await run(FAIL);
    expect(await send("# a note")).toMatchObject({ state: "done", exit_code: null, no_exit_code: "comment" });
    expect((await history()).commands.at(-1)).toMatchObject({ command: "# a note", exit_code: null });
    expect(await user.tagent(["pty", "send", id, "# another"])).toMatchObject({ status: 0, stderr: "" });
  });

  test.each([
    ["bash", "!nothing", /event not found\n$/],
    ["bash", "!!:p", /exit 2'\n$/],
    ["zsh", "!nothing", /event not found/],
    ["zsh", "!!:p", /exit 2'\n$/],
    ["fish", "echo )", /Unexpected/],
  ] as const)("%s is idle after it has refused %s", async (shell, line, complaint) => {
    const { user, id, run, send } = await shellWith(shell, "");
    await run(FAIL);
    expect(await send(line)).toMatchObject({
      state: "done",
      exit_code: null,
      output: expect.stringMatching(complaint),
    });
    expect(await send("echo next")).toMatchObject(NEXT);
    await run(FAIL);
    const refused = await user.tagent(["pty", "send", id, line]);
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("did not run the line") });
    expect(await run("echo next")).toMatchObject(NEXT);
  });

  test("in fish, a stopped job has none, and a command that sets no status has succeeded", async () => {
    const { run, send, press } = await shellWith("fish", "");
    for (const start of [run, send]) {
      await run(FAIL);
      expect(await start("set fruit fig")).toMatchObject({ exit_code: 0 });
      await run(FAIL);
      await start("sh -c 'echo up; exec sleep 600'", "--until", "up");
      expect(await press("Ctrl+Z")).toMatchObject({ state: "done", exit_code: null, no_exit_code: "not_reported" });
    }
  });

  test.each([
    ["bash", "${PIPESTATUS[@]}"],
    ["zsh", "$pipestatus"],
  ] as const)("in %s, $_ and the statuses of a pipeline carry over", async (shell, statuses) => {
    const { run, send } = await shellWith(shell, "");
    for (const start of [run, send]) {
      await start(`${FAIL} | true | false`);
      expect((await run(`echo $? ${statuses}`)).output).toBe("1 2 0 1\n");
      await start("true 'last word'");
      expect((await run('echo "$_"')).output).toBe("last word\n");
    }
    expect((await run("echo unfinished |")).exit_code).toBeGreaterThan(0);
  });
});
