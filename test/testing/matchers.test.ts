import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "../../dist/vitest.js";
import { newUser, ROOT } from "../support/tagent.ts";

const PATIENT = { timeout: 60_000 };
const BRIEF = { timeout: 50 };
const failure = (assertion: Promise<unknown>) =>
  assertion.then(
    () => "it passed",
    ({ message }) => message,
  );

test("each matcher waits for what has yet to happen, and reads no output", async ({ terminal }) => {
  await terminal.exec("printf '\\e[31m%s\\e[m\\n' $((6 * 7)); read -p 'Go on? '; (exit 3)");
  await expect(terminal).toShowText(/^42$/, PATIENT);
  await expect(terminal).toHaveCellStyle("42", { fg: "red", bold: false }, PATIENT);
  await expect(terminal).toHavePrompt("Go on? ", PATIENT);
  expect(await terminal.wait()).toMatchObject({ state: "input", output: "42\n" });
  await terminal.write("y\r");
  await expect(terminal).not.toHavePrompt(/go on/i, PATIENT);
  await expect(terminal).toHaveExitCode(3, PATIENT);
  await expect(terminal).not.toHaveExitCode(0, PATIENT);
});

test("a failure says what was there instead, and shows the screen", async ({ terminal }) => {
  await terminal.run("true");
  await terminal.run("read -p 'Age? '");
  const screen = "\n\nThe screen:\n  0 │ $ true\n  1 │ $ read -p 'Age? '\n  2 │ Age?\n";
  expect(await failure(expect(terminal).toShowText("Name", BRIEF))).toBe(
    `Expected the terminal to show "Name" within 50 ms, but it does not.${screen}`,
  );
  expect(await failure(expect(terminal).not.toShowText(/Age/g, BRIEF))).toContain(`but it does.${screen}`);
  expect(await failure(expect(terminal).toHavePrompt("Name", BRIEF))).toContain(`but it asks "Age?".${screen}`);
  // Neither the code of the command before, nor the lack of one, is an answer.
  expect(await failure(expect(terminal).toHaveExitCode(0, BRIEF))).toContain("but it asks");
  expect(await failure(expect(terminal).not.toHaveExitCode(1, BRIEF))).toContain("but it asks");
  expect(await failure(expect(terminal).toHaveCellStyle("Age", { bold: true }, BRIEF))).toContain("but it is in {}");
  expect(await failure(expect(terminal).not.toHaveCellStyle("Name", { bold: true }, BRIEF))).toContain("not on the");
  expect(() => expect(terminal).toHaveCellStyle("Age", { color: "red" })).toThrow('A style has no "color"');
  expect(await failure(expect("text").toShowText("text"))).toContain("takes a terminal");
});

test("styles are found by cell and by text, also after wide characters", async ({ terminal }) => {
  const line = "日本\\e[1;38;5;208mab\\e[m \\e[4;48;2;1;2;3;92m語c\\e[m\\e[31m \\e[m.";
  await terminal.run(`printf '\\e[H\\e[2J${line}\\n'`);
  expect((await terminal.screen({ styles: true })).styles).toEqual([
    { row: 0, col: 4, width: 2, text: "ab", fg: 208, bold: true },
    { row: 0, col: 7, width: 3, text: "語c", fg: "bright-green", bg: "#010203", underline: true },
  ]);
  await expect(terminal).toHaveCellStyle("ab", { fg: 208 });
  await expect(terminal).toHaveCellStyle({ row: 0, col: 8 }, { underline: true, bg: "#010203" });
  await expect(terminal).not.toHaveCellStyle("本a", { bold: true });
});

test("snapshots are written, compared and updated, and any failing test shows its screen", async () => {
  const user = newUser();
  mkdirSync(join(user.home, "node_modules"));
  mkdirSync(join(user.home, "tmp"));
  symlinkSync(ROOT, join(user.home, "node_modules/tagent"));
  user.writeFile(
    "own.test.mjs",
    `import { expect, test } from "tagent/vitest";
    test("two screens", async ({ terminal }) => {
      await terminal.run("echo " + process.env.WORD);
      await expect(terminal).toMatchScreenSnapshot({ timeout: 100 });
      await terminal.run("read -p more");
      await expect(terminal).toMatchScreenSnapshot({ timeout: 100 });
    });
    test.concurrent.for(["a", "b"])("together %s", async (word, { terminal }) => {
      await terminal.run("echo " + word);
      await expect(terminal).toMatchScreenSnapshot();
    });
    test("plain", async ({ terminal }) => expect((await terminal.run("echo $((1 + 1))")).output).toBe(process.env.SUM));`,
  );
  const vitest = (env, ...flags) =>
    new Promise((resolve) => {
      const options = { cwd: user.home, env: { ...user.env, TMPDIR: join(user.home, "tmp"), NO_COLOR: "1", ...env } };
      const args = ["run", "--testTimeout=60000", ...flags];
      execFile(join(ROOT, "node_modules/.bin/vitest"), args, options, (error, stdout, stderr) =>
        resolve({ failed: error !== null, printed: stdout + stderr }),
      );
    });
  const stored = (name) => readFileSync(join(user.home, "__screens__/own.test.mjs", name), "utf8");

  expect(await vitest({ WORD: "one", SUM: "2\n" })).toMatchObject({ failed: false });
  expect(stored("two-screens.txt")).toBe("$ echo one\none\n$\n");
  expect(stored("two-screens.2.txt")).toBe("$ echo one\none\n$ read -p more\nmore\n");
  expect([stored("together-a.txt"), stored("together-b.txt")]).toEqual(["$ echo a\na\n$\n", "$ echo b\nb\n$\n"]);
  const { failed, printed } = await vitest({ WORD: "two", SUM: "3\n" });
  expect([failed, stored("two-screens.txt")]).toEqual([true, "$ echo one\none\n$\n"]);
  expect(printed).toMatch(/mismatched.*two-screens\.txt\s+The screen:\s+0 │ \$ echo two/);
  expect(printed).toMatch(/The screen:\s+0 │ \$ echo \$\(\(1 \+ 1\)\)\s+1 │ 2/);
  expect(await vitest({ WORD: "two", SUM: "2\n" }, "--update")).toMatchObject({ failed: false });
  expect(stored("two-screens.txt")).toBe("$ echo two\ntwo\n$\n");
  expect(readdirSync(join(user.home, "tmp")).filter((name) => name.startsWith("tagent"))).toEqual([]);
});
