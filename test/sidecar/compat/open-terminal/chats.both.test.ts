import { randomUUID } from "node:crypto";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { KIB, MIB } from "../../../../src/protocol/limits.ts";
import { IMAGES } from "../../../services/docker.ts";
import { eventually } from "../../../support/eventually.ts";
import { byPlace } from "../../../support/places.ts";
import { sharedUser } from "../../../support/tagent.ts";
import { connect } from "../../mcp/fixture.ts";
import { Client, printed, refused } from "./client.ts";

const NO_SHELL = refused(404, "No connected user shell");

const runtimes = byPlace({
  host: [{ name: "the host", flags: [] }],
  container: [{ name: "a container", flags: ["--runtime", "docker", "--image", IMAGES.tools] }],
});

describe.each(runtimes)("a chat's terminals and commands on $name", ({ flags }) => {
  const user = sharedUser();
  let chatless: Client;
  let api: Client;
  const newChat = () => chatless.with({ "x-session-id": randomUUID() });
  const type = (input: string, query = "") => api.ok(`POST /api/terminals/user/input${query}`, { input });
  const read = (query = "") => api.ok(`GET /api/terminals/user/output${query}`);

  async function open(client = api, more = {}) {
    const path = `/api/terminals/${(await client.ok("POST /api/terminals")).id}`;
    onTestFinished(async () => void (await chatless.call(`DELETE ${path}`)));
    return { path, ...(await client.join(path, more)) };
  }

  beforeAll(async () => {
    chatless = new Client(await user.serve(flags), { "x-user-id": "ada" });
  });
  beforeEach(() => {
    api = newChat();
  });

  test("a terminal outlives its socket, and goes on from the client's cursor", async () => {
    const first = await open();
    await type("mkfifo gate; echo é$((1+1)); cat gate; rm gate\n", "?wait=1");
    await first.shows("é2\r\n");
    first.socket.terminate();
    await first.closed;
    await api.run("echo meanwhile > gate");
    const cursor = first.seen.bytes;
    const second = await api.join(first.path, { cursor });
    await second.shows("meanwhile");
    expect(second.seen.output).toMatch(/^meanwhile\r\n/);
    expect(second.messages("output")[0]).toMatchObject({ start: cursor, truncated: false });
    const reloaded = await api.join(first.path);
    second.type("exit\r");
    expect([(await second.closed)[0], (await reloaded.closed)[0]]).toEqual([1000, 1000]);
    expect(reloaded.seen.output).toBe(first.seen.output + second.seen.output);
    expect(second.messages("output").at(-1).end).toBe(reloaded.seen.bytes);
  });

  test("output waits for acknowledgements and none is lost, but a late client gets only the last MiB", async () => {
    const pane = await open(api, { flow_control: true });
    expect(await type("head -c 1500000 /dev/zero | tr '\\0' x; echo END$?\n")).toMatchObject({ state: "done" });
    await eventually(() => expect(pane.seen.bytes).toBe(256 * KIB));
    const acknowledge = () => pane.send({ type: "ack", cursor: pane.seen.bytes });
    pane.socket.on("message", acknowledge);
    acknowledge();
    await pane.shows("END0");
    expect(pane.seen.output.includes("x".repeat(1_500_000))).toBe(true);
    expect(pane.messages()[0]).toEqual({ type: "flow_control" });

    const late = await api.join(pane.path);
    await late.shows("END0");
    const [{ start, truncated }, ...rest] = late.messages("output");
    expect([truncated, rest.some((it) => it.truncated), start > 1_500_000 - MIB]).toEqual([true, false, true]);
    pane.send({ type: "ack", cursor: 9 * MIB });
    expect(await pane.closed).toEqual([4000, "Invalid output acknowledgement"]);
    for (const cursor of [9 * MIB, -1, "0"])
      expect(await (await api.join(pane.path, { cursor })).closed).toEqual([4000, "Invalid output cursor"]);
  });

  test("names the foreground program, and drops the client's answers to queries", async () => {
    const pane = await open(api, { process_info: true });
    await type("cat -v\n");
    const last = () => pane.messages("process").at(-1);
    await eventually(() => expect(last()).toEqual({ type: "process", pid: expect.any(Number), name: "cat" }));
    for (const keys of ["\x1b]11;rgb:0000/0000/0000\x1b\\", "\x1bP1$r0m\x1b\\", "\x1b[8;24;80t", "\x1b[A\r"])
      pane.type(keys);
    await pane.shows("^[[A\r\n^[[A\r\n");
    expect(pane.seen.output).not.toMatch(/rgb:|\$r|24;80/);
    pane.type("\x04");
    await eventually(() => expect(last().name).toMatch(/sh$/));
  });

  test("each belongs to its user and chat, and a client that names no chat reaches all of the user's", async () => {
    const { path } = await open();
    const { id } = await api.ok("POST /execute?wait=30", { command: "true" });
    const strangers = [newChat(), api.with({ "x-user-id": "bob" })];
    for (const other of strangers) {
      expect([await other.ok("GET /api/terminals"), await other.ok("GET /execute")]).toEqual([[], []]);
      for (const route of [`GET ${path}`, `DELETE ${path}`, `GET /execute/${id}/status`, `DELETE /execute/${id}`])
        expect([route, (await other.call(route))[0]]).toEqual([route, 404]);
    }
    for (const other of [...strangers, chatless])
      expect(await other.call("POST /api/terminals/user/input", { input: "\n" })).toEqual(NO_SHELL);
    expect(await (await newChat().join(path)).closed).toEqual([4004, "Session not found"]);
    for (const route of [`GET ${path}`, `GET /execute/${id}/status`]) await chatless.ok(route);
  });

  test("a terminal that was opened before its chat joins it, once", async () => {
    const pane = await open(chatless);
    const chat = chatless.with({ "x-session-id": "new" });
    expect(await chat.call("GET /api/terminals/user/output")).toEqual(NO_SHELL);
    for (const chat_id of ["", "new", "another"]) pane.send({ type: "chat", chat_id });
    await eventually(() => expect(pane.messages("chat")).toHaveLength(3));
    expect(pane.messages("chat").map((it) => it.chat_id ?? it.error)).toEqual([
      "Invalid chat ID",
      "new",
      "Terminal already belongs to another chat",
    ]);
    await chat.ok("GET /api/terminals/user/output");
  });

  test("the model gets the visible terminal, or else the connected one that was used last", async () => {
    const [one, other] = [await open(), await open()];
    const name = async () => (await type("echo $NAME\n")).output.trim();
    for (const [pane, name] of [
      [one, "one"],
      [other, "other"],
    ] as const) {
      pane.type(`NAME=${name}; echo set$?\r`);
      await pane.shows("set0");
    }
    expect(await name()).toBe("other");
    for (const active of [true, false]) {
      one.send({ type: "activity", active });
      await eventually(async () => expect(await name()).toBe("one"));
    }
    one.socket.close();
    await eventually(async () => expect(await name()).toBe("other"));
  });

  test("the model's input returns when the command ends or asks, and says which", async () => {
    const pane = await open();
    expect(await type("echo one\n(exit 3)\n")).toMatchObject({ status: "ok", state: "done", exit_code: 3 });
    const asked = await type('printf "Name? "; read name; echo "hi $name"\n');
    expect(asked).toMatchObject({ state: "input", prompt: "Name?", note: expect.stringContaining("send_user_") });
    expect(await read()).toMatchObject({
      state: "input",
      prompt: "Name?",
      output: expect.stringMatching(/\nName\? ?$/),
    });
    expect(await type("Ada\\n\n")).toMatchObject({ state: "done", exit_code: 0, output: "hi Adan\n" });
    await pane.shows("hi Adan");
    expect(await type("sleep 1000\n", "?wait=0")).toMatchObject({ state: "running", exit_code: null });
    expect((await read("?wait=0")).state).toBe("running");
    expect(await type("\x03")).toMatchObject({ state: "done", exit_code: 130 });
    expect(await type("echo b\x1b[Da\n")).toMatchObject({ state: "done", output: "ab\n" });
    await type("seq 300\n");
    expect(await read("?lines=0")).toMatchObject({ state: "done", exit_code: 0, command: "seq 300", truncated: true });
    expect(await read("?lines=1000")).toMatchObject({ output: expect.stringContaining("hi Adan"), truncated: false });
    expect(await type("exit 4\n")).toMatchObject({ state: "exited", exit_code: 4 });
    await eventually(async () => expect(await api.call("GET /api/terminals/user/output")).toEqual(NO_SHELL));
  });

  test("an editor gets the model's input as keys, not as a paste", async ({ skip }) => {
    if (!(await api.run("command -v vim || :"))) skip("this place has no vim");
    await open();
    expect(await type("vim -u NONE -n edited\n")).toMatchObject({ state: "input", fullscreen: true });
    expect(await type("ione\ntwo\x1b:wq\n")).toMatchObject({ status: "ok", state: "done", exit_code: 0 });
    expect(await api.run("cat edited")).toBe("one\ntwo");
    await type("vim -u NONE -n\n");
    expect(await type(":q\necho spilled\n")).toMatchObject({ status: "incomplete", state: "done", unsent: 1 });
  });

  test("the model has the chat's terminal over MCP too", async () => {
    const chat = randomUUID();
    await open(chatless.with({ "x-session-id": chat }));
    const headers = { authorization: `Bearer ${api.server.key}`, "x-user-id": "ada", "x-session-id": chat };
    const url = new URL("/mcp?tools=open-terminal", api.server.url);
    const { call, close } = await connect(new StreamableHTTPClientTransport(url, { requestInit: { headers } }));
    onTestFinished(close);
    const typed = await call("send_user_terminal_input", { input: "echo $((6*7))\n", wait: 30 });
    expect(typed).toMatchObject({ state: "done", output: "42\n" });
    expect((await call("read_user_terminal")).output).toContain("\n42\n");
  });

  test("an answer to a question that the user has answered meanwhile does not go to the shell", async () => {
    const pane = await open();
    await type('printf "Sure? "; read answer\n');
    pane.type("no\r");
    await eventually(async () => expect((await read()).state).toBe("done"));
    expect(await type("yes\n")).toMatchObject({ status: "incomplete", unsent: 1, state: "done" });
    // The same where the user started the command, and the model has only read its question.
    pane.type('printf "Again? "; read answer; echo "<$answer>"\r');
    await eventually(async () => expect((await read()).prompt).toBe("Again?"));
    pane.type("no\r");
    await user.pty("wait", pane.path.replace(/.*\//, ""), "--expect", "never printed");
    expect(await type("yes\n")).toMatchObject({ status: "incomplete", unsent: 1, state: "done" });
    expect((await read()).output).not.toContain("yes");
  });

  test("the model neither adds to the user's half-typed line, nor reads their password", async () => {
    const pane = await open();
    await type("true\n");
    pane.type("echo mine");
    await pane.shows("mine");
    for (const input of ["ls\n", "\x1b[Fecho B\n", "\n"]) {
      const refusal = await api.call("POST /api/terminals/user/input", { input });
      expect(refusal).toEqual(refused(409, expect.stringMatching(/without pressing Enter.*echo mine/)));
    }
    const asked = await type(`\x15sh -c 'stty -echo; printf "Password: "; read word; stty echo; echo "<$word>"'\n`);
    expect(asked).toMatchObject({ state: "input", secret: true });
    pane.type("hunter2hunter2\r");
    await eventually(async () => expect((await read()).output).toMatch(/Password: <.+>/));
    expect((await read()).output).not.toContain("hunter");
  });

  test("input that is meant for the shell does not go to a program that the user has started", async () => {
    const pane = await open();
    await type("true\n");
    for (const isLookedAt of [false, true]) {
      expect((await read()).state).toBe("done");
      pane.type(`echo up$((1+${+isLookedAt})); cat > notes.txt\r`);
      await pane.shows(`up${1 + +isLookedAt}`);
      // As Open WebUI does, which throws the reply away.
      if (isLookedAt) await eventually(async () => expect((await read()).state).toBe("input"));
      const refusal = await type("ls -l\n");
      expect(refusal).toMatchObject({ status: "incomplete", unsent: 1, note: expect.stringContaining("keyboard") });
      expect(await type("meant\n\x04")).toMatchObject({ status: "ok", state: "done" });
      expect((await type("cat notes.txt\n")).output).toBe("meant\n");
    }
  });

  test("a look does not make the model's late answer a command, but a wait lets it go on", async () => {
    const pane = await open();
    await type("true\n");
    const ask = async () => {
      pane.type('printf "Go? "; read answer\r');
      await eventually(async () => expect((await read()).prompt).toBe("Go?"));
      pane.type("no\r");
      await eventually(async () => expect((await read()).state).toBe("done"));
    };
    await ask();
    expect(await type("echo LATE\n")).toMatchObject({ status: "incomplete", unsent: 1, state: "done" });
    expect((await read()).output).not.toContain("LATE");
    await ask();
    await read("?wait=30");
    expect(await type("echo next\n")).toMatchObject({ status: "ok", output: "next\n" });
  });

  test("only a key that is meant to end a program lets the rest of the input go to the shell", async () => {
    await open();
    await type("bash -c 'read -sn3 -p Key:' || sh -c 'stty raw; head -c3 >/dev/null; stty -raw'\n");
    expect(await type("\x1b[Becho LEFTOVER\n")).toMatchObject({ status: "incomplete", unsent: 1, state: "done" });
    expect((await read()).output).not.toContain("LEFTOVER");
    for (const key of ["\x03", "\x04"]) {
      await type("cat\n");
      expect(await type(`${key}echo $((6*7))\n`)).toMatchObject({
        status: "ok",
        output: expect.stringMatching(/42\n$/),
      });
    }
  });

  test("the model's answer to a hidden prompt is blanked out, and the next line is not", async () => {
    await open();
    await type(`sh -c 'stty -echo; printf "Password: "; read a; stty echo; printf "Name? "; read b; echo "<$a $b>"'\n`);
    const { output } = await type("swordfish\nAda Lovelace\n");
    expect(output).toContain("<[secret] Ada Lovelace>");
    expect((await read()).output).not.toContain("swordfish");
  });

  test("sockets stream the list of commands, and one command's output", async () => {
    const list = await api.join("/execute");
    await eventually(() => expect(list.messages()).toEqual([[]]));
    await newChat().run("true");
    const id = await api.start("echo first; read line; echo $line; exit 2", "first");
    const stream = await api.join(`/execute/${id}/status?offset=0&tail=1000`);
    await eventually(() => expect(stream.messages()[0]).toMatchObject({ id, status: "running" }));
    await api.ok(`POST /execute/${id}/input`, { input: "second\n" });
    expect((await stream.closed)[0]).toBe(1000);
    expect(stream.messages().map(printed).join("")).toBe("first\r\nsecond\r\nsecond\r\n");
    expect(stream.messages().at(-1)).toMatchObject({ status: "done", exit_code: 2 });
    await eventually(() => expect(list.messages()).toMatchObject([[], [{ status: "running" }], [{ status: "done" }]]));
    expect(await (await newChat().join(`/execute/${id}/status`)).closed).toEqual([4004, "Process not found"]);
    list.socket.close();
  });
});
