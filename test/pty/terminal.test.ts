import { describe, expect, test } from "vitest";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

describe("the screen", () => {
  test("is never stale, and gives wide characters two cells", async () => {
    const id = await user.start("-r", "3", "--", "sh", "-c", "seq 200000; printf '漢字😀x'; read _");
    await user.pty("wait", id);
    expect(await user.json("screen", id)).toMatchObject({ screen: "199999\n200000\n漢字😀x", cursor: { x: 7, y: 2 } });
    expect((await user.json("screen", id, "--scrollback", "2")).screen).toMatch(/^199997\n199998\n199999\n/);
  });

  test("shows highlights and changes on request", async () => {
    const id = await user.start(
      "--",
      "sh",
      "-c",
      String.raw`printf 'a \033[7m漢b\033[m c\nsame\n'; stty -echo; read _; printf '\033[Hz'; read _`,
    );
    expect(await user.json("screen", id, "--marks")).toMatchObject({
      screen: "a «漢b» c\nsame",
      highlights: [{ row: 0, col: 2, text: "漢b" }],
    });
    expect((await user.pty("screen", id, "--diff")).stdout).toBe("");
    await user.pty("send", id, "");
    expect((await user.pty("screen", id, "--diff")).stdout).toBe("0: z 漢b c\n");
  });
});

test("read keeps the newest megabyte, and says what it dropped", async () => {
  const id = await user.start("--", "printf", "%02097152d.", "0");
  await user.pty("wait", id, "--exit");
  const reply = await user.json("read", id);
  expect([reply.bytes, reply.dropped_bytes, reply.output.at(-1)]).toEqual([2 ** 20, 2 ** 20 + 1, "."]);
});

test("a line that the kernel would cut is refused, not damaged", async () => {
  const id = await user.start("--", "wc", "-c");
  expect((await user.pty("write", id, `${"x".repeat(4096)}\\n`)).stderr).toContain("would cut this line");
  await user.pty("write", id, `${"x".repeat(4095)}\\n\\x04`);
  expect((await user.json("wait", id, "--exit")).output).toMatch(/\n4096\n$/);
});
