import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { newUser } from "../../support/tagent.ts";
import { confinedClient } from "./fixture.ts";

describe.runIf(available("docker"))("a confined client", () => {
  it("reads, writes and edits files as its box's user", async () => {
    const { call, run } = await confinedClient(newUser(), ["--image", IMAGES.tools, "--user", "guest"]);
    const path = "~/new dir/-$(a) 'b'.txt";
    const content = "one\ntwo\ntwo\n";
    expect((await call("box_write_file", { path, content })).path).toBe("/home/guest/new dir/-$(a) 'b'.txt");
    expect((await run("stat -c %U ~/new*/*")).output).toBe("guest\n");
    expect((await call("box_write_file", { path: "/etc/passwd", content })).code).toBe("forbidden");

    const edit = (old_text: string, more = {}) => call("box_edit_file", { path, old_text, new_text: "$&", ...more });
    expect((await edit("three")).text).toMatch(/old_text is not in .*Nothing was changed/);
    expect((await edit("two")).text).toMatch(/more than once.*replace_all/);
    await edit("two", { replace_all: true });
    expect((await call("box_read_file", { path })).text).toMatch(/^one\n\$&\n\$&\n\[.*: lines 1-3 of 3\]$/);

    await run(
      String.raw`cd; printf 'caf\351 cr\350me\r\nb\r\n' >old; printf '\211PNG\r\n\032\n\0\0' >shot; seq 20000 >long`,
    );
    await call("box_edit_file", { path: "~/old", old_text: "crème\nb", new_text: "à\nc\nd" });
    expect((await run(String.raw`printf 'caf\351 \340\r\nc\r\nd\r\n' | cmp - old`)).exit_code).toBe(0);
    expect(await call("box_read_file", { path: "~/shot" })).toMatchObject({ type: "image", mimeType: "image/png" });
    expect((await call("box_read_file", { path: "/bin/bash" })).code).toBe("unsupported_file");
    const page = await call("box_read_file", { path: "~/long" });
    expect(page.text).toContain(`\n${page.to}\n[/home/guest/long: lines 1-${page.to} of 20000; for more`);
    expect((await call("box_read_file", { path: "~/long", from: page.next, to: page.next })).content).toBe(
      `${page.to + 1}\n`,
    );
  });

  it("goes back to a checkpoint, and its next command just runs", async () => {
    const { call, run } = await confinedClient();
    const { id: own } = await run("echo good >/work; cd /tmp");
    await call("terminal_start", { name: "other" });
    await call("box_checkpoint", { name: "good" });
    await run("echo bad >/work");
    expect((await call("box_checkpoint")).text).toContain('box_restore(checkpoint="1")');
    expect((await call("box_restore")).text).toContain("good, 1");
    expect(await call("box_restore", { checkpoint: "none" })).toMatchObject({ isError: true, code: "not_found" });
    expect((await call("box_restore", { checkpoint: "good" })).text).toContain("fresh shell");
    for (const id of [undefined, own, "other"])
      expect(await run("cat /work", id)).toMatchObject({ output: "good\n", cwd: "/" });
    expect((await call("box_diff")).text).toContain("not made with --copy");
  });

  it("works on a copy, sees its changes, and the person takes them", async () => {
    const user = newUser();
    const file = user.writeFile("project/a.txt", "one\r\ntwo\r\n");
    const { call, run, close } = await confinedClient(user, ["--image", IMAGES.busybox, "--copy", dirname(file)]);
    const { text } = await call("box_diff");
    expect(text).toContain("no changes");
    await call("box_edit_file", { path: "a.txt", old_text: "two", new_text: "2" });
    expect((await call("box_diff")).text).toContain("-two\r\n+2\r\n");
    await run("seq 20000 >long");
    const page = await call("box_diff");
    expect(page.text).toMatch(/for more, call again with.*\]$/);
    expect(Buffer.byteLength(page.text)).toBeLessThan(30_000);
    const [, last] = /\+(\d+)\n$/.exec(page.patch);
    expect((await call("box_diff", { offset: page.next })).patch).toMatch(new RegExp(`^\\+${Number(last) + 1}\n`));
    expect((await call("box_diff", { path: "/app/a.txt" })).patch).toMatch(/\+2\r\n$/);
    expect((await call("box_diff", { path: "../etc" })).code).toBe("invalid_argument");
    expect(readFileSync(file, "utf8")).toBe("one\r\ntwo\r\n");

    await close();
    const [, ...apply] = /tagent box apply [\w-]+/.exec(text)[0].split(" ");
    expect((await user.tagent(apply)).status).toBe(0);
    expect(readFileSync(file, "utf8")).toBe("one\r\n2\r\n");
    expect(readFileSync(join(dirname(file), "long"), "utf8")).toMatch(/\n20000\n$/);
  });
});
