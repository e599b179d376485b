import { once } from "node:events";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { DrawingFilter } from "../../src/pty/screen/drawing-filter.ts";
import type { Screen } from "../../src/pty/screen/screen.ts";
import { crash } from "../support/crash.ts";
import { ENTRIES, newUser, sharedUser } from "../support/tagent.ts";
import { eventually, newScreen, watch } from "../support/viewer.ts";

const user = sharedUser();

/** All that can be seen of a screen. An empty cell looks like a space. */
function looksOf(screen: Screen) {
  const grid = screen.grid();
  const history = screen.rows({ scrollback: 100 }).map((row) => row.trimEnd());
  return { ...grid, text: grid.text.map((text) => text || " "), history };
}

describe("what a viewer is sent", () => {
  const QUERIES = [
    "[c",
    "[>c",
    "[6n",
    "[?6n",
    "[18t",
    "[?1$p",
    "[>q",
    "[?u",
    "Z",
    "]11;?\x07",
    "]52;c;?\x1b\\",
    "P$qm\x1b\\",
  ];
  const DRAWING = [
    "text",
    "界",
    "\r\n",
    "\x1b[1;31m",
    "\x1b[2;3H",
    "\x1b[K",
    "\x1b[?25l",
    "\x1b7",
    "\x1b(0",
    "\x1b[4 q",
  ];
  const filtered = (chunks: string[]) => {
    const filter = new DrawingFilter();
    return chunks.map((chunk) => filter.push(chunk)).join("");
  };

  test("has all drawing and no query, however the output is cut", () => {
    const pieces = fc.constantFrom(...DRAWING, ...QUERIES.map((query) => `\x1b${query}`), "\x9b6n", "\x05");
    fc.assert(
      fc.property(fc.array(pieces), fc.integer({ min: 1, max: 9 }), (parts, length) => {
        const chunks = parts.join("").match(new RegExp(`.{1,${length}}`, "gs")) ?? [];
        expect(filtered(chunks)).toBe(parts.filter((part) => DRAWING.includes(part)).join(""));
      }),
      { seed: 7, numRuns: 500 },
    );
  });

  test("cannot be made into a query by what is taken out, or turn reports on", () => {
    expect(filtered(["\x1b[\x1b[c6n"])).toBe("6n");
    expect(filtered(["\x1b[?1004;2004h\x1b[999999999b"])).toBe("\x1b[?0;2004h");
  });

  test.each([
    ["a scroll region", "top\x1b[2;4r\x1b[4Hone", "\ntwo\nthree\nfour"],
    ["the alternate screen", "shell\x1b[?1049h\x1b[Hplain\x1b[44mblue", "more"],
    ["what lies under the alternate screen", "shell\x1b[?1049h\x1b[Hvim", "\x1b[?1049l!"],
    ["a full line", "123456789012", "wraps"],
    ["coloured rows with no text", "\x1b[?1049h\x1b[44m\x1b[2J\x1b[mbox", ""],
    ["wrapped lines in the scrollback", `\x1b[41m${"long界".repeat(20)}\x1b[m\r\nend`, "!"],
    ["line drawing", "\x1b(0lq", "qk"],
    ["modes", "\x1b[?25l\x1b[?1h\x1b[?1000h\x1b[?1006h\x1b[?2004h", "x"],
  ])("a snapshot carries %s", async (_name, before, after) => {
    const [original, copy] = [newScreen(), newScreen()];
    await original.write(before);
    await copy.write(`old\x1b[31m${filtered([original.screen.snapshot()])}${after}`);
    await original.write(after);
    expect(looksOf(copy.screen)).toEqual(looksOf(original.screen));
    expect(copy.screen.modes).toEqual(original.screen.modes);
  });

  test("a snapshot taken at any point leads to the same screen", async () => {
    const moves = ["\x1b[2;3H", "\x1b[6;11H", "\x1b[2;5r", "\x1bM", "\x1b[L", "\x1b[K", "\x1b[2J", "\r\n"];
    const styles = ["\x1b[m", "\x1b[1;7;92m", "\x1b[44m", "\x1b[4;38;2;1;2;3m", "\x1b[48;5;200m", "\x1b[?1049h"];
    const output = fc.array(fc.constantFrom("some text", "x", ...moves, ...styles), { maxLength: 25, size: "max" });
    const property = fc.asyncProperty(output, output, async (before, after) => {
      const [original, copy] = [newScreen(), newScreen()];
      await original.write(before.join(""));
      await copy.write(filtered([original.screen.snapshot(), ...after]));
      await original.write(after.join(""));
      expect(looksOf(copy.screen)).toEqual(looksOf(original.screen));
    });
    await fc.assert(property, { seed: 7, numRuns: 200 });
  });
});

