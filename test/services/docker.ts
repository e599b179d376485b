import { inject } from "vitest";
import { runClient } from "./engine.ts";

export { startEngine } from "./engine.ts";
export { IMAGES } from "./images.ts";

/** Whether the running project is one that asks for a Docker engine. */
export const hasEngine = inject("docker") !== undefined;

/** The `DOCKER_HOST` of the engine that holds `IMAGES`, if there is one. */
export const dockerHost: string | undefined = inject("docker")?.host;

/** Runs the `docker` client against that engine. Returns its stdout, and throws if it fails. */
export function docker(...args: string[]): string {
  if (!dockerHost) throw new Error('There is no Docker engine. Guard this test with available("docker").');
  return runClient(dockerHost, args);
}
