import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { cluster, kubectl, submit } from "../../services/kubernetes.ts";
import { eventually } from "../../support/eventually.ts";
import { newUser, sharedUser } from "../../support/tagent.ts";
import { evict, IN_PODS, infoOf, newNamespace, podsOf } from "./fixture.ts";

describe("a pod", () => {
  const user = sharedUser({ env: { ...IN_PODS, TAGENT_KUBERNETES_POD_TEMPLATE: "pod.yaml" } });
  const template = (spec = {}) => user.writeFile("pod.yaml", JSON.stringify({ kind: "Pod", spec }));
  const start = (...flags) => template() && user.start(...flags);
  const output = async (id, command) => (await user.json("run", id, command)).output;
  const refusal = (...flags) => user.tagent(["pty", "start", ...flags]);

  test("has no token, gains no privileges, has its limits, and goes with its last session", async () => {
    const id = await start("--memory=200m", "--cpus=0.5", "--env", "PRICE=$(HOME) $$", "--git-name=Ada");
    const command = "ls /var/run/secrets 2>&-; grep NoNew /proc/self/status; printenv PRICE; git config user.name";
    expect(await output(id, command)).toBe("NoNewPrivs:\t1\n$(HOME) $$\nAda\n");
    const [{ metadata, spec }] = await podsOf(user);
    expect(JSON.stringify({ metadata, spec })).not.toContain("PRICE");
    expect(metadata.annotations).toMatchObject({ "karpenter.sh/do-not-disrupt": "true" });
    expect([spec.enableServiceLinks, spec.containers[0].resources]).toEqual([
      false,
      { limits: { cpu: "500m", memory: "200Mi" }, requests: { cpu: "10m", memory: "64Mi" } },
    ]);

    const joined = await user.start("--join", id);
    expect(await output(joined, "printenv PRICE")).toBe("$(HOME) $$\n");
    const bytes = randomBytes(3_000_000);
    await user.pty("cp", user.writeFile("sent", bytes), `${id}:/tmp/file`);
    await user.pty("stop", id);
    await user.pty("cp", `${joined}:/tmp/file`, "back");
    expect(readFileSync(join(user.home, "back")).equals(bytes)).toBe(true);
    await user.pty("stop", joined);
    expect(await podsOf(user)).toEqual([]);
  });

  test("starts from the template, and tells a question from the kernel on each of two nodes", async () => {
    const nodes = (await kubectl("get", "nodes", "-ojsonpath={.items[*].metadata.name}")).split(" ").slice(-2);
    expect(nodes).toHaveLength(2);
    for (const nodeName of nodes) {
      const env = [{ name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }];
      template({ nodeName, containers: [{ name: "work", env }] });
      const reply = await user.json("run", await user.start("--shell=bash"), 'read -p "$NODE? "');
      expect(reply).toMatchObject({ state: "input", prompt: `${nodeName}?`, evidence: "kernel" });
    }
  });

  test("runs with a runtime class", async () => {
    const name = `test-${randomBytes(4).toString("hex")}`;
    await submit({ apiVersion: "node.k8s.io/v1", kind: "RuntimeClass", metadata: { name }, handler: "runc" }, "create");
    onTestFinished(async () => void (await kubectl("delete", "runtimeclass", name)));
    await start("--oci-runtime", name);
    expect(await podsOf(user)).toMatchObject([{ spec: { runtimeClassName: name } }]);
  });

  const volume = (source) => ({
    volumes: [{ name: "data", ...source }],
    containers: [{ name: "work", volumeMounts: [{ name: "data", mountPath: "/data" }] }],
  });
  test.each([
    [["--image=automated-terminal"], {}, /does not have the image.*push that/s],
    [["--image=localhost:1/none"], {}, /cannot pull the image.*imagePullSecrets/s],
    [["--image=No Name"], {}, /is no image name/],
    [["--user=no-such-user"], {}, /has no no-such-user/],
    [["--oci-runtime=none"], {}, /RuntimeClass.*kubectl get runtimeclass/s],
    [["--network=none"], {}, /cannot be set for a pod.*NetworkPolicy/s],
    [[], { tolerashuns: [] }, /unknown field "spec.tolerashuns"/],
    [[], { hostPID: true }, /hostPID: must be off/],
    [[], { securityContext: { runAsNonRoot: true } }, /will run as root.*--user/s],
    [[], volume({ secret: { secretName: "none" } }), /secret "none" not found.*volumes/s],
  ])("with %j and the template %j says why it cannot start, and is gone", async (flags, spec, message) => {
    template(spec);
    expect(await refusal(...flags)).toMatchObject({ status: 1, stderr: expect.stringMatching(message) });
    expect(await podsOf(user)).toEqual([]);
  });

  test.each(["its caller", "the server"])("that finds no node says so, and goes when %s does", async (who) => {
    template({ nodeSelector: { nowhere: "yes" } });
    const child = user.spawn(["pty", "start"]);
    let progress = "";
    child.stderr.on("data", (text) => (progress += text));
    await eventually(() => expect(progress).toMatch(/Waiting for the pod .*nodes are available/));
    if (who === "its caller") child.kill("SIGINT");
    else await user.pty("server", "stop");
    await eventually(async () => expect(await podsOf(user)).toEqual([]));
  });

  test("that is deleted or evicted is reported as that", async () => {
    const ends = {
      "was deleted": (name) => kubectl("delete", "pod", name, "--wait=false"),
      "was evicted": evict,
    };
    for (const [message, end] of Object.entries(ends)) {
      const id = await start();
      await user.json("run", id, "echo before; sleep 600", "--until=before");
      await end((await infoOf(user, id)).container);
      expect(await user.json("wait", id)).toMatchObject({
        code: "session_lost",
        error: expect.stringContaining(message),
      });
      expect(await infoOf(user, id)).toMatchObject({ recovery: "lost", exit_code: null });
      expect((await user.pty("output", id)).stdout).toContain("before");
    }
  });

  test("that has become another owner's is not removed", async () => {
    const id = await start();
    const { container } = await infoOf(user, id);
    await kubectl("label", "pod", container, "--overwrite", "tagent.owner=another");
    expect((await user.pty("stop", id)).status).toBe(0);
    expect(await kubectl("delete", "pod", container, "--wait=false")).toContain("deleted");
  });

  test("that runs out of memory is reported as that, and a plain SIGKILL is not", async () => {
    const id = await start("--memory=48m", "--shell=bash");
    expect((await user.pty("run", id, "sh -c 'kill -9 $$'")).stderr).toBe("[done: exit code 137]\n");
    // Under cgroup v2 the whole pod ends, and under v1 only the process.
    expect((await user.pty("run", id, "tail /dev/zero")).stderr).toContain("ran out of memory");
  });
});

