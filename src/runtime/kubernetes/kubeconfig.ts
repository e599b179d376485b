// Finds the cluster as kubectl does. The official client parses kubeconfigs and runs their credential plugins, but its
// own search is not used: it reads only this process's variables, lets a later file override an earlier one, and ends
// at localhost:8080 when it finds nothing.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { KubeConfig, User } from "@kubernetes/client-node";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { withoutInheritedDescriptors } from "../../pty/launch.ts";
import type { Environment } from "../runtime.ts";
import { loadClient } from "./client.ts";

const SERVICE_ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/** The users as the file has them. The official client leaves `tokenFile` out, or looks for it under another name. */
interface WrittenUsers {
  users?: { name: string; user?: { tokenFile?: string } }[];
}

/** The files that kubectl would read in this environment, as an absolute `KUBECONFIG`. */
export function kubeconfigPaths(env: Environment, cwd: string): string {
  const paths = (env.KUBECONFIG || join(env.HOME || homedir(), ".kube/config")).split(delimiter);
  return paths.flatMap((path) => (path ? resolve(cwd, path) : [])).join(delimiter);
}

/**
 * Merges the files of `paths` that exist. If none does, the service account of this process's own pod is used.
 * Credential plugins run in `env`.
 */
export async function loadKubeconfig(paths: string, env: Environment): Promise<KubeConfig> {
  const merged = new (await loadClient()).KubeConfig();
  const files = paths.split(delimiter).filter(existsSync);
  if (files.length === 0) {
    if (!env.KUBERNETES_SERVICE_HOST || !existsSync(SERVICE_ACCOUNT_TOKEN)) {
      const hint = "Set KUBECONFIG to your cluster's, or run the server in a pod that has a service account token.";
      throw new TagentError("engine_unavailable", `There is no kubeconfig at ${paths}`, hint);
    }
    merged.loadFromCluster();
  }
  // A lookup by name takes the first entry, so the first file wins.
  for (const file of files) {
    const { clusters, users, contexts, currentContext } = await loadFile(file, env);
    merged.clusters.push(...clusters);
    merged.users.push(...users);
    merged.contexts.push(...contexts);
    merged.currentContext ||= currentContext;
  }
  return merged;
}

async function loadFile(path: string, env: Environment): Promise<KubeConfig> {
  const { KubeConfig, loadYaml } = await loadClient();
  const config = new KubeConfig();
  try {
    const written = loadYaml<WrittenUsers | undefined>(readFileSync(path, "utf8"));
    if (!written) return config;
    config.loadFromFile(path);
    config.users = config.users.map((user) => {
      const tokenFile = written.users?.find(({ name }) => name === user.name)?.user?.tokenFile;
      if (user.exec) return withPlugin(user, dirname(path), env);
      if (!tokenFile) return user;
      return { ...user, authProvider: { name: "tokenFile", config: { tokenFile: resolve(dirname(path), tokenFile) } } };
    });
    return config;
  } catch (error) {
    // The parser's message goes on to quote the file, which holds keys.
    const message = `Cannot read the kubeconfig ${path}: ${messageOf(error).split("\n")[0]}`;
    throw new TagentError("invalid_settings", message, "Check it with `kubectl config view`.");
  }
}

/**
 * Makes a credential plugin start in `env` alone. The client would pass on the server's keys and every session's
 * terminal.
 */
function withPlugin(user: User, directory: string, env: Environment): User {
  const plugin = user.exec as { command: string; args?: string[]; env?: object[]; apiVersion: string };
  const path = plugin.command.includes("/") ? resolve(directory, plugin.command) : plugin.command;
  const [command, ...args] = withoutInheritedDescriptors([path, ...(plugin.args ?? [])]);
  const info = { apiVersion: plugin.apiVersion, kind: "ExecCredential", spec: { interactive: false } };
  const variables = [
    ...Object.keys(process.env).map((name) => ({ name, value: undefined })),
    ...Object.entries({ ...env, KUBERNETES_EXEC_INFO: JSON.stringify(info) }).map(([name, value]) => ({ name, value })),
    ...(plugin.env ?? []),
  ];
  return { ...user, exec: { command, args, env: variables } };
}
