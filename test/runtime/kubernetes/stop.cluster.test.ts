// The provider by itself. These tests mostly wait for pods, so they run at the same time.
import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { LIMITS } from "../../../src/protocol/limits.ts";
import { KubernetesProvider } from "../../../src/runtime/kubernetes/provider.ts";
import type { PlaceRequest, Site } from "../../../src/runtime/provider.ts";
import type { Runtime } from "../../../src/runtime/runtime.ts";
import { loadSettings } from "../../../src/settings/settings.ts";
import { IMAGES } from "../../services/docker.ts";
import { cluster, kubectl } from "../../services/kubernetes.ts";
import { eventually } from "../../support/eventually.ts";
import { processesLike } from "../../support/server.ts";
import { sharedUser } from "../../support/tagent.ts";
import { IN_PODS, ON_VOLUMES } from "./fixture.ts";

const user = sharedUser();
// On a busy machine, a pod with its small request gets little processor time.
Object.assign(LIMITS, { measurePodMs: 120_000 });
vi.setConfig({ testTimeout: 300_000 });

/** A provider with an owner of its own. What it leaves goes with the run's namespace. */
async function newProvider(variables: object, template?: object) {
  const id = randomUUID();
  const path = template && user.writeFile(`${id}.json`, JSON.stringify({ spec: template }));
  const env = { ...user.env, ...variables, ...(path && { TAGENT_KUBERNETES_POD_TEMPLATE: path }) };
  const sites: Site[] = [];
  const owner = {
    id,
    run: id,
    formerOwners: [],
    sites,
    addSite: (site) => void sites.push(site),
    noteRemoval: () => {},
  };
  const provider = new KubernetesProvider({ settings: await loadSettings(env, user.home), cwd: user.home, env, owner });
  return {
    provider,
    create: (request: Partial<PlaceRequest> = {}) => provider.create({ key: "test", ...request }),
    states: async () => [...(await provider.survey(sites[0].host)).values()],
    objects: async () => {
      const { items } = JSON.parse(await kubectl("get", "pods,pvc", "-ojson", `--selector=tagent.owner=${id}`));
      return items.filter(({ metadata }) => !metadata.deletionTimestamp);
    },
  };
}

async function inside(runtime: Runtime, script: string) {
  const { stdin, stdout, stderr } = await runtime.spawn({ argv: ["sh", "-ec", script] });
  stdin.end();
  return (await Promise.all([text(stdout), text(stderr)])).join("");
}

describe.concurrent("with no storage class", () => {
  test.each([IMAGES.tools, IMAGES.busybox])(
    "a pod of %s runs on, and is untouched until a file changes",
    async (image) => {
      const { provider, create, states } = await newProvider(IN_PODS);
      const runtime = await create({
        image,
        workDirectory: "/new dir's/app",
        user: image === IMAGES.tools ? "0" : "4321",
      });
      const { record } = runtime;
      await inside(runtime, "touch ~/.zcompdump /tmp/gone; rm /tmp/gone; sleep 600 >&- 2>&- &");
      await runtime.disconnect();
      expect(await provider.stop(record)).toEqual({ isRunning: true, isUntouched: true, bytes: 0 });
      const again = await provider.attach(record);
      const change = image === IMAGES.tools ? "chmod 600 /etc/issue" : "echo kept > note";
      expect(await inside(again, `${change}; pwd; ${processesLike("sleep 600")} || :`)).toBe("/new dir's/app\n");
      expect([await provider.stop(record), await states()]).toMatchObject([{ isUntouched: false }, ["running"]]);
      await again.destroy();
      expect([await provider.stop(record), await states()]).toEqual([undefined, []]);
    },
  );
});

