import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { shellWith } from "../support/steps.ts";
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
    expect((await user.pty("list")).stdout).toContain("controlled=true");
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

/** Starts a shell with this startup file, in which a person has control. */
async function personIn(shell: "bash" | "zsh" | "fish" | "dash", startup = "", { entered = false } = {}) {
  const session = await shellWith(shell, startup);
  if (entered) await session.run("--enter", shell);
  const person = await takeOver(session.user, session.id);
  /** Resolves when the last command in the history has printed `text` and ended. */
  const ran = async (text: string) => {
    await person.sees(new RegExp(`^${text}$`, "m"));
    await session.wait();
  };
  const history = async () =>
    (await session.history()).commands.filter(({ by_person }) => by_person).map(({ command }) => command);
  return { ...session, ...person, ran, history };
}

const paste = (text: string) => `\x1b[200~${text.replaceAll("\n", "\r")}\x1b[201~`;
const LONG = `echo ${"x".repeat(130)} end`;
const EDITED = LONG.replace("echo ", "echo é ").replace("end", "fin");
/** Types LONG, and makes EDITED of it. */
const EDITING = [LONG, "\x7f\x7f\x7ffin", "\x01", "\x1b[C".repeat(5), "é ", "\r"];

describe.runIf(available("zsh", "fish"))("the history has what the shell ran", () => {
  test.each([
    ["bash", false],
    ["zsh", false],
    ["fish", false],
    ["bash", true],
  ] as const)("in %s (entered: %s)", async (shell, entered) => {
    const startup = { bash: "HISTTIMEFORMAT='%F '; set -u", zsh: "bindkey -e", fish: "" }[shell];
    const person = await personIn(shell, startup, { entered });
    const waits = `sh -c 'echo waiting; until [ -e go ]; do sleep 0.02; done'`;
    person.type(`${waits}\r`);
    await person.sees(/^waiting/m);
    person.type("echo ahead\recho ha");
    await person.sees("echo ha");
    person.user.writeFile("go", "");
    await person.sees(/^ahead\n.*echo ha/ms);
    person.type("lf\r");
    await person.ran("half");
    for (const keys of EDITING) person.type(keys);
    await person.sees(/^é x/m);
    await person.wait();
    person.type(paste("echo one\necho 'two\nthree'"));
    await person.sees("three'");
    expect(await person.user.json("list")).toMatchObject([{ app_active: false }]);
    person.type("\r");
    await person.ran("three");
    const pasted = "echo one\necho 'two\nthree'";
    expect(await person.history()).toEqual([waits, "echo ahead", "echo half", EDITED, pasted]);
    expect((await person.user.pty("output", person.id)).stdout).toBe("one\ntwo\nthree\n");
  });

  test("and in bash, what the screen shows of a line that its own history leaves out", async () => {
    const person = await personIn("bash", "HISTCONTROL=ignoreboth; PS1='a long prompt> '");
    for (const keys of EDITING) person.type(keys);
    await person.sees(/^é x/m);
    await person.wait();
    for (const keys of EDITING) person.type(keys);
    await person.sees(/^é x.*^é x/ms);
    await person.wait();
    person.type(" echo hidx\x7fden\r");
    await person.ran("hidden");
    person.type("for n in 1\rdo echo loop$n; done\r");
    await person.ran("loop1");
    person.type("echo )x\x7f\r");
    await person.sees("syntax error");
    await person.wait();
    const loop = "for n in 1; do echo loop$n; done";
    expect(await person.history()).toEqual([EDITED, EDITED, "echo hidden", loop, "echo )"]);
  });
});

