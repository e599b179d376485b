import { expect, test } from "vitest";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

const lines = (label: string, count: number) =>
  Array.from({ length: count }, (_, index) => `${label} ${index + 1}\n`).join("");

test.each([
  [
    "a log that scrolls between a heading and a footer",
    String.raw`printf '\e[2J\e[HBuild\e[2;20r\e[2H'; for n in $(seq 60); do printf "unit $n\n\e7\e[22H\e[K$n of 60\e8"; done; printf '\e[r\e[22H\n'`,
    `Build\n${lines("unit", 60)}60 of 60\n`,
  ],
  [
    "a log that is inserted above a line which is then deleted",
    String.raw`echo working; for n in $(seq 40); do printf "\e[A\e[Lfile $n\n\n"; done; printf '\e[A\e[M'`,
    lines("file", 40),
  ],
  [
    "what is printed between clears",
    String.raw`echo 'no such module'; clear; echo retrying; printf '\e[H\e[J'; echo ready`,
    "no such module\nretrying\nready\n",
  ],
  [
    "one of many equal frames",
    String.raw`for n in $(seq 500); do printf '\e[H\e[2J'; printf 'disk %s\n' 1 2 3; done`,
    lines("disk", 3),
  ],
  ["nothing of an alternate screen that is left", "echo a; tput smcup; seq 99; clear; tput rmcup; echo b", "a\nb\n"],
])("a step and the output verb both give %s", async (_name, command, output) => {
  const id = await user.start();
  expect(await user.json("run", id, command)).toMatchObject({ state: "done", output });
  expect((await user.json("output", id)).output).toBe(output);
});

test("text on the alternate screen becomes output once, when the command ends there", async () => {
  const id = await user.start();
  const asking = await user.json("run", id, "echo opening; tput smcup; echo 'bad theme'; read -rs; echo giving up");
  expect(asking).toMatchObject({ state: "input", fullscreen: true, output: "opening\n" });
  expect((await user.json("output", id)).output).toBe("opening\n");
  expect(await user.json("press", id, "Enter")).toMatchObject({ state: "done", output: "bad theme\ngiving up\n" });
  expect((await user.json("wait", id)).output).toBe("");
  expect((await user.json("output", id)).output).toBe("opening\nbad theme\ngiving up\n");
});

test("a shell that exits on the alternate screen leaves its last words", async () => {
  const id = await user.start();
  const reply = await user.json("run", id, "tput smcup; echo 'out of memory'; kill -KILL $$");
  expect(reply).toMatchObject({ state: "exited", output: "out of memory\n" });
});

test("a step tells of an inserted line, but not again of those that it has moved", async () => {
  const id = await user.start();
  const command = String.raw`printf 'first\nthird\n'; read -rs; printf '\e[A\e[Lsecond\n\n'`;
  expect((await user.json("run", id, command)).output).toBe("first\nthird\n");
  expect((await user.json("press", id, "Enter")).output).toBe("second\n");
});

test("a step tells of a frame that is drawn again after a clear, though it is the same", async () => {
  const id = await user.start();
  expect((await user.json("run", id, "while clear; echo '3 passed'; read -rs; do :; done")).output).toBe("3 passed\n");
  expect((await user.json("press", id, "Enter")).output).toBe("3 passed\n");
  expect((await user.json("output", id)).output).toBe("3 passed\n");
});