describe("viewers", () => {
  test("one that joins inside an escape sequence sees it whole, and answers no query", async () => {
    const script = `stty -echo; printf 'ready\\033[3'; read x; printf '1mred\\033[6n\\033[c'; read x`;
    const id = await user.start("--", "sh", "-c", script);
    const viewer = await watch(user, id);
    await eventually(viewer.text).toBe("ready");
    await user.pty("write", id, "\\n");
    await eventually(viewer.text).toBe("readyred");
    expect(viewer.screen.grid().foreground[5]).toBe(1);
    expect(viewer.replies).toEqual([]);
  });

  test("one that stalls holds up nothing, and then skips to the present", async () => {
    const id = await user.start();
    const [stalled, lively] = [await watch(user, id, { stalled: true }), await watch(user, id)];
    for (let count = 0; count < 8; count++) await user.pty("run", id, "true");
    expect(await user.json("run", id, "seq 500000")).toMatchObject({ state: "done", exit_code: 0 });
    await user.pty("resize", id, "--cols", "90");
    const screen = async () => (await user.json("screen", id)).screen;
    expect(stalled.messages.filter(({ data }) => data !== undefined).length).toBeLessThanOrEqual(8);
    stalled.resume();
    for (const viewer of [stalled, lively]) {
      await eventually(
        async () => viewer.text().trimEnd() === (await screen()).trimEnd() && viewer.screen.size.cols,
      ).toBe(90);
    }
    expect(JSON.stringify(stalled.messages).length).toBeLessThan(2_000_000);
  });

  test("control shuts out every other input, until its holder disconnects", async () => {
    const id = await user.start();
    const [holder, other] = [await watch(user, id), await watch(user, id)];
    other.send({ type: "input", data: "echo uninvited\r" });
    await other.gets({ code: "forbidden" });
    holder.send({ type: "take" });
    await other.gets({ controller: "another" });
    other.send({ type: "take" });
    await other.gets({ code: "controlled" });
    const inputs = {
      run: { command: "x" },
      send: { text: "x" },
      press: { keys: ["x"] },
      click: { col: 0, row: 0 },
      exec: { command: "x" },
      write: { input: "x" },
    };
    for (const [verb, input] of Object.entries(inputs)) {
      const response = await user.fetch(`/v1/pty/${verb}`, { json: { id, ...input } });
      expect([verb, response.status, (await response.json()).code]).toEqual([verb, 409, "controlled"]);
    }
    holder.send({ type: "input", data: "echo mine\r" });
    await eventually(() => user.json("wait", id)).toMatchObject({ state: "done", output: "mine\n" });
    other.messages.length = 0;
    holder.socket.terminate();
    await other.gets({ controller: "nobody" });
    await user.pty("run", id, "true");
    const history = await (await user.fetch("/v1/pty/history", { json: { id } })).json();
    expect(history.commands.map(({ command }) => command)).toEqual(["echo mine", "true"]);
  });

  test("control also refuses an Open Terminal socket, which goes on", async () => {
    const { id } = await (await user.fetch("/api/terminals", { method: "POST" })).json();
    const { url, key } = user.server;
    const socket = new WebSocket(`${url}/api/terminals/${id}`);
    onTestFinished(() => socket.terminate());
    let shown = "";
    socket.on("message", (data) => {
      shown += data;
    });
    await once(socket, "open");
    socket.send(JSON.stringify({ type: "auth", token: key }));
    const holder = await watch(user, id);
    holder.send({ type: "take" });
    await holder.gets({ controller: "you" });
    socket.send(Buffer.from("echo refused\r"));
    await eventually(() => shown).toContain("A person has control");
    holder.send({ type: "input", data: "echo $((6*7))th\r" });
    await eventually(() => shown).toContain("42th");
    expect(shown).not.toContain("refused");
  });

  test("a bad message gets an error, and the end of the session is told", async () => {
    const id = await user.start();
    const viewer = await watch(user, id);
    viewer.socket.send("{");
    await viewer.gets({ code: "invalid_argument" });
    await user.pty("run", id, "exit 4");
    await viewer.gets({ type: "exit", exit_code: 4 });
    await (await watch(user, "nobody")).gets({ code: "session_not_found" });
  });
});

