import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { Places } from "../../../src/places/places.ts";
import { readProcess } from "../../../src/runtime/processes/table.ts";
import { SILENT, unlessSilent } from "../../../src/runtime/silence.ts";
import { loadSettings } from "../../../src/settings/settings.ts";
import { docker, dockerHost, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { lower } from "../../support/limits.ts";
import { containersOf, end, execute, listen, newSession } from "../../support/server.ts";
import { newUser } from "../../support/tagent.ts";
import { relayFor } from "./relay.ts";

describe.runIf(available("docker") && dockerHost.startsWith("unix://"))("what Docker does not tell", () => {
  test("is not made up: there is no exit code if the engine fails, or a terminal's link breaks", async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    const relay = await relayFor(user);
    await user.serve();
    const id = await newSession(user);
    const unknown = { exitCode: null, stderr: expect.stringContaining("exit code is not known") };
    relay.refuses = /^GET \S*\/exec\/\w+\/json/;
    expect(await execute(user, id, "echo done")).toMatchObject({ ...unknown, stdout: "done\n" });

    relay.refuses = undefined;
    const heard = await listen(user, id, "stdout");
    const running = execute(user, id, "echo started; sleep 600", { tty: true });
    await heard.until("started");
    const box = await user.start("--docker");
    expect(relay.terminals.size).toBeGreaterThanOrEqual(2);
    for (const socket of relay.terminals) socket.destroy();
    expect(await running).toMatchObject(unknown);
    expect(await user.json("wait", box, "--exit")).toMatchObject({ state: "exited", exit_code: null });
  });

  test("is waited for: a paused container still has its processes, and a stopped one has none", async () => {
    const { env, home } = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    const places = new Places({ settings: await loadSettings(env, home), cwd: home, env });
    onTestFinished(() => places.end("stop"));
    const { system, record } = (await places.create("docker", { key: "paused" })).runtime;
    // A frozen shell is given up after a long wait. Closing it spares the test that wait.
    await system.close();
    docker("pause", record.container);
    lower({ linkSilenceMs: 200 });
    const question = readProcess(system, 1);
    expect(await unlessSilent(system, question, () => true)).toBe(SILENT);
    docker("unpause", record.container);
    expect(await question).toMatchObject({ pid: 1 });
    docker("stop", "-t", "0", record.container);
    expect(await readProcess(system, 1)).toBeUndefined();
  });
});

test.runIf(available("docker") && dockerHost.startsWith("unix://"))(
  "a server that is stopped while it restarts a container removes the container afterwards",
  async () => {
    const user = newUser({ env: { TAGENT_IMAGE: IMAGES.busybox } });
    const relay = await relayFor(user);
    const server = await user.serve();
    await user.start("--docker");
    await end(server, "SIGKILL");
    relay.holds = /^POST \S+\/restart/;
    await user.serve();
    await eventually(() => expect(relay.held).toHaveLength(1));
    const stopped = user.pty("server", "stop");
    await eventually(() => expect(readFileSync(join(user.state, "logs.jsonl"), "utf8")).toMatch(/server ending/));
    // Meanwhile the relay has time to pass on a removal, if one came.
    await user.pty("server", "status");
    expect(docker("inspect", "-f", "{{.State.Status}}", ...containersOf(user))).toBe("running\n");
    relay.held[0]();
    expect(await stopped).toMatchObject({ status: 0 });
    expect(containersOf(user)).toEqual([]);
  },
);
