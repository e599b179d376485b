import { afterAll, expect, it } from "vitest";
import { docker, IMAGES } from "../../services/docker.ts";
import { call, hold, say, startModel } from "../../services/model.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { containersOf } from "../../support/server.ts";
import { newUser } from "../../support/tagent.ts";
import { chatWith, execute } from "./fixture.ts";

const model = await startModel();
afterAll(() => model.stop());
const env = { TAGENT_LLM_BASE_URL: model.url, TAGENT_LLM_API_KEY: "model-key", TAGENT_LLM_MODEL: "small" };

it.runIf(available("docker"))(
  "a conversation's commands and terminals share one container, which no other sees",
  async () => {
    const user = newUser({ env });
    await user.serve(["--runtime", "docker", "--image", IMAGES.busybox]);
    const { json, message } = chatWith(user);
    model.script(execute("echo inside > /note"), call(["terminal_run", { command: "cat /note" }]), say("Done."));
    expect((await message()).response).toContain("[Tool: terminal_run] OK\ninside\n");
    const [{ id, container }] = (await json("/v1/pty/list", { json: {} })).sessions;

    model.script(call(["terminal_list", {}]), call(["terminal_output", { id }]), say("Done."));
    expect((await message({ conversation: "other" })).response).toMatch(/no sessions.*session_not_found/s);
    await json("/v1/chat/conversations?conversation=default", { method: "DELETE" });
    expect(docker("ps", "-aq", "--filter", `id=${container}`).trim()).toBe("");
  },
);

it.runIf(available("docker"))(
  "a message that follows a deletion at once gets a new container, and keeps it",
  async () => {
    const user = newUser({ env });
    await user.serve(["--runtime", "docker", "--image", IMAGES.busybox]);
    const { json, message } = chatWith(user);
    const held = hold();
    // A terminal that ignores the hang-up makes the deletion slow.
    model.script(call(["terminal_run", { command: "trap '' HUP TERM; touch /old" }]), held.step);
    const cancelled = message();
    await held.reached;
    const deleted = json("/v1/chat/conversations?conversation=default", { method: "DELETE" });
    await cancelled;
    model.script(execute("touch /new"), say("Done."), execute("ls /new /old 2>/dev/null; true"), say("Done."));
    await Promise.all([message(), deleted]);
    expect((await message()).response).toBe("[Tool: executeCommand] OK\n/new\n\n\nDone.");
  },
);

it.runIf(available("docker"))("an idle conversation loses its terminal, and then its container", async () => {
  const user = newUser({ env: { ...env, TAGENT_CONTAINER_IDLE_TIMEOUT: "500ms" } });
  await user.serve(["--runtime", "docker", "--image", IMAGES.busybox]);
  model.script(call(["terminal_start", {}]), say("Done."));
  expect((await chatWith(user).message()).response).toContain("[Tool: terminal_start] OK");
  await eventually(() => expect(containersOf(user)).toEqual([]));
});

it.runIf(available("docker"))("tagent ask works in a container without asking, and removes it", async () => {
  model.script(execute("hostname"), say("Done."));
  const { stdout } = await newUser({ env }).tagent(["ask", "--image", IMAGES.busybox, "go"]);
  const [, container] = /^\$ hostname\n([0-9a-f]{12})\nDone\.\n$/.exec(stdout) ?? [];
  expect(container, stdout).toBeDefined();
  expect(docker("ps", "-aq", "--filter", `id=${container}`).trim()).toBe("");
});
