import { execFile } from "node:child_process";
import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { runClient } from "./engine.ts";

/** The cluster of `cluster.sh` has no registry, so its nodes are handed the images that they lack. */
export async function loadImages({ directory, engine }: { directory: string; engine: string }, images: string[]) {
  const marker = join(directory, "cluster-state/images");
  const loaded = existsSync(marker) ? readFileSync(marker, "utf8").split("\n") : [];
  const entryOf = (image: string) =>
    `${image} ${runClient(engine, ["image", "inspect", "--format={{.Id}}", image]).trim()}`;
  const missing = images.filter((image) => loaded.findLast((line) => line.startsWith(`${image} `)) !== entryOf(image));
  if (missing.length === 0) return;
  const archive = join(directory, `images-${process.pid}.tar`);
  const run = promisify(execFile);
  try {
    await run("docker", ["--host", engine, "save", "--output", archive, ...missing]);
    const env = { ...process.env, CLUSTER_DIR: directory };
    await run("bash", [join(import.meta.dirname, "cluster.sh"), "load", archive], { env });
    appendFileSync(marker, missing.map((image) => `\n${entryOf(image)}`).join(""));
  } finally {
    rmSync(archive, { force: true });
  }
}
