import { describe, expect, test } from "vitest";
import { dockerHost, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { places, python } from "../support/places.ts";
import { verbsOf } from "../support/steps.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
/** Draws `text` on a terminal in raw mode, and reads a key. */
const draw = (text: string) =>
  python(`import os, tty; tty.setcbreak(0); print("${text}", end="", flush=True); os.read(0, 1)`);

describe.each(places("python3", "script"))("on the $place", ({ flags }) => {
  const open = async () => verbsOf(user, await user.start(...flags, "--shell", "bash"));

  test.each([
    ["script", "script -qc 'bash --norc' /dev/null"],
    ["two relays", python('import pty; pty.spawn(["script", "-qc", "bash --norc", "/dev/null"])')],
  ])("the kernel is asked about the far side of %s", async (_, relay) => {
    const { run, send } = await open();
    const certain = { state: "input", evidence: "kernel" };
    expect(await run(relay)).toMatchObject({ ...certain, program: "bash" });
    expect(await send("printf 'Copy? '; sleep 1; echo no")).toMatchObject({ ...certain, output: "Copy? no\n" });
    expect(await send("head -n 1")).toMatchObject({ ...certain, program: "head", prompt: "" });
    await send("line");
    expect(await send("read -s hidden")).toMatchObject({ ...certain, secret: true });
  });

  test("a relay to somewhere out of sight needs a real prompt, and is a guess", async () => {
    const { run, send } = await open();
    // As with ssh, the far terminal belongs to a daemon, and only a socket leads there.
    const relay = python(`import os, pty, select, socket, tty
server = socket.create_server(("127.0.0.1", 0)); link = socket.create_connection(server.getsockname())
def pump(routes):
  while True:
    for fd in select.select(routes, [], [])[0]: os.write(routes[fd], os.read(fd, 999) or os._exit(0))
if os.fork() == 0:
  os.setsid(); os.fork() and os._exit(0); link.close(); far = server.accept()[0]; pid, master = pty.fork()
  pid or os.execlp("bash", "bash", "--norc"); pump({far.fileno(): master, master: far.fileno()})
os.wait(); server.close(); tty.setraw(0); pump({0: link.fileno(), link.fileno(): 1})`);
    const guess = { state: "input", evidence: "quiet" };
    expect(await run(relay)).toMatchObject(guess);
    for (const label of ["Working... ", "Fetching packages: ", "[3/9] 40%"]) {
      expect(await send(`printf %s '${label}'; sleep 1; echo ok`)).toMatchObject({ ...guess, output: `${label}ok\n` });
    }
    expect(await send("read -p 'Go on? [y/N] ' a; echo \"<$a>\"")).toMatchObject({ ...guess, prompt: "Go on? [y/N]" });
    expect((await send("yes")).output).toBe("<yes>\n");
    expect(await send("echo '(r)etry (a)bort'; read")).toMatchObject({ ...guess, prompt: "" });
    await send("a");
    expect(await send("read -p 名前は？; read -p 名称：")).toMatchObject({ ...guess, prompt: "名前は？" });
    expect(await send("a")).toMatchObject({ ...guess, prompt: "名称：" });
    await send("b");
    expect(await send("read -sp 'Password: '")).toMatchObject({ ...guess, secret: true });
  });

  test("a program that listens for keys while it works is not asking", async () => {
    const { run } = await open();
    const listen = "import os, select, subprocess, threading, time, tty\n";
    const swallow = "threading.Thread(target=os.read, args=[0, 1], daemon=True).start()\n";
    for (const work of [
      `${swallow}subprocess.run(["sleep", "1"])`,
      `${swallow}threading.Event().wait(1)`,
      String.raw`tty.setcbreak(0); print("\033[?25l\033[46m WATCH \033[m\n ❯ a.test 0/1"); select.select([0, os.pipe()[0]], [], [], 1)`,
      String.raw`tty.setcbreak(0); idle = os.pipe()[0]
for n in range(15): print("\r" + "|/-"[n % 3], "Installing", end="", flush=True); select.select([0, idle], [], [], 0.08)`,
    ]) {
      expect(await run(python(listen + work)), work).toMatchObject({ state: "done", exit_code: 0 });
    }
  });

  test("what the job is doing counts before what its screen says", async () => {
    const { run, send, press } = await open();
    const start =
      "import os, select, socket, subprocess, time, tty\ntty.setcbreak(0); show = lambda text: os.write(1, text.encode())\n";
    const child = (seconds: number) =>
      `child = subprocess.Popen(["sleep", "${seconds}"], start_new_session=True, stdout=-1)\n`;
    const poll = "select.select([0, child.stdout], [], [])";
    const server = 'server = socket.create_server(("127.0.0.1", 0))\n';
    const lateReply = "os.fork() or (os.setsid(), server.accept(), time.sleep(0.7), os._exit(0))\n";
    const request = `${server}link = socket.create_connection(server.getsockname())\n`;
    for (const work of [
      `${child(0.7)}show("Push (main) "); ${poll}`,
      `${request}${lateReply.replace("server.accept()", "(peer := server.accept())")}show("Server: "); link.recv(1)`,
    ]) {
      expect(await run(python(start + work)), work).toMatchObject({ state: "done", exit_code: 0 });
    }
    for (const question of [
      `${child(600)}show("Stop it? [y/n] "); ${poll}; child.kill()`,
      `${child(600)}show("Name: "); select.select([0], [], [], 600); child.kill()`,
      `${server}show("Working directory: "); select.select([0, server], [], [])`,
    ]) {
      expect(await run(python(start + question)), question).toMatchObject({ state: "input", evidence: "quiet" });
      expect(await press("y")).toMatchObject({ state: "done" });
    }
    await run(
      python(
        `${start}show("\\033[?1049h\\033[?25lfile"); os.read(0, 1)\n${child(0.7)}${poll}; show(" made"); os.read(0, 1)`,
      ),
    );
    expect((await send("m", "--no-enter")).screen).toContain("file made");
  });

  test("a full screen is found waiting although no thread reads it", async () => {
    const { run, press } = await open();
    const start = String.raw`import fcntl, os, select, signal, time, tty
tty.setcbreak(0); os.write(1, b"\033[?1049hready")
def leave(*_): os.read(0, 1); os.write(1, b"\033[?1049l"); os._exit(0)
`;
    for (const waiting of [
      'signal.signal(signal.SIGIO, leave); fd = os.open("/dev/tty", os.O_RDONLY); fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC); signal.pause()',
      "while not select.select([0], [], [], 0)[0]: time.sleep(0.3)\nleave()",
    ]) {
      expect(await run(python(start + waiting)), waiting).toMatchObject({ state: "input", evidence: "quiet" });
      expect(await press("q"), waiting).toMatchObject({ state: "done" });
    }
  });

  test("a key that wakes no program leaves its question open", async () => {
    const { run, press } = await open();
    await run("sh -c \"trap '' INT; head -n 1\"");
    for (const key of ["Ctrl+Q", "Ctrl+C"])
      expect(await press(key)).toMatchObject({ state: "input", evidence: "kernel" });
  });

  test("a question is found beside a spinner or a countdown, and among hundreds of processes or threads", async () => {
    const { id, run, wait } = await open();
    const tick = (line: string, fds: string) =>
      python(String.raw`import os, select, tty
tty.setcbreak(0); fds = ${fds}
for n in range(9999): print(f"\r${line}", end="", flush=True); select.select(fds, [], [], 0.05)`);
    for (const [command, evidence] of [
      [tick("Reboot now? [Y/n] {999 - n} ", "[0]"), "quiet"],
      [tick("Code: {chr(0x2801 + n % 9)}", "[0, os.pipe()[0]]"), "quiet"],
      ["sh -c 'for n in $(seq 300); do sleep 600 & done; head -n 1'", "kernel"],
      [
        python(
          "import threading, time\nfor _ in range(200): threading.Thread(target=time.sleep, args=[600]).start()\ninput()",
        ),
        "kernel",
      ],
      [tick(String.raw`\033[?1049h\033[HThe same screen`, "[0, os.pipe()[0]]"), "quiet"],
    ]) {
      expect(await run(command), command).toMatchObject({ state: "input", evidence });
      await user.pty("signal", id, "KILL");
      await wait("--expect", "never");
    }
  });

  test("a reply tells what the screen shows by style alone", async () => {
    const { run, press } = await open();
    const selected = (text: string) => ({ highlights: [expect.objectContaining({ text })] });
    for (const [text, view] of [
      [String.raw`\033[?25l◆ Pick\n│ \033[2m◻ fig\033[m\n│ ◻ kiwi\n│ \033[2m◻ lime\033[m\n└\n`, selected("kiwi")],
      [String.raw`\033[?25lPick\n  fig\n  kiwi\n  \033[36mlime\033[m\n`, selected("lime")],
      [String.raw`\033[?25hName: \0337\033[90mmy-app\033[m\0338`, { prompt: "Name:", secret: false }],
      [String.raw`Name (\033[2mmy-app\033[m) `, { prompt: "Name (my-app)" }],
      [String.raw`\033[?25l◆ Pick one\n│ ● a\n│ ○ b\n└\n`, { prompt: "◆ Pick one" }],
      ["Passphrase for ada: ", { secret: true }],
      ["[sudo] ada 的密码：", { secret: true }],
      ["Password for https://ada@host:8443: ", { secret: true }],
      ["Deploy token: ", { secret: true }],
      ["Name of the secret: ", { secret: false }],
      ["Mot de passe de ada : ", { secret: true }],
      ["Passwort speichern? [j/N] ", { secret: false }],
      [String.raw`\033[?25l◆ Your password\n│ _\n└\n`, { secret: true }],
      [String.raw`◆ Change the password?\n│ ● Yes / ○ No\n└\n`, { secret: false }],
    ] as const) {
      expect(await run(draw(text)), text).toMatchObject({ state: "input", ...view });
      await press("q");
    }
    const traceback = String.raw`\033[?25h----> 1 \033[43m1/0\033[m\nZeroDivisionError\n\n\n\033[AIn [2]: `;
    expect(await run(draw(traceback))).not.toHaveProperty("screen");
  });
});

test.runIf(available("docker"))("docker run -it is not input while its command works", async () => {
  const { run } = verbsOf(user, await user.start("--shell", "bash"));
  const command = `docker -H ${dockerHost} run --rm -it --network none ${IMAGES.tools} sh -c 'printf "Loading... "; sleep 1; exit 3'`;
  expect(await run(command)).toMatchObject({ state: "done", exit_code: 3 });
});

test.runIf(available("docker"))(
  "another user's program is seen to read, although its system call is hidden",
  async () => {
    const { run, send } = verbsOf(user, await user.start("--image", IMAGES.tools, "--shell", "bash"));
    const asGuest = "setpriv --reuid guest sh -c 'cat /proc/$PPID/syscall 2>/dev/null; sleep 0.6; head -n 1'";
    expect(await run(asGuest)).toMatchObject({ state: "input", evidence: "kernel", output: "" });
    expect(await send("x")).toMatchObject({ state: "done" });
  },
);
