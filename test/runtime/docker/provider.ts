import { randomUUID } from "node:crypto";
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
