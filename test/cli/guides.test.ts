import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { available } from "../services/needs.ts";
import { newUser, ROOT, sharedUser } from "../support/tagent.ts";

const env = { PATH: `${join(ROOT, "bin")}:${process.env.PATH}` };

it.runIf(available("vim", "python3"))("every example of the skill does what its comment says", async () => {
  const user = newUser({ env });
  const { stdout: skill } = await user.tagent(["skill"]);
  const lines = [...skill.matchAll(/```sh\n(.*?)\n```/gs)].flatMap(([, block]) => block.split("\n"));
  expect(lines.length).toBeGreaterThan(20);
  for (const line of lines) {
    // As in an agent's shell tool, both outputs go to one place.
    const { status, stdout } = await user.tagent([`exec 2>&1; ${line}`], { entry: ["bash", "-c"] });
    expect(status, `${line}\n${stdout}`).toBe(Number(/# exits (\d+)/.exec(line)?.[1] ?? 0));
    expect(stdout, line).toContain(/# prints: (.*)/.exec(line)?.[1] ?? "");
  }
  expect(readFileSync(join(user.home, "notes.txt"), "utf8")).toBe("hello\n");
});

describe("completion", () => {
  const user = sharedUser({ env });
  const call = async (name, json) => (await user.fetch(`/v1/pty/${name}`, { json })).json();

  it("starts no sidecar, and names the shells that it knows", async () => {
    expect(await user.tagent(["completion", "bash", "--sessions"])).toEqual({ status: 0, stdout: "", stderr: "" });
    expect(existsSync(user.state)).toBe(false);
    expect((await user.tagent(["completion", "csh"])).stderr).toContain("bash, zsh, fish");
  });

  for (const shell of ["bash", "zsh", "fish"]) {
    it.runIf(available(shell))(`completes verbs, flags, sessions and files at ${shell}'s prompt`, async () => {
      const id = await user.start("--name", `in-${shell}`, "--shell", shell);
      user.writeFile("some-directory/file", "");
      const load = shell === "fish" ? "tagent completion fish | source" : `eval "$(tagent completion ${shell})"`;
      expect(await call("run", { id, command: load })).toMatchObject({ exit_code: 0, output: "" });
      const lines = {
        "tagent pt\tserver stat\t": "tagent pty server status",
        "tagent pty run in-\t--timeo\t": `tagent pty run in-${shell} --timeout`,
        "tagent completion fi\t": "tagent completion fish",
        "tagent pty start --cwd some-d\t": "tagent pty start --cwd some-directory/",
      };
      for (const [typed, completed] of Object.entries(lines)) {
        await call("write", { id, input: `\x15${typed}` });
        await expect.poll(async () => (await call("screen", { id })).screen, { timeout: 15_000 }).toContain(completed);
      }
    });
  }
});
