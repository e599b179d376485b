import { execFileSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";
import { onTestFinished } from "vitest";
import { DockerProvider } from "../../../src/runtime/docker/provider.ts";
import type { PlaceRequest, Site } from "../../../src/runtime/provider.ts";
import type { Runtime } from "../../../src/runtime/runtime.ts";
import { loadSettings } from "../../../src/settings/settings.ts";
import { docker, dockerHost, IMAGES } from "../../services/docker.ts";
import { runClient } from "../../services/engine.ts";
import { newUser } from "../../support/tagent.ts";

/** A provider with an owner of its own. All that it has made is removed after the test. */
export async function newProvider(host = dockerHost) {
  const { env, home } = newUser({ env: { DOCKER_HOST: host } });
  const sites: Site[] = [];
  const addSite = (site: Site) => void sites.push(site);
  const owner = { id: randomUUID(), run: randomUUID(), formerOwners: [], sites, addSite, noteRemoval: () => {} };
  const provider = new DockerProvider({ settings: await loadSettings(env, home), cwd: home, env, owner });
  onTestFinished(async () => {
    await provider.sweep(host, () => false);
    await provider.checkpoints.sweep(host, () => false);
  });
  const create = (request: Partial<PlaceRequest> = {}) =>
    provider.create({ key: "test", image: IMAGES.busybox, network: "none", ...request });
  return { provider, owner, home, create };
}

/** Runs a script in a place's container, and returns its output. */
export function inside({ record }: Runtime, script: string): string {
  return runClient(record.engine, ["exec", record.container, "sh", "-ec", script]);
}

/** The busybox image with these lines of a Dockerfile. Call it before `newProvider`, so that it is removed last. */
export function imageWith(...lines: string[]): string {
  const tag = `tagent-test-${randomUUID()}`;
  const dockerfile = [`FROM ${IMAGES.busybox}`, `LABEL test=${tag}`, ...lines].join("\n");
  runClient(dockerHost, ["build", "--network=none", "--force-rm", "--tag", tag, "-"], dockerfile);
  onTestFinished(() => void docker("rmi", tag));
  return tag;
}

/** An image with the busybox image's files, and this many layers. Building one would take a container for each. */
export async function imageOfLayers(count: number, host = dockerHost): Promise<string> {
  const tag = `tagent-test-${randomUUID()}`;
  const container = docker("create", IMAGES.busybox).trim();
  const base = execFileSync("docker", ["--host", dockerHost, "export", container], { maxBuffer: 2 ** 26 });
  docker("rm", container);
  const fillers = Array.from({ length: count - 1 }, (_, index) => tarOf({ layer: `${tag} ${index}` }));
  const layers = [base, ...(await Promise.all(fillers))];
  const diff_ids = layers.map((layer) => `sha256:${createHash("sha256").update(layer).digest("hex")}`);
  const architecture = docker("inspect", "--format={{.Architecture}}", IMAGES.busybox).trim();
  const config = { Env: ["PATH=/bin", "OF_IMAGE=a b"], Volumes: { "/data": {} }, WorkingDir: "/tmp" };
  const files = Object.fromEntries(layers.map((layer, index) => [`${index}.tar`, layer]));
  const input = await tarOf({
    ...files,
    "config.json": JSON.stringify({ os: "linux", architecture, config, rootfs: { type: "layers", diff_ids } }),
    "manifest.json": JSON.stringify([
      { Config: "config.json", RepoTags: [`${tag}:latest`], Layers: Object.keys(files) },
    ]),
  });
  execFileSync("docker", ["--host", host, "load", "--quiet"], { input });
  onTestFinished(() => void runClient(host, ["rmi", tag]));
  return tag;
}

function tarOf(files: Record<string, string | Buffer>): Promise<Buffer> {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name }, content);
  archive.finalize();
  return buffer(archive);
}

/** The names of an owner's checkpoints on an engine. */
export function checkpointsOf(owner: string, host = dockerHost): string[] {
  const names = runClient(host, ["images", "--format={{.Repository}}:{{.Tag}}"]).split("\n");
  return names.filter((name) => name.includes(`tagent-checkpoint-${owner}:`)).sort();
}

/** All of a container's configuration that a restore or a fork must keep. */
export function configurationOf(container: string, host = dockerHost) {
  const [{ Config, HostConfig }] = JSON.parse(runClient(host, ["inspect", container]));
  const { User, WorkingDir, Entrypoint, StopSignal, OpenStdin, Healthcheck } = Config;
  // Podman adds these two by itself.
  const Env = Config.Env.filter((entry: string) => !/^(HOME|HOSTNAME)=/.test(entry)).sort();
  return {
    ...HostConfig,
    VolumesFrom: null,
    Binds: HostConfig.Binds?.map((bind: string) =>
      bind
        .split(/[:,]/)
        .filter((part) => part !== "exec")
        .sort(),
    ).sort(),
    Env,
    User,
    WorkingDir,
    Entrypoint,
    StopSignal,
    OpenStdin,
    Healthcheck,
  };
}
