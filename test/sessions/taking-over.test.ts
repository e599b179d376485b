import { describe, expect, test } from "vitest";
import { sharedUser } from "../support/tagent.ts";
import { takeOver } from "../support/viewer.ts";

const user = sharedUser();

describe("waiting for the hand-back", () => {
  test("every reply says that a person has control, and the wait lasts until they let go", async () => {
    const id = await user.start();
    await user.pty("run", id, "echo mine");
    const person = await takeOver(user, id);
    for (const verb of ["wait", "screen"]) expect(await user.json(verb, id)).toMatchObject({ controlled: true });
    expect(await user.json("list")).toMatchObject([{ controlled: true }]);
    expect((await user.pty("wait", id)).stderr).toContain(`wait ${id} --handed-back`);
    const early = await user.pty("wait", id, "--handed-back", "--timeout", "50ms", "--json");
    expect([early.status, JSON.parse(early.stdout).controlled]).toEqual([124, true]);

    const waiting = user.json("wait", id, "--handed-back", "--timeout", "0");
    person.type("(exit 3)\r");
    person.type("echo $((6*7))nd\r");
    await person.sees("42nd");
    await person.handBack();
    const reply = await waiting;
    expect(reply).toMatchObject({ state: "done", output: "42nd\n" });
    expect(reply.controlled).toBeUndefined();
    expect(reply.commands).toMatchObject([
      { id: 2, command: "(exit 3)", exit_code: 3, by_person: true },
      { id: 3, command: "echo $((6*7))nd", exit_code: 0, by_person: true },
    ]);
    expect(await user.json("wait", id, "--handed-back")).toMatchObject({ state: "done", commands: [] });
  });

  test("a late wait learns how the agent's command ended, and returns although the person's still runs", async () => {
    const id = await user.start();
    await user.pty("run", id, "read -rp 'Code? ' code; (exit $code)");
    const person = await takeOver(user, id);
    person.type("7\r");
    await user.pty("wait", id, "--handed-back", "--timeout", "50ms");
    person.type("echo $((6*7))nd; sleep 1000\r");
    await person.sees("42nd");
    person.socket.terminate();
    const { status, stderr } = await user.pty("wait", id, "--handed-back");
    expect(status).toBe(0);
    expect(stderr).toMatch(/^\[running: .*a person ran "echo .*sleep 1000";.*had ended with exit code 7/);
  });

  test("it ends with the session, and takes no other condition", async () => {
    const id = await user.start();
    const person = await takeOver(user, id);
    expect(await user.json("wait", id, "--handed-back", "--until", "x")).toMatchObject({ code: "invalid_argument" });
    const waiting = user.json("wait", id, "--handed-back");
    person.type("exit 4\r");
    expect(await waiting).toMatchObject({ state: "exited", exit_code: 4, commands: [{ command: "exit 4" }] });
  });
});
