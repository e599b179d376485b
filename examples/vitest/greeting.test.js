import { expect, test } from "tagent/vitest";

const PROGRAM = `read -rp 'Name? ' name; printf '\\e[1;32mHello, %s\\e[m\\n' "$name"`;

test("greets by name", async ({ startTerminal }) => {
  const terminal = await startTerminal({ shell: "bash", args: ["-c", PROGRAM], cols: 40 });
  await expect(terminal).toHavePrompt("Name?");
  await terminal.send("Ada");
  await expect(terminal).toShowText(/^Hello, \w+$/);
  await expect(terminal).toHaveCellStyle("Hello, Ada", { fg: "green", bold: true });
  await expect(terminal).toHaveExitCode(0);
  await expect(terminal).toMatchScreenSnapshot();
});

test("reports a missing file", async ({ terminal }) => {
  await terminal.run("cat no-such-file");
  await expect(terminal).toHaveExitCode(1);
});
