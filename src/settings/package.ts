import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** A file that ships with tagent. */
export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(packagePath("package.json"), "utf8")) as { version: string }).version;
}

/** Differs between any two builds whose code differs. */
export function buildId(): string {
  return readFileSync(packagePath("dist/build-id"), "utf8").trim();
}
