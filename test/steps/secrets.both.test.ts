import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { places, python } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

describe.each(places("python3"))("a secret on the $place", ({ flags }) => {
  const SECRET = "hunter2-é";
  const sendSecret = async (id: string) =>
    JSON.parse((await user.tagent(["pty", "send", id, "--json", "--secret", "-"], { stdin: `${SECRET}\n` })).stdout);

  test("arrives, and leaves no trace even if the program prints it", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    const asked = await user.json("run", id, python('import getpass; s=getpass.getpass("Key: "); print(len(s), s)'));
    expect(asked).toMatchObject({ state: "input", prompt: "Key:", secret: true });
    expect(await sendSecret(id)).toMatchObject({ state: "done", output: "9 [secret]\n" });
    for (const verb of ["screen", "read", "output", "history"])
      expect((await user.pty(verb, id)).stdout).not.toContain("hunter2");
    expect(() => execFileSync("grep", ["-rq", "hunter2", user.state])).toThrow(expect.objectContaining({ status: 1 }));
  });

  test("of many lines is blanked out whole", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    await user.pty("run", id, "stty -echo; head -n 40; stty echo");
    const stdin = Array.from({ length: 40 }, (_, line) => `hunter-${line}!\n`).join("");
    expect((await user.tagent(["pty", "send", id, "--secret", "-"], { stdin })).stdout).toBe("[secret]\n".repeat(40));
  });

  test("is refused wherever it would be shown", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    expect(await sendSecret(id)).toMatchObject({ code: "echo_on" });
    for (const command of ["read -p 'Password: ' a", "python3 -q"]) {
      expect(await user.json("run", id, command)).toMatchObject({ secret: false });
      expect(await sendSecret(id)).toMatchObject({ code: "echo_on" });
      await user.pty("press", id, "Ctrl+D");
    }
    expect(await user.json("send", id, "--secret", "literal")).toMatchObject({ code: "invalid_argument" });
  });
});