test("a namespace's Pod Security, quota and Role each refuse with their remedy", async () => {
  const namespace = await newNamespace();
  const inside = (...args) => kubectl("--namespace", namespace, ...args);
  await kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted");
  await inside("create", "quota", "one", "--hard=pods=1");
  await inside("wait", "quota/one", "--for=jsonpath={.status.used.pods}=0");
  const user = newUser({ env: { ...IN_PODS, TAGENT_KUBERNETES_NAMESPACE: namespace } });
  expect((await user.pty("start")).stderr).toMatch(/violates PodSecurity.*--user 1000/s);
  const id = await user.start("--user=4321", "--image", IMAGES.busybox);
  expect((await user.json("run", id, "id -u; touch ~/mine")).exit_code).toBe(0);
  expect((await user.pty("start", "--user=4321")).stderr).toMatch(/exceeded quota.*raise the quota/s);

  const config = JSON.parse(await kubectl("config", "view", "--raw", "-ojson"));
  config.users[0].user = { exec: { apiVersion: "client.authentication.k8s.io/v1", command: "./log-in" } };
  const status = { token: await inside("create", "token", "default") };
  user.writeFile("log-in", `#!/bin/sh\necho '${JSON.stringify({ status })}'`, 0o755);
  const env = { KUBECONFIG: user.writeFile("plain-account", JSON.stringify(config)) };
  for (const verb of [["pty", "start"], ["doctor"]]) {
    const { stdout, stderr } = await user.tagent(verb, { env });
    expect(stdout + stderr).toMatch(/cannot create resource "pods".*grant a Role/s);
  }
});

test("the namespace of the caller who started the sidecar is not a later caller's", async () => {
  const [user, first] = [newUser({ env: IN_PODS }), await newNamespace()];
  await user.tagent(["pty", "start"], { env: { TAGENT_KUBERNETES_NAMESPACE: first } });
  await user.json("start");
  expect([await podsOf(user, "--namespace", first), await podsOf(user)]).toMatchObject([[{}], [{}]]);
});

test("a caller of a server that an operator started chooses neither cluster nor namespace", async () => {
  const user = newUser({ env: IN_PODS });
  await user.serve();
  const start = async (json) => (await user.fetch("/v1/pty/start", { json })).json();
  expect(await start({ kubernetes_namespace: "default" })).toMatchObject({ code: "invalid_argument" });
  expect(await start({ caller_env: { TAGENT_KUBERNETES_NAMESPACE: "default" } })).toMatchObject({ ok: false });
  const elsewhere = readFileSync(cluster.kubeconfig, "utf8").replace(/namespace: .*/, "namespace: default");
  await start({ caller_env: { KUBECONFIG: user.writeFile("elsewhere", elsewhere) } });
  expect(await podsOf(user)).toHaveLength(1);
});
