import { describe, expect, test } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { sharedUser } from "../support/tagent.ts";
import { takeOver } from "../support/viewer.ts";

const user = sharedUser();

describe.runIf(available("docker"))("in a container", () => {
  test("~ is its own home, and a person's password is blanked out", async () => {
    const id = await user.start("--image", IMAGES.terminal, "--shell", "bash", "--cwd", "~");
    expect(await user.json("run", id, '[ "$PWD" = "$HOME" ]')).toMatchObject({ exit_code: 0 });
    await user.pty("run", id, 'read -rsp "Word? " w; echo "got $w."');
    const person = await takeOver(user, id);
    for (const key of "hunter2\r") person.type(key);
    await person.sees("got [secret].");
  });
});
