import { hasEngine, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";

/** The cases of a `.both.test.ts` file that belong to the project that is running it. */
export function byPlace<Case>({ host, container }: { host: Case[]; container: Case[] }): Case[] {
  if (!hasEngine) return host;
  return available("docker") ? container : [];
}

/** The running project's place, as the flags that make `start` use it. */
export function places(...hostPrograms: string[]) {
  return byPlace({
    host: [{ place: "host", flags: [] as string[] }],
    container: [{ place: "container", flags: ["--image", IMAGES.tools] }],
  }).filter(() => hasEngine || available(...hostPrograms));
}

/** A command that runs Python code which holds no single quote. */
export function python(code: string) {
  return `python3 -c '${code}'`;
}
