import type { TestProject } from "vitest/node";
import { type Engine, startCachedEngine, whyNoPrivateEngine } from "./engine.ts";
import { ensureImages } from "./images.ts";

declare module "vitest" {
  interface ProvidedContext {
    docker: { host?: string; whyMissing?: string };
  }
}

/** Gives the tests a Docker engine that holds their images, or the reason why there is none. */
export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  let engine: Engine | undefined;
  try {
    engine = await findEngine();
    ensureImages(engine.host);
    project.provide("docker", { host: engine.host });
  } catch (error) {
    // Tests that need no engine still run; `available` decides what becomes of the others.
    project.provide("docker", { whyMissing: (error as Error).message });
  }
  return async () => engine?.stop();
}

async function findEngine(): Promise<Engine> {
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
