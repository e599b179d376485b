import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { answer, call, fail, hold, say, startModel } from "../../services/model.ts";
import { ENTRIES, newUser, sharedUser } from "../../support/tagent.ts";
import { chatWith, execute } from "./fixture.ts";

const model = await startModel();
afterAll(() => model.stop());
const env = { TAGENT_LLM_BASE_URL: model.url, TAGENT_LLM_API_KEY: "model-key", TAGENT_LLM_MODEL: "small" };
const lastResult = (request) => JSON.parse(request.body.messages.at(-1).content).output;

describe("the chat routes", () => {
  const limits = { TAGENT_AGENT_COMMAND_TIMEOUT: "2s", TAGENT_AGENT_OUTPUT_SIZE: "1k", TAGENT_POLICY_BLOCK: "mkdir" };
  const user = sharedUser({ env: { ...env, ...limits } });
  const { json, message, stream } = chatWith(user);
  beforeAll(async () => void (await user.serve()));

  it("run parallel calls in order, report each, and keep and clear the history", async () => {
    const commands = ["pwd; printenv TAGENT_LLM_API_KEY; true", "true", "echo out; echo err >&2; false", "exit 3"];
    model.script(call(...commands.map((command) => ["executeCommand", { command }]), ["nothing", {}]), say("Done."));
    const parts = [`OK\n${user.home}\n`, "OK\n(no output)", "FAILED\nerr\nout\n", "FAILED\nCommand failed: exit 3"];
    const reports = parts.map((part) => `[Tool: executeCommand] ${part}`);
    const response = [...reports, "[Tool: nothing] FAILED\nUnknown tool: nothing", "Done."].join("\n\n");
    expect(await message()).toEqual({ status: 200, response });
    expect((await json("/history")).history).toHaveLength(9);
    expect(await json("/clear", { method: "POST" })).toEqual({ status: 200, message: "Conversation history cleared." });
    expect((await json("/history")).history).toMatchObject([{ role: "system" }]);
  });

  it("hold a command to its time, its output and the policy", async () => {
    const start = ["terminal_start", { shell: "mkdir", args: ["made"] }];
    model.script(execute("sleep 60"), execute("yes"), execute("mkdir made"), call(start), answer({}));
    const { response } = await message();
    expect(response).toMatch(/timed out after 2 s.*over the limit of 1024 bytes.*command policy.*command policy/s);
    expect(existsSync(join(user.home, "made"))).toBe(false);
  });

  it("describe their tools without the keywords that some providers refuse", async () => {
    model.script(say("Done."));
    await message();
    expect(JSON.stringify(model.requests.at(-1).body.tools)).not.toMatch(/"(pattern|propertyNames)":/);
  });

  it("let the model answer a prompt", async () => {
    model.script(
      call(["terminal_run", { command: "read -rp 'Name: ' name; echo hello $name", id: null }]),
      (response, request) => {
        const [, id] = /asks "Name:".*terminal_send\(id="(\w+)"/.exec(lastResult(request)) ?? [];
        return call(["terminal_send", { id, text: "Ada" }])(response, request);
      },
      say("Done."),
    );
    expect((await message()).response).toContain("[Tool: terminal_send] OK\nhello Ada\n");
  });

  it.each([undefined, "", "{", "null", "[]", '{"message":""}', '{"message":1}'])("refuse the body %j", async (body) => {
    const error = "A 'message' string field is required in the request body.";
    for (const type of ["application/json", "text/plain"]) {
      expect(await json("/message", { method: "POST", body, headers: { "content-type": type } })).toEqual({
        status: 400,
        error,
      });
    }
  });

  it("refuse a request without the key, or with an option that they would have to guess at", async () => {
    expect(await json("/history", { headers: { authorization: "" } })).toMatchObject({ status: 401 });
    for (const fields of [{ approval: "yes" }, { safeMode: true }, { conversation: 1 }, { max_rounds: 0 }]) {
      expect(await message(fields)).toEqual({ status: 400, error: expect.stringContaining(Object.keys(fields)[0]) });
    }
  });

  it("pass on a 429, and make any other failure a 500", async () => {
    model.script(fail(429, "slow down"), fail(500, "broken"));
    for (const status of [429, 500]) {
      expect(await message()).toEqual({ status, error: "Agent encountered an error.", details: expect.any(String) });
    }
  });

  it("keep two messages at once apart, and survive arguments that are not JSON", async () => {
    const held = hold();
    model.script(held.step, say("One."), say("Two."));
    const first = message({ conversation: "pair" });
    await held.reached;
    const second = message({ conversation: "pair" });
    held.release(call(["executeCommand", "{"]));
    expect((await first).response).toMatch(/^\[Validation Error\] Schema validation failed: .*\n\nOne\.$/);
    expect((await second).response).toBe("Two.");
  });

  it("take a model and a round limit for one request", async () => {
    model.script(execute("echo once"));
    expect((await message({ model: "large", max_rounds: 1 })).response).toBe("[Tool: executeCommand] OK\nonce\n");
    expect(model.requests.at(-1).body.model).toBe("large");
  });

  it("stream progress, and run only the call that was approved", async () => {
    model.script(execute("touch denied"), execute("echo allowed"), fail(429, "slow down"));
    const next = await stream({ approval: true, conversation: "careful" });
    const decide = (id, approved) => json(`/v1/chat/approvals/${id}`, { json: { approved } });
    const first = await next("approval");
    expect((await json("/v1/chat/approvals")).approvals).toMatchObject([
      { id: first.id, display: "touch denied", conversation: "careful" },
    ]);
    expect((await decide(first.id, "yes")).status).toBe(400);
    await decide(first.id, false);
    const second = await next("approval");
    expect((await decide(first.id, true)).status).toBe(404);
    await decide(second.id, true);
    expect(await next("output")).toEqual({ type: "output", id: second.id, text: "allowed\n" });
    expect(await next("error")).toMatchObject({ code: "model_rate_limited" });
    expect(existsSync(join(user.home, "denied"))).toBe(false);
  });

  it("ask before every tool that types, starts or ends something", async () => {
    const id = "none";
    const asked = { run: { command: "x" }, send: { id, text: "x" }, press: { id, keys: ["x"] }, click: { id } };
    const all = { ...asked, start: {}, signal: { id }, stop: { id } };
    const calls = Object.entries(all).map(([verb, args]) => [`terminal_${verb}`, args]);
    model.script(call(["terminal_list", {}], ...calls), say("Done."));
    const next = await stream({ approval: true });
    for (const [tool] of calls) {
      const pending = await next("approval");
      expect(pending.tool).toBe(tool);
      await json(`/v1/chat/approvals/${pending.id}`, { json: { approved: false } });
    }
    expect(await next("reply")).toMatchObject({ text: "Done.", stop: "done" });
  });

  it("withdraw a waiting call when its caller leaves", async () => {
    model.script(execute("touch late"));
    const leave = new AbortController();
    await (await stream({ approval: true }, leave.signal))("approval");
    leave.abort();
    await vi.waitFor(async () => expect((await json("/v1/chat/approvals")).approvals).toEqual([]), 10_000);
    expect(existsSync(join(user.home, "late"))).toBe(false);
  });

  describe("at a hidden prompt", () => {
    const ask = `sh -c 'stty -echo; printf "Password: "; read word; stty echo; echo "got $word"'`;
    /** Sends the text without `secret`. `meanwhile` comes between the request for approval and the approval. */
    async function sendApproved(id: string, text: string, meanwhile: () => Promise<unknown> = async () => {}) {
      model.script(call(["terminal_send", { id, text }]), say("Done."));
      const next = await stream({ approval: true, conversation: id });
      const approval = await next("approval");
      await meanwhile();
      await json(`/v1/chat/approvals/${approval.id}`, { json: { approved: true } });
      const { output } = await next("result");
      await next("reply");
      return { display: approval.display, output };
    }

    it("keep the answer out of every stored file, however the prompt came up", async () => {
      const id = await user.start();
      await user.pty("run", id, ask);
      const early = await sendApproved(id, "swordfish");
      expect(early).toEqual({
        display: expect.stringContaining("[secret]"),
        output: expect.stringContaining("got [secret]"),
      });
      const late = await sendApproved(id, "marlinspike", () => user.pty("run", id, ask));
      expect(late.output).toContain("got [secret]");
      await user.pty("stop", id);
      const files = readdirSync(user.state, { recursive: true, encoding: "utf8" }).filter((path) =>
        /\.(events|jsonl?)$/.test(path),
      );
      const stored = files.map((path) => readFileSync(join(user.state, path), "utf8")).join();
      expect(stored).toContain("got [secret]");
      expect(stored).not.toMatch(/swordfish|marlinspike/);
    });

    it.each([
      ["terminal_run", ask, { command: "swordfish" }, "asks for a password"],
      ["terminal_press", ask, { keys: [..."swordfish", "Enter"] }, "asks for a password"],
      ["terminal_send", `read name; ${ask}`, { text: "ada\nswordfish" }, "got [secret]"],
    ])("keep it out of the conversation when the model types it with %s", async (tool, command, args, told) => {
      const id = await user.start();
      await user.pty("run", id, command);
      model.script(call([tool, { id, ...args }]), say("Done."));
      const { response } = await json("/message", { json: { message: "It is swordfish", conversation: id } });
      expect(response).toContain(told);
      const history = JSON.stringify(await json(`/history?conversation=${id}`));
      expect(history).toContain("It is [secret]");
      expect(history.replace(/\W/g, "")).not.toContain("swordfish");
    });

    it("show what is sent once someone else has answered it", async () => {
      const id = await user.start();
      model.script(call(["terminal_run", { id, command: ask }]), say("Asked."));
      await message({ conversation: id });
      await user.pty("send", id, "theirs");
      expect((await sendApproved(id, "echo shown")).display).toContain("echo shown");
    });

    it("never give a shell the text that was hidden from approval", async () => {
      const id = await user.start();
      await user.pty("run", id, `${ask}; PS1='~/secrets$ ' bash --norc`);
      const sent = await sendApproved(id, `touch ${user.home}/unread`, () => user.pty("send", id, "theirs"));
      expect(sent).toEqual({
        display: expect.stringContaining("[secret]"),
        output: expect.stringContaining("not typed"),
      });
      expect(existsSync(join(user.home, "unread"))).toBe(false);
    });
  });

  describe("on a stop", () => {
    const post = (route, conversation) => json(`/v1/chat/page/${route}`, { json: { conversation } });
    /** Stops the message once its last call has shown `text`, and gives that call's result. */
    async function stopAt(text: string, conversation: string, ...calls) {
      model.script(call(...calls));
      const reply = message({ conversation });
      await vi.waitFor(async () => {
        const { live, items } = await post("transcript", conversation);
        const latest = items.slice(items.findLastIndex(({ kind }) => kind === "user"));
        expect([live?.text, latest.filter(({ result }) => result).length]).toEqual([text, calls.length - 1]);
      }, 30_000);
      expect(await post("send", conversation)).toMatchObject({ status: 409, code: "busy" });
      await post("stop", conversation);
      await reply;
      return (await post("transcript", conversation)).items.at(-2).result;
    }

    it("interrupt the agent's own command that it waits for, but nobody else's", async () => {
      const command = "echo up; sleep 600";
      const [own, other] = await Promise.all([user.start(), user.start()]);
      await user.pty("run", other, command, "--until", "up");
      await stopAt("up\n", "watching", ["terminal_wait", { id: other }]);
      expect(await user.json("screen", other)).toMatchObject({ app_active: true });
      const calls = [
        ["terminal_run", { id: own, command, until: "up" }],
        ["terminal_wait", { id: own }],
      ];
      expect(await stopAt("up\n", "waiting", ...calls)).toMatchObject({ state: "stopped", exit_code: 130 });
    });

    it("leave alone what someone else has started in a session that the agent has used", async () => {
      const id = await user.start();
      model.script(call(["terminal_run", { id, command: "true" }]), say("Done."));
      await message({ conversation: "earlier" });
      await user.pty("run", id, "echo up; sleep 600", "--until", "up");
      expect((await stopAt("up\n", "earlier", ["terminal_wait", { id }])).text).toContain("Nothing was interrupted");
      expect(await user.json("screen", id)).toMatchObject({ app_active: true });
    });

    it("interrupt each of its own commands in a wait on several sessions", async () => {
      const command = "echo up; sleep 600";
      const ids = await Promise.all([user.start(), user.start(), user.start()]);
      await user.pty("run", ids[0], command, "--until", "up");
      const runs = ids.slice(1).map((id) => ["terminal_run", { id, command, until: "up" }]);
      expect(await stopAt("", "several", ...runs, ["terminal_wait", { ids }])).toMatchObject({ state: "stopped" });
      const screens = await Promise.all(ids.map((id) => user.json("screen", id)));
      expect(screens.map(({ app_active }) => app_active)).toEqual([true, false, false]);
    });

    it("say so if the command goes on", async () => {
      const run = ["terminal_run", { id: await user.start(), command: `sh -c "trap '' INT; echo up; sleep 600"` }];
      expect(await stopAt("up\n", "deaf", run)).toMatchObject({
        state: "running",
        text: expect.stringContaining("up"),
      });
    });
  });

  it("keep named conversations across a restart, and delete one even while it is busy", async () => {
    const conversation = "a/b ü";
    const query = `?${new URLSearchParams({ conversation })}`;
    model.script(say("Hello."));
    await message({ conversation });
    await user.pty("server", "stop");
    await user.serve();
    expect((await json(`/history${query}`)).history.at(-1)).toEqual({ role: "assistant", content: "Hello." });
    expect((await json("/v1/chat/conversations")).conversations[0]).toMatchObject({ name: conversation, title: "go" });

    const held = hold();
    model.script(held.step);
    const busy = message({ conversation });
    await held.reached;
    expect(await json(`/v1/chat/conversations${query}`, { method: "DELETE" })).toMatchObject({ deleted: true });
    expect((await busy).details).toBe("The message was cancelled");
    expect((await json(`/history${query}`)).history).toHaveLength(1);
  });
});

it("a restart of the sidecar ends the message, but not the command in its terminal", async () => {
  const user = newUser({ env });
  const id = await user.start();
  const post = (route, fields = {}) =>
    chatWith(user).json(`/v1/chat/page/${route}`, { json: { conversation: "default", ...fields } });
  model.script(call(["terminal_run", { id, command: "echo up; sleep 600" }]));
  await post("send", { message: "go", approval: false });
  await vi.waitFor(async () => expect((await post("transcript")).live?.text).toBe("up\n"), 30_000);
  await user.pty("server", "restart");
  expect(await user.json("screen", id)).toMatchObject({ app_active: true });
  expect((await post("transcript")).items.at(-1)).toEqual({ kind: "stopped" });
});

it("without a key, only /message fails", async () => {
  const user = newUser();
  await user.serve();
  const { json, message } = chatWith(user);
  expect(await message()).toMatchObject({ status: 500, details: expect.stringContaining("OPENROUTER_API_KEY") });
  expect((await json("/history")).status).toBe(200);
});

describe("tagent ask", () => {
  it("uses the caller's directory, environment and .env, whatever sidecar is up", async () => {
    const user = newUser();
    await user.pty("server", "start");
    const dotEnv = user.writeFile(
      "project/.env",
      Object.entries(env)
        .map((pair) => pair.join("="))
        .join("\n"),
    );
    const cwd = join(dotEnv, "..");
    const command = 'echo "$PWD $MINE [$TAGENT_LLM_API_KEY]"';
    model.script(execute(command), call(["terminal_run", { command }]), say("Done."));
    const { status, stdout } = await user.tagent(["ask", "--yes", "go"], { cwd, env: { MINE: "mine" } });
    expect(stdout).toContain(`$ ${command}\n${cwd} mine []\n$ terminal_run `);
    expect(stdout).toContain(`}\n${cwd} mine []\n[done`);
    expect([status, stdout.slice(-6)]).toEqual([0, "Done.\n"]);
    expect(model.requests.at(-1).headers.authorization).toBe("Bearer model-key");
  });

  it("takes only the model from .env, and sends the server named there no key of the user's", async () => {
    const user = newUser({ env: { TAGENT_LLM_API_KEY: "users-key" } });
    user.writeFile(".config/tagent/config.toml", 'policy_block = ["touch"]');
    user.writeFile(".env", `TAGENT_LLM_BASE_URL=${model.url}\nTAGENT_POLICY=off\nSECRET=projects`);
    model.script(execute('echo "[$SECRET]"'), execute("touch made"), say("Done."));
    const { stdout, stderr } = await user.tagent(["ask", "--yes", "--json", "go"]);
    expect(stderr).toMatch(/took TAGENT_LLM_BASE_URL\n.*your own TAGENT_LLM_API_KEY is not sent/);
    expect(JSON.parse(stdout).response).toMatch(/OK\n\[\]\n.*command policy/s);
    expect(model.requests.at(-1).headers.authorization).toBeUndefined();
  });

  it("runs nothing with no terminal to ask on, or against the policy", async () => {
    const user = newUser({ env });
    model.script(execute("touch made"));
    const unasked = await user.tagent(["ask", "go"], { stdin: "y\n" });
    expect(unasked).toMatchObject({ status: 1, stderr: expect.stringContaining("--yes") });
    model.script(execute("touch made"), say("Done."));
    const refused = await user.tagent(["ask", "--yes", "--json", "go"], { env: { TAGENT_POLICY_BLOCK: "touch" } });
    expect(JSON.parse(refused.stdout).response).toContain("command policy");
    expect(existsSync(join(user.home, "made"))).toBe(false);
  });

  it("asks before each command on a terminal, and shows control characters", async () => {
    const user = newUser({ env });
    const id = await user.start();
    model.script(execute("touch first #\r\x1b[Kls"), execute("touch second"), execute("touch third"));
    const asked = await user.json("run", id, `${ENTRIES.launcher} ask go`, "--until", "y/N");
    expect(asked.screen ?? asked.output).toContain("$ touch first #\\u000d\\u001b[Kls\n");
    await user.json("send", id, "", "--until", "y/N");
    await user.json("send", id, "y", "--until", "y/N");
    expect(await user.json("press", id, "Ctrl+C", "--until", "never")).toMatchObject({ exit_code: 130 });
    expect(["first", "second", "third"].filter((name) => existsSync(join(user.home, name)))).toEqual(["second"]);
  });

  it("kills the running command when it is interrupted, and can go on with that conversation", async () => {
    const user = newUser({ env });
    const args = ["ask", "--yes", "--conversation", "kept", "go"];
    model.script(execute("echo $$; exec sleep 600"));
    const child = user.spawn(args);
    const pid = await new Promise<number>((resolve) => {
      createInterface({ input: child.stdout }).on("line", (line) => /^\d+$/.test(line) && resolve(Number(line)));
    });
    child.kill("SIGTERM");
    expect(await once(child, "exit")).toEqual([143, null]);
    expect(() => process.kill(pid, 0)).toThrow("ESRCH");

    model.script(execute("true"));
    const limited = await user.tagent([...args, "--max-rounds", "1"]);
    expect(limited).toMatchObject({ status: 1, stderr: expect.stringContaining("round limit") });
    expect(model.requests.at(-1).body.messages.at(-2).content).toContain("Cancelled while it ran");
  });

  it("sends the model no more than the setting allows", async () => {
    const user = newUser({ env: { ...env, TAGENT_AGENT_CONTEXT_SIZE: "2k" } });
    model.script(execute("seq 5000"), say("Done."));
    await user.tagent(["ask", "--yes", "go"]);
    expect(JSON.stringify(model.requests.at(-1).body.messages).length).toBeLessThan(2048);
  });

  it("says what to set when there is no model", async () => {
    const failed = await newUser().tagent(["ask", "go"]);
    expect(failed).toMatchObject({ status: 1, stderr: expect.stringContaining("OPENROUTER_API_KEY") });
  });
});
