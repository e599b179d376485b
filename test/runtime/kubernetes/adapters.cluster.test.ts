// The other APIs run their `.both` files in pods.
import { dirname } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { call, say, startModel } from "../../services/model.ts";
import { chatWith, execute } from "../../sidecar/chat/fixture.ts";
import { Client } from "../../sidecar/compat/open-terminal/client.ts";
import { connect, TRANSPORTS } from "../../sidecar/mcp/fixture.ts";
import { eventually } from "../../support/eventually.ts";
import { newUser } from "../../support/tagent.ts";
import { IN_PODS, podsOf } from "./fixture.ts";

const model = await startModel();
afterAll(() => model.stop());
const env = { TAGENT_LLM_BASE_URL: model.url, TAGENT_LLM_API_KEY: "model-key", TAGENT_LLM_MODEL: "small" };

test("a conversation's commands and terminals share one pod, which goes with it", async () => {
  const user = newUser({ env: { ...env, ...IN_PODS } });
  await user.serve();
  const { json, message } = chatWith(user);
  model.script(execute("echo inside > /note"), call(["terminal_run", { command: "cat /note" }]), say("Done."));
  expect((await message()).response).toContain("[Tool: terminal_run] OK\ninside\n");
  await json("/v1/chat/conversations?conversation=default", { method: "DELETE" });
  expect(await podsOf(user)).toEqual([]);
});

test("tagent ask works in a pod", async () => {
  model.script(execute("hostname"), say("Done."));
  const { stdout } = await newUser({ env }).tagent(["ask", "--kubernetes", "--image", IMAGES.busybox, "go"]);
  expect(stdout).toMatch(/^\$ hostname\ntagent-[0-9a-f]{16}\nDone\.\n$/);
});

test("an MCP client works on a copy in a pod, and cannot choose where that is", async () => {
  const user = newUser();
  const flags = ["--kubernetes", "--image", IMAGES.tools, "--copy", dirname(user.writeFile("project/file", "one\n"))];
  const mcp = await connect(TRANSPORTS.stdio(user, { flags }));
  onTestFinished(mcp.close);
  expect((await mcp.call("terminal_run", { command: "hostname" })).output).toMatch(/^tagent-[0-9a-f]{16}\n$/);
  for (const args of [{ runtime: "local" }, { kubernetes_namespace: "default" }, { kubernetes_pod_template: "/x" }]) {
    expect((await mcp.call("terminal_start", args)).code).toBe("invalid_argument");
  }
  await mcp.call("box_edit_file", { path: "file", old_text: "one", new_text: "two" });
  expect((await mcp.call("box_diff")).text).toContain("-one\n+two\n");
});

test("each user of Open Terminal has a pod, whose ports only that user reaches", async () => {
  const user = newUser({ env: IN_PODS });
  const server = await user.serve();
  const [one, other] = ["ada", "bob"].map((id) => new Client(server, { "x-user-id": id }));
  await one.start("echo mine > own; echo started; busybox httpd -f -p 127.0.0.1:8080", "started");
  await eventually(async () => expect(await (await one.fetch("GET /proxy/8080/own")).text()).toBe("mine\n"));
  expect([await other.run("ls"), await other.ok("GET /ports")]).toEqual(["", { ports: [] }]);
  expect(await podsOf(user)).toHaveLength(2);
});

test("a signal reaches the foreground job, and the server has no process for the session", async () => {
  const user = newUser({ env: IN_PODS });
  const id = await user.start("--shell=bash");
  await user.json("run", id, "sh -c 'echo started; exec sleep 600'", "--until=started");
  await user.pty("signal", id, "TERM");
  expect(await user.json("wait", id)).toMatchObject({ state: "done", exit_code: 143 });
  const children = await user.tagent(["-a", "-P", String(user.server.pid)], { entry: ["pgrep"] });
  expect(children.stdout.trim().split("\n")).toEqual([expect.stringContaining("tagent-standby")]);
});