describe.runIf(cluster.storageClass).concurrent("with a storage class", () => {
  test("a stopped box is only a claim, with its files and variables, and only its owner can touch it", async () => {
    const [{ provider, create, states, objects }, other] = [
      await newProvider(ON_VOLUMES),
      await newProvider(ON_VOLUMES),
    ];
    const runtime = await create({ env: { TOKEN: "s3cret" }, memory: 200 * 2 ** 20 });
    const { record } = runtime;
    expect(record.keptDirectories).toEqual(["/app", "/root"]);
    expect(await inside(runtime, "ls -d ~/.zshrc; stat -c %a . ~")).toBe("/root/.zshrc\n1777\n700\n");
    await inside(runtime, "head -c 3000000 /dev/zero > big; rm ~/.zshrc; touch /outside");
    expect(JSON.stringify(await objects())).not.toMatch(/s3cret|TOKEN/);
    await runtime.disconnect();
    expect([await other.provider.stop(record), await other.provider.attach(record)]).toEqual([undefined, undefined]);
    const stopped = await provider.stop(record);
    expect(stopped).toMatchObject({ isRunning: false, isUntouched: false });
    expect(stopped.bytes).toBeGreaterThan(3_000_000);
    expect([await states(), await objects()]).toMatchObject([["stopped"], [{ kind: "PersistentVolumeClaim" }]]);
    expect(await other.provider.sweep(record.engine, () => false)).toBe(0);

    const again = await provider.attach(record);
    expect(again.record).toEqual(record);
    expect(await inside(again, "wc -c < big; echo $TOKEN; ls ~/.zshrc /outside 2>&- || :")).toBe("3000000\ns3cret\n");
    expect((await objects())[0].spec.containers[0].resources.limits.memory).toBe("200Mi");
    await provider.stop(record);
    expect([await provider.sweep(record.engine, () => false), await objects()]).toEqual([0, []]);
    expect(await provider.attach(record)).toBeUndefined();
  });

  test("a user who is not root, of an image that starts in / and has no home, gets both directories", async () => {
    const { provider, create, objects } = await newProvider(ON_VOLUMES);
    const request = { image: IMAGES.busybox, user: "4321:99", alsoKept: "/tmp/sandbox" };
    const runtime = await create(request);
    expect(runtime.record.keptDirectories).toEqual(["/app", "/home/tagent", "/tmp/sandbox"]);
    expect(await inside(runtime, "touch note ~/note /tmp/sandbox/note; pwd; echo ~")).toBe("/app\n/home/tagent\n");
    expect((await objects())[0].spec.securityContext).toMatchObject({ fsGroup: 99 });
    expect(await provider.stop(runtime.record)).toMatchObject({ isUntouched: false });
    expect(await provider.stop((await create(request)).record)).toMatchObject({ isUntouched: true });
  });

  test("a home inside the work directory shares its mount, and files that the user cannot read are left out", async () => {
    const { create } = await newProvider(ON_VOLUMES, {
      containers: [{ workingDir: "/etc", env: [{ name: "HOME", value: "/etc/skel" }] }],
    });
    const runtime = await create({ user: "1000" });
    expect(runtime.record.keptDirectories).toEqual(["/etc"]);
    expect(await inside(runtime, "touch ~/mine; ls ~/.zshrc shadow 2>&- || :")).toBe("/etc/skel/.zshrc\n");
    await runtime.destroy();
  });

  test("a template's volume at the work directory stays there, and one that would go with the pod keeps the pod", async () => {
    const at = (source) => ({
      volumes: [{ name: "work", ...source }],
      containers: [{ volumeMounts: [{ name: "work", mountPath: "/app/" }] }],
    });
    const stopWith = async (source) => {
      const { provider, create } = await newProvider(ON_VOLUMES, at(source));
      const runtime = await create();
      await inside(runtime, "touch note 2>&- || :");
      const stopped = await provider.stop(runtime.record);
      await runtime.destroy();
      return { ...stopped, kept: runtime.record.keptDirectories };
    };
    expect(
      await Promise.all([stopWith({ configMap: { name: "kube-root-ca.crt" } }), stopWith({ emptyDir: {} })]),
    ).toMatchObject([
      { isRunning: false, kept: ["/root"] },
      { isRunning: true, isUntouched: false, kept: undefined },
    ]);
  });

  test("a box whose claim has been deleted keeps the pod that still has its files", async () => {
    const { provider, create } = await newProvider(ON_VOLUMES);
    const runtime = await create();
    await kubectl("delete", "pvc", runtime.record.container, "--wait=false");
    expect(await provider.stop(runtime.record)).toMatchObject({ isRunning: true });
    await runtime.destroy();
  });

  test("a pod that stays Terminating is emptied and removed by force, and the next one has the files", async () => {
    const { provider, create } = await newProvider(ON_VOLUMES);
    const runtime = await create({ image: IMAGES.busybox });
    await inside(runtime, "echo kept > note");
    await kubectl("delete", "pod", runtime.record.container, "--grace-period=3600", "--wait=false");
    const again = await provider.attach(runtime.record);
    expect(await inside(again, "cat note")).toBe("kept\n");
    await eventually(async () => expect(await runtime.hasStopped()).toBe(true));
    await again.destroy();
  });

  test("a claim that gets no volume is an error, and leaves nothing", async () => {
    const { create, objects } = await newProvider({ ...IN_PODS, TAGENT_KUBERNETES_STORAGE_CLASS: "missing" });
    await expect(create()).rejects.toMatchObject({
      message: expect.stringContaining('"missing" not found'),
      hint: expect.stringContaining("kubernetes_storage_class"),
    });
    expect(await objects()).toEqual([]);
  });
});
