import { describe, expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { places, python } from "../support/places.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

/** Asks each question in the style of a prompt library: a hidden cursor, one key, and the frame drawn again. */
const CONFIRMS = python(String.raw`import os, tty
tty.setcbreak(0); keys = []
for question in ["Build?", "Deploy?"]:
  print(f"\033[?25l◆  {question}\n│  ● Yes / ○ No\n└", flush=True); keys.append(os.read(0, 1))
  print(f"\033[3A\033[J◇  {question}\n│  answered")
print("\033[?25h", keys)`);

describe.each(places("python3"))("on the $place", ({ flags }) => {
  const open = async () => verbsOf(user, await user.start(...flags, "--shell", "bash"));

  /** Starts a command, has a step say that it is running, and lets it end unseen. */
  async function endUnseen({ id, run, screen }) {
    await run(`sh -c 'trap "echo closed; exit 9" USR1; echo up; while :; do sleep 0.05; done'`, "--until", "up");
    await user.pty("signal", id, "USR1");
    await eventually(async () => expect((await screen()).app_active).toBe(false));
  }

  test.each([
    ["a prompt library", CONFIRMS, "b'n', b'y'"],
    [
      "a screen that is drawn again",
      `k=; for q in Build Deploy; do printf '\\033[H\\033[J%s\\n' "$q?"; read -n1 -p 'Sure? [Y/n] ' a; k+=$a; done; echo "<$k>"`,
      "<ny>",
    ],
    ["read -n1", `read -n1 -p 'Build? ' a; read -n1 -p 'Deploy? ' b; echo "<$a$b>"`, "<ny>"],
    ["read -sn1", `read -sn1 -p 'Build? ' a; echo; read -sn1 -p 'Deploy? ' b; echo "<$a$b>"`, "<ny>"],
    [
      "two programs",
      `for q in Build Deploy; do bash -c "read -sn1 -p '$q? ' k; echo \\$k >> k"; done; paste -s k; rm k`,
      "n\ty",
    ],
  ])("nothing typed after a one-key answer reaches the next question of %s", async (_, command, answers) => {
    const { run, send } = await open();
    for (const [answer, unsent] of [["n"], ["nope", 3]] as const) {
      await run(command);
      const reply = await send(answer);
      expect([reply.state, reply.unsent, reply.screen ?? reply.output + reply.prompt]).toEqual([
        "input",
        unsent,
        expect.stringContaining("Deploy?"),
      ]);
      expect(await send("y")).toMatchObject({ state: "done", output: expect.stringContaining(answers) });
    }
  });

  test("a question that wants a line gets all of it, and its Enter", async () => {
    const { run, send } = await open();
    await run(`read -e -p 'Sure? [y/N] ' a; read -e -p 'Sure? [y/N] ' b; echo "<$a $b>"`);
    expect(await send("y")).toMatchObject({ state: "input" });
    expect(await send("yes please")).toMatchObject({ state: "done", output: "<y yes please>\n" });
  });

  test.each([
    ["at a plain prompt", "> "],
    ["above a footer", String.raw`> \0337\n\n  ? for help\0338`],
  ])("Enter submits in a program that takes fast typing for a paste, %s", async (_, prompt) => {
    const { run, send } = await open();
    await run(
      python(String.raw`import os, time, tty
tty.setcbreak(0); print("\033[?2004h${prompt}", end="", flush=True); text = b""; burst = 0
while (keys := os.read(0, 99)) != b"\n" or time.time() - burst < 0.15:
  burst = 0 if keys.endswith(b"[201~") else time.time()
  keys = keys.replace(b"\033[200~", b"").replace(b"\033[201~", b""); text += keys; os.write(1, keys)
print("\033[?2004l\n\033[Jsubmitted", text)`),
    );
    expect(await send("fix the bug")).toMatchObject({
      state: "done",
      output: expect.stringContaining("b'fix the bug'"),
    });
  });

  test("a picker gets its Enter only once it has filtered, and its choice is not taken for an echo", async () => {
    const { run, send } = await open();
    const reply = await run(
      python(String.raw`import os, threading, time, tty
tty.setcbreak(0); query = shown = b""
def work(seconds):
  end = time.time() + seconds
  while time.time() < end: pass
def search(wanted):
  global shown
  work(0.3); shown = max(shown, wanted); os.write(1, b"\033[H" + shown)
def keys():
  global query
  while (typed := os.read(0, 99)) != b"\n": query += typed; threading.Thread(target=search, args=[query]).start()
  print("\033[?1049l" + shown.decode(), flush=True); os._exit(0)
print("\033[?1049h", end="", flush=True); threading.Thread(target=keys).start(); work(0.3); print("all items", flush=True)`),
    );
    expect(reply.screen).toContain("all items");
    expect(await send("quince")).toMatchObject({ state: "done", output: "quince\n" });
  });

  test("a picker that searches on a timer gets its Enter after that", async () => {
    const { run, send } = await open();
    const picker = String.raw`let query = "", found = "prod", timer;
const draw = () => process.stdout.write("\r\x1b[J? Target " + query + "\x1b7\n> " + found + "\n  test\x1b8");
process.stdout.write("\n\n\x1b[2A"); draw();
process.stdin.setRawMode(true).on("data", (keys) => {
  if (keys[0] === 13) { console.log("\r\x1b[Jchose " + found); process.exit(); }
  query += keys; draw(); clearTimeout(timer); timer = setTimeout(() => { found = query; draw(); }, 600);
})`;
    await run(`node -e '${picker}'`);
    expect(await send("dev")).toMatchObject({ state: "done", output: expect.stringContaining("chose dev") });
  });

  test.each([
    ["send", "touch leaked\ntouch leaked", 2],
    ["press", "Enter", 1],
    ["click", "--text=up", 1],
  ])("%s types nothing once a running command has ended unseen", async (verb, operand, unsent) => {
    const session = await open();
    await endUnseen(session);
    expect(await user.json(verb, session.id, operand)).toMatchObject({
      state: "done",
      exit_code: 9,
      unsent,
      command_id: 1,
    });
    expect(await session.send("ls leaked")).toMatchObject({ exit_code: 2, command_id: 2 });
  });

  test("run tells once of an end that no step has reported", async () => {
    const session = await open();
    await endUnseen(session);
    expect((await session.run("true")).previous).toEqual({
      command_id: 1,
      command: expect.stringContaining("trap"),
      exit_code: 9,
    });
    expect(await session.run("true")).not.toHaveProperty("previous");
    await endUnseen(session);
    expect(await user.pty("run", session.id, "true")).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("had ended with exit code 9"),
    });
    await endUnseen(session);
    await session.wait();
    expect(await session.run("true")).not.toHaveProperty("previous");
  });

  test("--if-prompt ties an answer to its question", async () => {
    const { id, run, send, press, wait } = await open();
    const refused = (text: string) => ({ code: "unexpected_prompt", error: expect.stringContaining(text) });
    expect(await send("touch x", "--if-prompt", ".")).toMatchObject(refused("No command"));
    await run(`read -p 'Erase the disk? ' a; echo 'Keep a copy?'; read b; echo "<$a $b>"`);
    expect(await send("yes", "--if-prompt", "Keep")).toMatchObject(refused("Erase the disk?"));
    expect((await user.pty("press", id, "Enter", "--if-prompt", "Keep")).status).toBe(125);
    expect(await send("yes", "--if-prompt", "(")).toMatchObject({ code: "invalid_argument" });
    await send("no", "--if-prompt", "(?i)^erase");
    expect(await send("yes", "--if-prompt", "Keep")).toMatchObject({ output: "<no yes>\n" });

    await run("read -n1 -p 'Tidy up? '; read -p ' Erase all? '");
    await send("n", "--if-prompt", "Tidy");
    expect(await send("y", "--if-prompt", "Tidy")).toMatchObject(refused("Erase all?"));
    await send("n", "--if-prompt", "Erase");

    await run(CONFIRMS);
    expect(await press("n", "--if-prompt", "Deploy")).toMatchObject(refused("Build?"));
    await press("n", "--if-prompt", "Build");
    expect(await press("n", "--if-prompt", "Build")).toMatchObject(refused("Deploy?"));
    expect(await press("y", "--if-prompt", "Deploy")).toMatchObject({ state: "done" });

    await run("printf 'Erase? '; sleep 600", "--until", "Erase");
    expect(await send("yes", "--if-prompt", "Erase", "--timeout", "500ms")).toMatchObject(refused("not waiting"));
    expect(await wait("--timeout", "1ms")).toMatchObject({ state: "running" });
  });

  test("--expect waits through a question, until its match, the end or the timeout", async () => {
    const { id, run, wait, send } = await open();
    expect(await run("read -t 0.5 -p 'Skip? '; echo stage $((1 + 1)); read", "--expect", "stage 2")).toMatchObject({
      matched: "stage 2",
    });
    expect((await user.pty("wait", id, "--expect", "never", "--timeout", "300ms")).status).toBe(124);
    expect(await wait("--expect", "a", "--until", "b")).toMatchObject({ code: "invalid_argument" });
    expect((await user.pty("send", id, "", "--expect", "never")).status).toBe(1);
    expect(await send("echo free")).toMatchObject({ output: "free\n" });
  });

  test("--until does not match what a full screen showed before the key", async () => {
    const { run, press } = await open();
    await run(
      python(String.raw`import os, time, tty
tty.setcbreak(0); print("\033[?1049h\033[Hresult 1", flush=True); os.read(0, 1)
print("rerunning", flush=True); time.sleep(0.4); print("\033[Hresult 2", flush=True); os.read(0, 1)`),
    );
    expect(await press("r", "--until", "result \\d")).toMatchObject({ matched: "result 2" });
  });
});
