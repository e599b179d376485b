import { describe, expect, test } from "vitest";
import { available } from "../../services/needs.ts";
import { sharedUser } from "../../support/tagent.ts";
import { login, sharedSshd } from "./fixture.ts";

describe.runIf(available("sshd", "sudo"))("an ordinary user's sudo on an ssh host", () => {
  const box = sharedSshd();
  const user = sharedUser();
  const starts = {
    "start --ssh": async () => (await login(user, box.config)).id,
    "run --enter": async () => {
      const id = await user.start();
      await user.pty("run", id, "--enter", `ssh -F ${box.config} box`);
      return id;
    },
  };

  test.each(Object.entries(starts))("may be silent for long, and may ask, after %s", async (_name, start) => {
    const id = await start();
    const silent = await user.json("run", id, `sudo sh -c 'printf "Reading lists"; sleep 4'`);
    expect(silent).toMatchObject({ state: "done", output: "Reading lists" });
    const asking = await user.json("run", id, `sudo bash -c 'read -rp "Name: " name; echo "hi $name"'`);
    expect(asking).toMatchObject({ state: "input", prompt: "Name:" });
    expect(await user.json("send", id, "kim")).toMatchObject({ state: "done", output: "hi kim\n" });
  });
});
