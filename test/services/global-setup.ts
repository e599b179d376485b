import type { TestProject } from "vitest/node";
import { type Engine, startCachedEngine, whyNoPrivateEngine } from "./engine.ts";
import { ensureImages } from "./images.ts";

interface Docker {
  host?: string;
  whyMissing?: string;
}

declare module "vitest" {
  interface ProvidedContext {
    docker?: Docker;
  }
}

/** Each project loads this file anew, so what they share is kept on the process. */
const run = globalThis as { tagentTestEngine?: Promise<{ docker: Docker; engine?: Engine }> };

/** Gives a project the Docker engine that holds the test images, or the reason why there is none. */
export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const isFirst = !run.tagentTestEngine;
  run.tagentTestEngine ??= prepare();
  const { docker, engine } = await run.tagentTestEngine;
  project.provide("docker", docker);
  return async () => {
    if (isFirst) await engine?.stop();
  };
}

async function prepare(): Promise<{ docker: Docker; engine?: Engine }> {
  let engine: Engine | undefined;
  try {
    engine = await findEngine();
    ensureImages(engine.host);
    return { docker: { host: engine.host }, engine };
  } catch (error) {
    // Tests that need no engine still run; `available` decides what becomes of the others.
    return { docker: { whyMissing: (error as Error).message }, engine };
  }
}

export async function findEngine(): Promise<Engine> {
  const host = process.env.DOCKER_HOST;
  if (host) return { host, stop: async () => {} };
  try {
    const obstacle = whyNoPrivateEngine();
    if (obstacle) throw new Error(obstacle);
    return await startCachedEngine();
  } catch (error) {
    throw new Error(`DOCKER_HOST names no engine, and ${(error as Error).message}`);
  }
}
