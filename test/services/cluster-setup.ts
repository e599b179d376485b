import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { loadImages } from "./cluster-images.ts";
import { staticVolumes } from "./cluster-volumes.ts";
import { findEngine } from "./global-setup.ts";
import { ensureImages, IMAGES } from "./images.ts";

const VOLUMES = 50;

interface Cluster {
  /** Its context has a namespace that is this run's alone. */
  kubeconfig: string;
  /** If `cluster.sh` started it: its `CLUSTER_DIR`, and the Docker engine that builds its images. */
  directory?: string;
  engine?: string;
  /** Likewise: a class that has volumes for this run. It is not the default one. */
  storageClass?: string;
}

declare module "vitest" {
  interface ProvidedContext {
    cluster?: Cluster;
  }
}

/** Prepares the cluster that `TAGENT_TEST_KUBECONFIG` names. No other kubeconfig is ever read. */
export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const given = resolve(process.env.TAGENT_TEST_KUBECONFIG ?? "");
  const directory = existsSync(join(dirname(given), "cluster-state")) ? dirname(given) : undefined;
  if (directory) process.env.PATH = `${directory}/tools/conda/bin:${process.env.PATH}`;
  const scratch = mkdtempSync(join(tmpdir(), "tagent-cluster-"));
  process.env.KUBECACHEDIR = scratch;
  const kubectl = (file: string, ...args: string[]): string =>
    execFileSync("kubectl", ["--kubeconfig", file, ...args], { encoding: "utf8" });
  const engine = directory ? await findEngine() : undefined;
  if (directory && engine) {
    ensureImages(engine.host);
    await loadImages({ directory, engine: engine.host }, Object.values(IMAGES));
  }

  const run = `tagent-test-${randomBytes(4).toString("hex")}`;
  const kubeconfig = join(scratch, "kubeconfig");
  writeFileSync(kubeconfig, kubectl(given, "config", "view", "--minify", "--flatten"), { mode: 0o600 });
  kubectl(kubeconfig, "config", "set-context", "--current", "--namespace", run);
  kubectl(kubeconfig, "create", "namespace", run);
  kubectl(kubeconfig, "wait", "--for=create", "serviceaccount/default");
  if (directory) {
    writeFileSync(join(scratch, "volumes.json"), JSON.stringify(staticVolumes(directory, run, VOLUMES)));
    kubectl(kubeconfig, "create", "--filename", join(scratch, "volumes.json"));
  }
  project.provide("cluster", { kubeconfig, directory, engine: engine?.host, storageClass: directory && run });
  return async () => {
    await engine?.stop();
    kubectl(kubeconfig, "delete", "namespace", run, "--wait=false");
    if (directory) kubectl(kubeconfig, "delete", "persistentvolumes", `--selector=class=${run}`, "--wait=false");
    rmSync(scratch, { recursive: true });
  };
}
