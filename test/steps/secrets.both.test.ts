import { execFileSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { places, python } from "../support/places.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

describe.each(places("python3"))("a secret on the $place", ({ flags }) => {
  const SECRET = "hunter2-é";
  const sendSecret = async (id: string, secret = SECRET) =>
    JSON.parse((await user.tagent(["pty", "send", id, "--json", "--secret", "-"], { stdin: `${secret}\n` })).stdout);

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

  test.each([
    [
      "send",
      [
        ["send", "ada"],
        ["send", "plum-77"],
      ],
    ],
    ["a later line of send", [["send", "ada\nplum-77"]]],
    [
      "send in pieces",
      [
        ["send", "ada"],
        ["send", "--no-enter", "plu"],
        ["send", "m-77"],
      ],
    ],
    [
      "press",
      [
        ["press", ..."ada", "Enter", ..."plum-7x", "Backspace"],
        ["press", "7", "Enter"],
      ],
    ],
    [
      "write",
      [
        ["send", "ada"],
        ["write", "pl"],
        ["write", "um-77\\r"],
      ],
    ],
    [
      "exec",
      [
        ["send", "ada"],
        ["exec", "plum-77"],
      ],
    ],
  ])("is known by its hidden prompt when %s types it", async (_name, calls) => {
    const id = await user.start(...flags, "--shell", "bash");
    await user.pty("run", id, 'read -r name; read -rs word; echo "$name has $word"');
    for (const [verb, ...rest] of calls) await user.pty(verb, id, ...rest);
    await user.pty("wait", id, "--expect", "has");
    expect(await user.json("output", id)).toMatchObject({ output: "ada\nada has [secret]\n", blanked: true });
    await user.pty("stop", id);
    expect((await user.pty("output", id)).stderr).toContain("[secret] stands for");
    expect(() => execFileSync("grep", ["-rq", "plum", user.state])).toThrow(expect.objectContaining({ status: 1 }));
  });

  test("is known by its hidden prompt when run types it into a REPL", async () => {
    const program = 'import getpass; print("got", getpass.getpass())';
    const id = await user.start(...flags, "--", "python3", "-c", program);
    expect((await user.json("run", id, "plum-77")).output).toContain("got [secret]\n");
  });

  test("is known by its mask, whatever the prompt says", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    const mask =
      'import os, tty\ntty.setcbreak(0); os.write(1, b"Code: "); word = b""\nwhile (key := os.read(0, 1)) not in b"\\r\\n": word += key; os.write(1, b"*")\nprint("\\ngot", word.decode())';
    await user.pty("run", id, python(mask));
    expect(await user.json("send", id, "plum-77")).toMatchObject({
      hidden_lines: [0],
      output: expect.stringContaining("got [secret]"),
    });
  });

  test.each(["*", ""])("is taken by a prompt of any wording that shows %j for each key", async (mask) => {
    const id = await user.start(...flags, "--shell", "bash");
    const ask = `import os, tty\ntty.setcbreak(0); os.write(1, b"Nenosiri: "); word = b""\nwhile (key := os.read(0, 1)) not in b"\\r\\n": word += key; os.write(1, b"${mask}")\nprint("\\ngot", word.decode())`;
    await user.pty("run", id, python(ask));
    expect(await sendSecret(id)).toMatchObject({ state: "done", output: expect.stringContaining("got [secret]\n") });
  });

  test("is blanked out of later commands and their output, and only such a reply says so", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    expect((await user.json("run", id, "echo '[secret]'; read -rs word")).blanked).toBeUndefined();
    expect((await user.json("send", id, "postgres")).blanked).toBeUndefined();
    expect(await user.pty("run", id, "echo image: postgres:16")).toMatchObject({
      stdout: "image: [secret]:16\n",
      stderr: expect.stringContaining("[secret] stands for"),
    });
    expect((await user.json("screen", id)).blanked).toBe(true);
    await user.pty("exec", id, "echo postgres again");
    await user.pty("wait", id);
    const { commands, blanked } = await user.json("history", id);
    expect([commands.slice(1).map(({ command }) => command), blanked]).toEqual([
      ["echo image: [secret]:16", "echo [secret] again"],
      true,
    ]);
  });

  test("is not taken for one when it is typed ahead of a program that works with its echo off", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    await user.pty("run", id, "stty -echo; echo working; sleep 600", "--until", "working");
    await user.pty("exec", id, "make all");
    await user.pty("press", id, "Ctrl+C");
    expect((await user.json("run", id, "echo make all")).output).toBe("make all\n");
  });

  test("is refused wherever it would be shown", async () => {
    const id = await user.start(...flags, "--shell", "bash");
    expect(await sendSecret(id)).toMatchObject({ code: "echo_on" });
    for (const command of ["read -p 'Password: ' a", "python3 -q"]) {
      expect(await user.json("run", id, command)).toMatchObject({ secret: false });
      expect(await sendSecret(id)).toMatchObject({ code: "echo_on" });
      await user.pty("press", id, "Ctrl+D");
    }
    await user.pty("run", id, `read -ep 'Name: ' a; echo "<$a>"`);
    for (const secret of [SECRET, "* hunter2"]) expect(await sendSecret(id, secret)).toMatchObject({ code: "echo_on" });
    expect((await user.json("send", id, "ada")).output).toBe("<ada>\n");
    await user.pty("run", id, "read -sp 'Password: '; read -ep 'Name: '");
    expect(await sendSecret(id, "hunter2\n123")).toMatchObject({ code: "echo_on" });
    await user.pty("press", id, "Enter");
    for (const shown of [":", "working"]) {
      await user.pty("run", id, `printf ${shown}; read -sn 1 key; echo "<$key>"`);
      expect(await sendSecret(id)).toMatchObject({ code: "echo_on" });
      expect((await user.json("press", id, "q")).output).toContain("<q>");
    }
    expect(await user.json("send", id, "--secret", "literal")).toMatchObject({ code: "invalid_argument" });
  });
});