describe("a password that a person types", () => {
  const rawPrompt = (prompt: string, echo: string) =>
    `python3 -c 'import sys,tty\ntty.setcbreak(0); w=""; print("${prompt}",end="",flush=True)\nwhile (c:=sys.stdin.read(1))!="\\n": w+=c; print(${echo},end="",flush=True)\nprint("\\ngot",w+".")'`;
  const tell = 'echo; echo "got $w."';

  test.each([
    ["in line mode, with a correction", `read -rsp 'Word? ' w; ${tell}`, [..."hunx\x7fter2\r"], "[secret]"],
    ["pasted", `read -rsp 'Word? ' w; ${tell}`, ["hunter2\r"], "[secret]"],
    ["behind a mask", rawPrompt("API token: ", '"*"'), [..."hunter2\r"], "[secret]"],
    ["with no Enter", `read -rsn7 -p 'PIN: ' w; ${tell}`, [..."hunter2"], "[secret]"],
    ["but not an answer that is echoed", `read -rp 'Password hint: ' w; ${tell}`, [..."hunter2\r"], "hunter2"],
    ["nor one that the program shows", rawPrompt("Key size: ", "c"), [..."204800\r"], "204800"],
  ])("is blanked out %s", async (_name, command, keys, shown) => {
    const id = await user.start();
    await user.pty("run", id, command);
    const person = await takeOver(user, id);
    for (const key of keys) person.type(key);
    await person.sees(`got ${shown}.`);
    await person.handBack();
    await user.pty("wait", id);
    expect((await user.json("run", id, "echo hunt")).output).toBe("hunt\n");
    const recording = await (await user.fetch(`/v1/pty/record?id=${id}`)).text();
    const events = recording
      .trim()
      .split("\n")
      .slice(1)
      .map((line) => JSON.parse(line));
    // A program's line may be split over several events.
    const played = events.map(([, , text]) => text).join("");
    expect(played).toContain(`got ${shown}.`);
    expect(played.includes("hunter2")).toBe(shown === "hunter2");
  });

  test("is not what they type ahead of a program that works with its echo off", async () => {
    const id = await user.start();
    await user.pty("run", id, "stty -echo; echo busy; sleep 1000", "--until", "busy");
    const person = await takeOver(user, id);
    person.type("make test\r");
    person.type("\x03");
    await person.handBack();
    await user.pty("wait", id);
    expect((await user.json("run", id, "echo make test")).output).toBe("make test\n");
  });

  test("is no command when a startup file asks for it", async () => {
    const person = await personIn("dash", `stty -echo; printf 'Passphrase: '; read -r w; stty echo; PS1='ready> '`);
    await person.sees("Passphrase:");
    person.type("hunter2\r");
    await person.sees("ready>");
    person.type('echo "got $w"\r');
    await person.ran("got \\[secret\\]");
    expect(await person.history()).toEqual(['echo "got $w"']);
  });
});

describe("what a person leaves at the hand-back", () => {
  const ASK = `read -rp 'Name? ' name; echo "hello $name"`;

  test.each([
    ["in line mode", ASK],
    ["hidden", ASK.replace("-rp", "-rsp")],
    ["in a line editor", ASK.replace("-rp", "-erp")],
  ])("half an answer %s is not joined to the agent's", async (_name, command) => {
    const id = await user.start();
    await user.pty("run", id, command);
    const person = await takeOver(user, id);
    person.type("Al");
    await person.handBack();
    for (const _attempt of [1, 2])
      expect(await user.json("send", id, "Bob")).toMatchObject({ code: "unfinished_input" });
    expect((await user.pty("exec", id, "Bob")).stderr).toContain("without pressing Enter");
    await user.pty("press", id, "Ctrl+U");
    expect((await user.json("send", id, "Bob")).output).toContain("hello Bob\n");
  });

  test.each([
    ["text that was erased", ASK, "Al\x7f\x7f"],
    ["a whole answer", `read -r; ${ASK}`, "first\r"],
    ["a one-key answer", `read -rn1 -p 'Go? '; echo; ${ASK}`, "y"],
  ])("%s is not in the way", async (_name, command, keys) => {
    const id = await user.start();
    await user.pty("run", id, command);
    const person = await takeOver(user, id);
    person.type(keys);
    await person.handBack();
    await person.sees(/Name\? *$/);
    expect((await user.json("send", id, "Bob")).output).toContain("hello Bob\n");
  });
});
