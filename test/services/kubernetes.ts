import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { inject } from "vitest";

/** Set only in the `cluster` project. */
export const cluster = inject("cluster");

/** Runs kubectl or helm against the test cluster, and no other. Returns its stdout, and throws if it fails. */
async function run(program: string, args: string[], input?: string): Promise<string> {
  if (!cluster) throw new Error("This project has no cluster. Move the test to a file named *.cluster.test.ts.");
  const running = promisify(execFile)(program, ["--kubeconfig", cluster.kubeconfig, ...args]);
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout.trim();
}

export const kubectl = (...args: string[]): Promise<string> => run("kubectl", args);
export const helm = (...args: string[]): Promise<string> => run("helm", args);

/** Sends a manifest to a kubectl command that takes `--filename`. */
export function submit(manifest: object, ...args: string[]): Promise<string> {
  return run("kubectl", [...args, "--filename", "-"], JSON.stringify(manifest));
}
