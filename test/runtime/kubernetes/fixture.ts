import { randomBytes } from "node:crypto";
import { onTestFinished } from "vitest";
import { IMAGES } from "../../services/docker.ts";
import { cluster, kubectl, submit } from "../../services/kubernetes.ts";
import { ownerOf } from "../../support/server.ts";
import type { User } from "../../support/tagent.ts";

export const IN_PODS = { TAGENT_RUNTIME: "kubernetes", TAGENT_IMAGE: IMAGES.tools };
export const ON_VOLUMES = { ...IN_PODS, TAGENT_KUBERNETES_STORAGE_CLASS: cluster?.storageClass };

/** The names of the user's claims that have not been deleted. */
export async function claimsOf(user: User, ...flags: string[]) {
  const { items } = JSON.parse(
    await kubectl("get", "pvc", "-ojson", `--selector=tagent.owner=${ownerOf(user)}`, ...flags),
  );
  return items.flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name)).sort();
}

export async function podsOf(user: User, ...flags: string[]) {
  return JSON.parse(await kubectl("get", "pods", "-ojson", `--selector=tagent.owner=${ownerOf(user)}`, ...flags)).items;
}

export async function boxesOf(user: User) {
  return JSON.parse((await user.tagent(["box", "list", "--json"])).stdout).boxes;
}

export async function evict(name: string) {
  const namespace = await kubectl("config", "view", "--minify", "-ojsonpath={..namespace}");
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
  await submit(eviction, "create", `--raw=/api/v1/namespaces/${namespace}/pods/${name}/eviction`);
}

export async function infoOf(user: User, id: string) {
  return (await user.json("list")).find((session) => session.id === id);
}

/** A namespace for the current test. */
export async function newNamespace() {
  const name = `tagent-test-${randomBytes(4).toString("hex")}`;
  await kubectl("create", "namespace", name);
  onTestFinished(async () => void (await kubectl("delete", "namespace", name, "--wait=false")));
  await kubectl("wait", "--namespace", name, "--for=create", "serviceaccount/default");
  return name;
}
