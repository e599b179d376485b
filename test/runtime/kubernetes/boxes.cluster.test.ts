import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { cluster, kubectl, submit } from "../../services/kubernetes.ts";
import { eventually } from "../../support/eventually.ts";
import { execute, newSession } from "../../support/server.ts";
import { newUser, sharedUser, type User } from "../../support/tagent.ts";
import { boxesOf, claimsOf, evict, IN_PODS, infoOf, newNamespace, ON_VOLUMES, podsOf } from "./fixture.ts";

const box = (user: User, ...args: string[]) => user.tagent(["box", ...args]);
const boxNamed = async (user: User, name: string) => (await boxesOf(user)).find((it) => it.name === name);

/** Changes a copy in a box that is then stopped, and takes the change back. Gives what `box stop` printed. */
async function roundTrip(user: User, name: string) {
  const file = user.writeFile(`${name}/file`, "one\r\n");
  const flags = ["--copy", name, "--image", IMAGES.busybox, "--user=4321"];
  expect(await box(user, "create", name, ...flags)).toMatchObject({ status: 0, stdout: `${name}\n` });
  const { id } = await user.json("start", "--box", name);
  expect(await user.json("run", id, "echo two >> file; touch new; pwd")).toMatchObject({ output: "/app\n" });
  const { stderr } = await box(user, "stop", name);
  expect((await box(user, "diff", name)).stdout).toContain(" one\r\n+two\n");
  expect(await box(user, "apply", name)).toMatchObject({ status: 0 });
  expect([readFileSync(file, "utf8"), existsSync(join(user.home, name, "new"))]).toEqual(["one\r\ntwo\n", true]);
  return stderr;
}

// These tests mostly wait for pods, so they run at the same time.
describe.runIf(cluster.storageClass).concurrent("a box on a volume", { timeout: 180_000 }, () => {
  const user = sharedUser({ env: ON_VOLUMES });

  test("is stopped, starts again and says what it has kept, and goes with its claim", async () => {
    await box(user, "create", "work", "--env=COLOUR=red");
    const first = await user.json("start", "--box=work");
    await user.json("run", first.id, "echo kept > note");
    for (const verb of [
      ["checkpoint", "work"],
      ["fork", "work", "other"],
    ]) {
      expect((await box(user, ...verb)).stderr).toContain("cannot be checkpointed, restored or forked");
    }
    expect(await box(user, "stop", "work")).toMatchObject({ status: 0, stderr: "" });
    const { state, container } = await boxNamed(user, "work");
    expect([state, await kubectl("get", "pod", container, "--ignore-not-found")]).toEqual(["stopped", ""]);
    const { id, notice } = await user.json("start", "--box=work");
    expect(notice).toContain("only the files in /app and /root are kept, and its processes are gone");
    expect(await user.json("run", id, "cat note; echo $COLOUR")).toMatchObject({ output: "kept\nred\n" });
    await box(user, "remove", "work");
    expect(await claimsOf(user)).not.toContain(container);
  });

  test("gives its sessions fresh shells in a new pod after an eviction, until its claim is gone too", async () => {
    const { id } = await user.json("start");
    const joined = await user.json("start", "--join", id, "--env=MINE=own");
    await user.json("run", id, "echo kept > note; echo before; sleep 600", "--until=before");
    const { container } = await infoOf(user, id);
    await evict(container);
    expect(await user.json("wait", id)).toMatchObject({
      code: "session_lost",
      error: expect.stringContaining("was evicted"),
    });
    expect(await user.pty("run", id, "cat note")).toMatchObject({
      stdout: "kept\n",
      stderr: expect.stringContaining("a fresh shell in a new pod: only the files in /app and /root are kept"),
    });
    const reply = await user.json("run", joined.id, "cat note; echo $MINE");
    expect(reply).toMatchObject({ fresh_shell: true, kept_only: ["/app", "/root"], output: "kept\nown\n" });

    await kubectl("delete", "pvc,pod", container, "--wait=false");
    await eventually(async () => expect(await infoOf(user, id)).toMatchObject({ recovery: "pending" }));
    expect(await user.json("run", id, "true")).toMatchObject({
      code: "session_lost",
      error: expect.stringContaining("its volume claim was deleted"),
    });
  });

  test("holds a copy, whose changes come back after a stop", async () => {
    expect(await roundTrip(user, "copy")).toBe("");
  });
});

test("with no storage class a stopped box keeps its pod, and an idle one goes only if it is empty", async () => {
  const user = newUser({ env: { ...IN_PODS, TAGENT_IMAGE: IMAGES.busybox, TAGENT_CONTAINER_IDLE_TIMEOUT: "1s" } });
  await user.serve();
  const [written, empty] = [await newSession(user), await newSession(user)];
  const [warning] = await Promise.all([
    roundTrip(user, "copy"),
    execute(user, written, "echo kept > /note"),
    execute(user, empty, "true"),
  ]);
  expect(warning).toContain("it keeps running");
  await eventually(async () => {
    expect((await boxesOf(user)).map(({ used_by }) => used_by).sort()).toEqual([`execute:${written}`, undefined]);
    expect(await podsOf(user)).toHaveLength(2);
  });
  expect(await execute(user, written, "cat /note")).toMatchObject({ stdout: "kept\n" });
});

test.runIf(cluster.storageClass)("the cluster's default class is used only if the Role allows claims", async () => {
  const annotations = { "storageclass.kubernetes.io/is-default-class": "true" };
  const metadata = { name: cluster.storageClass, annotations };
  await submit(
    { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata, provisioner: "kubernetes.io/no-provisioner" },
    "create",
  );
  onTestFinished(async () => void (await kubectl("delete", "storageclass", metadata.name)));
  const namespace = await newNamespace();
  const inside = (...args: string[]) => kubectl("--namespace", namespace, ...args);
  await inside("create", "role", "old", "--verb=create,get,list,delete", "--resource=pods,pods/exec");
  await inside("create", "rolebinding", "old", "--role=old", `--serviceaccount=${namespace}:default`);
  const user = newUser({ env: { ...IN_PODS, TAGENT_IMAGE: IMAGES.busybox, TAGENT_KUBERNETES_NAMESPACE: namespace } });
  const doctor = async (env = {}) => (await user.tagent(["doctor"], { env })).stdout;
  expect(await doctor()).toContain(`with volumes of the class ${metadata.name}`);

  const config = JSON.parse(await kubectl("config", "view", "--raw", "-ojson"));
  config.users[0].user = { token: await inside("create", "token", "default") };
  user.env.KUBECONFIG = user.writeFile("old-role", JSON.stringify(config));
  const [plain, asked] = await Promise.all([doctor(), doctor(ON_VOLUMES)]);
  expect(plain).toContain("with no volumes");
  expect(asked).toMatch(/cannot create resource "persistentvolumeclaims".*add create, get/s);
  await box(user, "create", "work");
  expect((await box(user, "stop", "work")).stderr).toContain("it keeps running");
  expect(await boxesOf(user)).toMatchObject([{ state: "running" }]);
  await box(user, "remove", "work");
  expect(await podsOf(user, "--namespace", namespace)).toEqual([]);
});
