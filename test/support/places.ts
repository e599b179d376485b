import { test } from "vitest";
import { hasEngine, IMAGES } from "../services/docker.ts";
import { cluster } from "../services/kubernetes.ts";
import { available } from "../services/needs.ts";

/** The cases of a `.both.test.ts` file that belong to the project that is running it. */
export function byPlace<Case>(all: { host: Case[]; container: Case[]; pod?: Case[] }, hostPrograms: string[] = []) {
  const { host, container, pod = [] } = all;
  if (cluster) return pod;
  const [cases, needs] = hasEngine ? [container, ["docker"]] : [host, hostPrograms];
  if (available(...needs)) return cases;
  // A file with no test at all would count as a failure.
  test.skip(`the tests that need ${needs.join(", ")}`, () => {});
  return [];
}

/** The running project's place, as the flags that make `start` use it. */
export function places(...hostPrograms: string[]) {
  const host = [{ place: "host", flags: [] as string[] }];
  const container = [{ place: "container", flags: ["--image", IMAGES.tools] }];
  const pod = [{ place: "pod", flags: ["--kubernetes", "--image", IMAGES.tools] }];
  return byPlace({ host, container, pod }, hostPrograms);
}

/** A command that runs Python code which holds no single quote. */
export function python(code: string) {
  return `python3 -c '${code}'`;
}