describe("attach", () => {
  const screenOf = async (id: string) => (await user.json("screen", id)).screen;

  /** Runs `attach` in a second session, which stands for the person's terminal. */
  async function attach(id: string, flags = "", size: string[] = [], owner = user) {
    const outer = await user.start("--rows", "30", ...size);
    await user.pty("run", outer, "echo before-attach; modes=$(stty -g)");
    const command = `TAGENT_HOME=${owner.state} ${ENTRIES.launcher} pty attach ${id} ${flags}`;
    await user.pty("run", outer, command, "--until", "leaves");
    await eventually(() => screenOf(outer)).toContain("Ctrl+] leaves");
    return outer;
  }

  async function expectRestored(outer: string, status: number) {
    await eventually(() => user.json("wait", outer)).toMatchObject({ state: "done", exit_code: status });
    const viewer = await watch(user, outer);
    await eventually(viewer.text).toContain("before-attach");
    const { modes, isAlternate, isCursorHidden } = viewer.screen;
    expect({ isAlternate, isCursorHidden, ...modes }).toMatchObject({
      ...{ isAlternate: false, isCursorHidden: false },
      ...{ applicationCursor: false, mouse: "none", sgrMouse: false },
    });
    expect(await user.json("run", outer, '[ "$modes" = "$(stty -g)" ]')).toMatchObject({ exit_code: 0 });
    return viewer.text();
  }

  const FULL_SCREEN = `printf '\\e[?1049h\\e[?1h\\e[?1000h\\e[?1006h\\e[?25l\\e[Hfull %s' screen; read -r line`;

  test("types with control, and leaves on Ctrl+]", async () => {
    const id = await user.start();
    await user.pty("run", id, `${FULL_SCREEN}; echo "got $line"`);
    const outer = await attach(id);
    await eventually(() => screenOf(outer)).toMatch(/^full screen/);
    expect(await user.json("send", id, "x")).toMatchObject({ code: "controlled" });
    await user.pty("write", outer, "héllo\\r");
    await eventually(() => screenOf(outer)).toContain("got héllo");
    await user.pty("press", outer, "Ctrl+]");
    expect(await expectRestored(outer, 0)).toContain("detached");
    expect(await user.json("run", id, "true")).toMatchObject({ state: "done" });
  });

  test("read-only types nothing, fits a narrow terminal, and ends with the session", async () => {
    const id = await user.start();
    const outer = await attach(id, "--read-only", ["--cols", "60"]);
    await user.pty("write", outer, "ignored\\r");
    await user.pty("run", id, "PS1='> '; clear; printf '%0100d\\nnext\\n' 0");
    await eventually(() => screenOf(outer)).toMatch(/^0{60}\nnext\n>/);
    expect(await user.json("screen", id)).toMatchObject({ rows: 24, cols: 120 });
    expect((await user.pty("history", id)).stdout).not.toContain("ignored");
    await user.pty("run", id, "exit 5");
    expect(await expectRestored(outer, 0)).toContain("the session has ended (5)");
  });

  test.each([
    ["TERM", 143],
    ["HUP", 129],
  ])("restores the terminal on SIG%s", async (signal, status) => {
    const id = await user.start();
    await user.pty("run", id, FULL_SCREEN);
    const outer = await attach(id);
    await user.pty("signal", outer, signal);
    await expectRestored(outer, status);
  });

  test("goes on after a restart and a crash, and restores the terminal when the server has ended", async () => {
    const owner = newUser();
    const { id } = await owner.json("start");
    const outer = await attach(id, "", [], owner);
    for (const [index, replace] of [() => owner.pty("server", "restart"), () => crash(owner)].entries()) {
      await replace();
      await eventually(() => owner.json("list")).toMatchObject([{ controlled: true }]);
      await user.pty("write", outer, `echo back$((${index}+1))\\r`);
      await eventually(() => screenOf(outer)).toContain(`back${index + 1}`);
    }
    await user.pty("write", outer, `${FULL_SCREEN.replaceAll("\\", "\\\\")}\\r`);
    await eventually(() => screenOf(outer)).toMatch(/^full screen/);
    process.kill(owner.server.pid, "SIGTERM");
    expect(await expectRestored(outer, 1)).toContain("Lost the session's server");
  });

  test("says why it cannot attach", async () => {
    expect(await user.pty("attach", "any")).toMatchObject({ status: 1, stderr: expect.stringContaining("a terminal") });
    const reply = await user.json(
      "run",
      await user.start(),
      `TAGENT_HOME=${user.state} ${ENTRIES.launcher} pty attach nobody`,
    );
    expect(reply).toMatchObject({ exit_code: 1, output: "Session not found: nobody\n" });
  });
});
