import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { TestProject } from "vitest/node";
import { runClient } from "./engine.ts";
import { findEngine } from "./global-setup.ts";
import { ensureImages, IMAGES } from "./images.ts";

interface Cluster {
  /** Its context has a namespace that is this run's alone. */
  kubeconfig: string;
  /** The `CLUSTER_DIR`, if `cluster.sh` started it. */
  directory?: string;
}

declare module "vitest" {
  interface ProvidedContext {
    cluster?: Cluster;
  }
}

/** Prepares the cluster that `TAGENT_TEST_KUBECONFIG` names. No other kubeconfig is ever read. */
export default async function setUp(project: TestProject): Promise<() => void> {
  const given = resolve(process.env.TAGENT_TEST_KUBECONFIG ?? "");
  const directory = existsSync(join(dirname(given), "cluster-state")) ? dirname(given) : undefined;
  if (directory) process.env.PATH = `${directory}/tools/conda/bin:${process.env.PATH}`;
  const scratch = mkdtempSync(join(tmpdir(), "tagent-cluster-"));
  process.env.KUBECACHEDIR = scratch;
  const kubectl = (file: string, ...args: string[]): string =>
    execFileSync("kubectl", ["--kubeconfig", file, ...args], { encoding: "utf8" });
  if (directory) await loadImages(directory, join(scratch, "images.tar"));

  const run = `tagent-test-${randomBytes(4).toString("hex")}`;
  const kubeconfig = join(scratch, "kubeconfig");
  writeFileSync(kubeconfig, kubectl(given, "config", "view", "--minify", "--flatten"), { mode: 0o600 });
  kubectl(kubeconfig, "config", "set-context", "--current", "--namespace", run);
  kubectl(kubeconfig, "create", "namespace", run);
  kubectl(kubeconfig, "wait", "--for=create", "serviceaccount/default");
  project.provide("cluster", { kubeconfig, directory });
  return () => {
    kubectl(kubeconfig, "delete", "namespace", run, "--wait=false");
    rmSync(scratch, { recursive: true });
  };
}

/** That cluster has no registry, so its nodes are handed the images. */
async function loadImages(directory: string, archive: string): Promise<void> {
  const { host, stop } = await findEngine();
  try {
    ensureImages(host);
    const marker = join(directory, "cluster-state/images");
    const loaded = existsSync(marker) ? readFileSync(marker, "utf8") : "";
    const idOf = (image: string): string => runClient(host, ["image", "inspect", "--format={{.Id}}", image]);
    const all = Object.values(IMAGES);
    const missing = all.filter((image) => !loaded.includes(idOf(image)));
    if (missing.length === 0) return;
    runClient(host, ["save", "--output", archive, ...missing]);
    const env = { ...process.env, CLUSTER_DIR: directory };
    execFileSync("bash", [join(import.meta.dirname, "cluster.sh"), "load", archive], { env });
    writeFileSync(marker, all.map(idOf).join(""));
  } finally {
    rmSync(archive, { force: true });
    await stop();
  }
}
