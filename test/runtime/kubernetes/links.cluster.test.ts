import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { cluster, kubectl } from "../../services/kubernetes.ts";
import { startLink } from "../../services/link.ts";
import { eventually } from "../../support/eventually.ts";
import { end, execute, newSession, processesLike } from "../../support/server.ts";
import { newUser, ROOT } from "../../support/tagent.ts";
import { IN_PODS, infoOf, podsOf } from "./fixture.ts";

/** A user who reaches the API server through a link that can be cut. */
async function userBehindLink() {
  const config = JSON.parse(await kubectl("config", "view", "--raw", "-ojson"));
  const link = await startLink(Number(new URL(config.clusters[0].cluster.server).port));
  onTestFinished(() => link.close());
  config.clusters[0].cluster.server = `https://127.0.0.1:${link.port}`;
  const user = newUser({ env: IN_PODS });
  user.env.KUBECONFIG = user.writeFile("kubeconfig", JSON.stringify(config));
  return { user, link };
}

async function expectFreshShell(user, id) {
  const reply = await user.json("run", id, `cat note; echo $COLOUR; ${processesLike("sleep 600")}`);
  expect(reply).toMatchObject({ fresh_shell: true, exit_code: 0, output: "kept\nred\n" });
}

test("after a dropped stream the session goes on in its pod, and an answer never reaches the fresh shell", async () => {
  const { user, link } = await userBehindLink();
  const id = await user.start("--shell=bash", "--env=COLOUR=red");
  const cut = async (command) => {
    expect(await user.json("run", id, command)).toMatchObject({ state: "input" });
    link.drop();
    await eventually(async () => expect(await infoOf(user, id)).toMatchObject({ recovery: "pending", exited: false }));
  };
  await cut("echo kept > note; sleep 600 & read -p 'Sure? '");
  await expectFreshShell(user, id);
  await cut("read -p 'Sure? '");
  const answer = await user.json("send", id, "echo typed");
  expect(answer).toMatchObject({ state: "done", exit_code: null, unsent: 1, fresh_shell: true });

  await user.json("run", id, "--enter", "bash --norc");
  link.drop();
  await eventually(async () => expect(await infoOf(user, id)).toMatchObject({ recovery: "pending" }));
  expect(await user.json("run", id, "echo inner")).toMatchObject({ code: "shell_ended" });
  await expectFreshShell(user, id);
});

test("a job whose stream drops says so, and does not run on unseen", async () => {
  const { user, link } = await userBehindLink();
  await user.serve();
  const id = await newSession(user);
  const running = execute(user, id, "sleep 600");
  await eventually(async () => expect((await execute(user, id, processesLike("sleep 600"))).stdout).not.toBe(""));
  link.drop();
  expect(await running).toMatchObject({ exitCode: null, stderr: expect.stringContaining("link to the pod was lost") });
  expect(await execute(user, id, processesLike("sleep 600"))).toMatchObject({ exitCode: 0, stdout: "" });
});

test.runIf(cluster.directory)("a session outlives a restart of the API server", async () => {
  const user = newUser({ env: IN_PODS });
  const id = await user.start("--shell=bash", "--env=COLOUR=red");
  await user.json("run", id, "echo kept > note; sleep 600 &");
  const env = { ...process.env, CLUSTER_DIR: cluster.directory };
  await promisify(execFile)("bash", [join(ROOT, "test/services/cluster.sh"), "restart-api"], { env });
  await eventually(async () => expect(await infoOf(user, id)).toMatchObject({ recovery: "pending" }));
  await expectFreshShell(user, id);
});

test("a session outlives its server, and another state directory's sweep", async () => {
  const [user, other] = [newUser({ env: IN_PODS }), newUser({ env: IN_PODS })];
  const server = await user.serve();
  const id = await user.start("--shell=bash", "--env=COLOUR=red");
  await other.start();
  await user.json("run", id, "echo kept > note; sleep 600 &");
  await end(server, "SIGKILL");
  await other.pty("server", "stop");
  await expectFreshShell(user, id);
  expect([(await podsOf(user)).length, (await podsOf(other)).length]).toEqual([1, 0]);
});
