import { IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";

/** Each runtime, as the flags that make `start` use it. */
export function places(...hostPrograms: string[]) {
  return [
    { place: "host", flags: [] as string[], usable: available(...hostPrograms) },
    { place: "container", flags: ["--image", IMAGES.tools], usable: available("docker") },
  ].filter(({ usable }) => usable);
}

/** A command that runs Python code which holds no single quote. */
export function python(code: string) {
  return `python3 -c '${code}'`;
}
