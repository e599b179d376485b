import { execFile, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { newNamespace } from "../runtime/kubernetes/fixture.ts";
import { loadImages } from "../services/cluster-images.ts";
import { runClient } from "../services/engine.ts";
import { buildFlags, IMAGES } from "../services/images.ts";
import { cluster, helm, kubectl } from "../services/kubernetes.ts";
import { nodeImage } from "../services/node-image.ts";
import { eventually } from "../support/eventually.ts";
import { newUser, ROOT } from "../support/tagent.ts";

const CHART = join(ROOT, "chart");
const SERVER = "tagent-test-server:chart";
const REDIS = "tagent-test-redis";
const REQUIRED = `--set=image=${SERVER},sessions.image=${IMAGES.tools},redis.image=${REDIS}`;
const COLD_BUILD_MS = 900_000;
const INSTALLATION_MS = 400_000;

test.each([
  ["image=", /Set image to the server's image/],
  ["sessions.image=", /Set sessions.image/],
  ["replicas=2", /Set redis.enabled=true/],
  ["redis.enabled=true,existingClaim=state", /cannot share a volume/],
  ["sessions.namespace=here", /one of its own/],
])("the chart refuses %s", async (values, message) => {
  await expect(helm("template", CHART, "--namespace=here", REQUIRED, "--set", values)).rejects.toThrow(message);
});

/** A release in a namespace that admits only what Pod Security calls `restricted`. */
async function install(...flags: string[]) {
  const namespace = await newNamespace();
  await kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted");
  // The name holds "tagent", so it is also that of the release's objects.
  const release = [namespace, "--namespace", namespace];
  const inside = (...args: string[]) => kubectl("--namespace", namespace, ...args);
  const podsOf = async (component: string) =>
    JSON.parse(await inside("get", "pods", "-ojson", `--selector=app.kubernetes.io/component=${component}`)).items;
  const upgrade = async (...more: string[]) => {
    await helm("upgrade", "--install", ...release, CHART, REQUIRED, ...flags, ...more);
    await inside("rollout", "status", "deployment", "--timeout=180s");
  };
  onTestFinished(async () => void (await helm("uninstall", "--ignore-not-found", ...release)));
  await upgrade();
  const key = atob(await inside("get", "secret", namespace, "-ojsonpath={.data.api-key}"));

  /** This cluster routes no Service, so each server is reached through its own pod. */
  const callerOf = async ({ metadata: { name } }) => {
    const args = ["--kubeconfig", cluster.kubeconfig, "--namespace", namespace, "port-forward", name, ":3000"];
    const forward = spawn("kubectl", [...args, "--address=127.0.0.1"], { stdio: ["ignore", "pipe", "ignore"] });
    onTestFinished(() => void forward.kill());
    const { value: line } = await createInterface({ input: forward.stdout })[Symbol.asyncIterator]().next();
    const env = { TAGENT_URL: `http://${/127\S+/.exec(line)[0]}`, TAGENT_API_KEY: key, KUBECONFIG: undefined };
    return Object.assign(newUser({ env }), { pod: name });
  };
  const callers = async () =>
    Promise.all((await podsOf("server")).filter(({ metadata }) => !metadata.deletionTimestamp).map(callerOf));
  const sessions = `${namespace}-sessions`;
  const sessionPods = async () => JSON.parse(await kubectl("get", "pods", "-ojson", "--namespace", sessions)).items;
  return { namespace, release, sessions, inside, podsOf, upgrade, callers, sessionPods };
}

describe.runIf(cluster.directory)("installed", () => {
  beforeAll(async () => {
    const { directory, engine } = cluster;
    const flags = buildFlags({ BASE_IMAGE: nodeImage(engine) });
    const build = ["--host", engine, "build", "--tag", SERVER, "--target=server", ...flags, ROOT];
    await promisify(execFile)("docker", build, { maxBuffer: 1 << 26 });
    const redis = `FROM ${IMAGES.base}\nRUN apt-get update && apt-get install --yes --no-install-recommends redis-server`;
    runClient(engine, ["build", "--tag", REDIS, ...buildFlags({}), "-"], redis);
    await loadImages({ directory, engine }, [SERVER, REDIS]);
  }, COLD_BUILD_MS);

  test("as it comes, it keeps to its Role and quota, and restarts keep the pods with their files", {
    timeout: INSTALLATION_MS,
  }, async () => {
    const template = "sessions.podSecurity=restricted,sessions.podTemplate.spec.securityContext.runAsUser=1000";
    const { namespace, sessions, inside, upgrade, callers, sessionPods } = await install(
      `--set=sessions.quota.pods=1,sessions.storageClass=${cluster.storageClass},${template}`,
    );
    const [caller] = await callers();
    const { id } = await caller.json("start", "--image", IMAGES.busybox, "--cwd=/tmp");
    expect(await caller.json("run", id, "id -u; ls /var/run/secrets 2>&-")).toMatchObject({ output: "1000\n" });
    expect((await caller.pty("start")).stderr).toMatch(/exceeded quota.*raise the quota/s);
    expect((await caller.tagent(["pty", "list"], { env: { TAGENT_API_KEY: "wrong" } })).stderr).toContain(
      "Invalid API key",
    );

    const may = (where: string, ...what: string[]) =>
      kubectl(
        "auth",
        "can-i",
        `--as=system:serviceaccount:${namespace}:${namespace}`,
        "--namespace",
        where,
        ...what,
      ).catch(({ stdout }) => stdout.trim());
    const asked = [may(sessions, "list", "pods"), may(sessions, "patch", "pods"), may(sessions, "get", "secrets")];
    expect(await Promise.all([...asked, may(namespace, "list", "pods")])).toEqual(["yes", "yes", "no", "no"]);

    await caller.json("run", id, "echo kept > note");
    const [{ metadata: before }] = await sessionPods();
    const replace = async () => {
      await inside("delete", "pod", caller.pod);
      await inside("wait", "pod", "--all", "--for=condition=Ready", "--timeout=180s");
    };
    for (const restart of [replace, () => upgrade("--set=settings.max_sessions=50")]) {
      await restart();
      const [next] = await callers();
      expect(await next.json("run", id, "cat note")).toMatchObject({ fresh_shell: true, output: "kept\n" });
    }
    expect(await sessionPods()).toMatchObject([{ metadata: { uid: before.uid } }]);
    const [last] = await callers();
    const [{ box }] = await last.json("list");
    await last.json("run", id, "cp note ~");
    await last.tagent(["box", "stop", box]);
    expect(await sessionPods()).toEqual([]);
    expect(await last.json("run", (await last.json("start", "--box", box)).id, "cat ~/note")).toMatchObject({
      output: "kept\n",
    });
  });

  test("with two replicas, sessions outlive a killed one and an upgrade", { timeout: INSTALLATION_MS }, async () => {
    const it = await install("--set=replicas=2,redis.enabled=true");
    // Nor has the cluster any DNS.
    const [redis] = await it.podsOf("redis");
    const aliases = [{ ip: redis.status.podIP, hostnames: [`${it.namespace}-redis`] }];
    const withRedis = `--set-json=podSpec.hostAliases=${JSON.stringify(aliases)}`;
    await it.upgrade(withRedis);
    const [one, other] = await it.callers();
    const { id } = await one.json("start", "--shell=bash");
    const question = await other.json("run", id, "echo kept > note; read -p 'Sure? '");
    expect(question).toMatchObject({ state: "input", evidence: "kernel" });
    const [{ metadata: before }] = await it.sessionPods();

    // Stopped first, it cannot hand over as its pod goes.
    await it.inside("exec", one.pod, "--", "sh", "-c", 'kill -STOP "$(jq .pid "$TAGENT_HOME/sidecar.json")"');
    await it.inside("delete", "pod", one.pod, "--grace-period=0", "--force");
    await eventually(async () => {
      expect((await it.sessionPods())[0].metadata.labels["tagent.owner"]).not.toBe(before.labels["tagent.owner"]);
    });
    expect(await other.json("run", id, "cat note")).toMatchObject({ fresh_shell: true, output: "kept\n" });

    await it.upgrade(withRedis, "--set=settings.max_sessions=50");
    await eventually(async () => expect(await it.podsOf("server")).toHaveLength(2));
    for (const caller of await it.callers()) {
      expect(await caller.json("run", id, "cat note")).toMatchObject({ output: "kept\n" });
    }
    expect(await it.sessionPods()).toMatchObject([{ metadata: { uid: before.uid } }]);

    await helm("uninstall", ...it.release);
    await eventually(async () => expect(await it.sessionPods()).toEqual([]));
  });
});
