import { existsSync, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { TagentError } from "../protocol/errors.ts";

/** A file that ships with tagent. */
export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

let version: string | undefined;

/** The version is read only once, since an upgrade may remove the package from under a running server. */
export function packageVersion(): string {
  version ??= (JSON.parse(readFileSync(packagePath("package.json"), "utf8")) as { version: string }).version;
  return version;
}

/** The error that explains a failure, if the package that this process runs from is gone. */
export function packageRemoved(): TagentError | undefined {
  if (existsSync(packagePath("package.json"))) return undefined;
  const message = `This needs a file of the server's own copy of tagent, which has been removed from ${packagePath("")}`;
  return new TagentError(
    "not_installed",
    message,
    "Replace the server with `tagent pty server restart`, which keeps its sessions.",
  );
}

/** Differs between any two builds whose code differs. */
export function buildId(): string {
  return readFileSync(packagePath("dist/build-id"), "utf8").trim();
}

/** A text that orders builds: the newer has the higher version, or else was built or installed later. */
export function buildRank(): string {
  return `${packageVersion()} ${Math.round(statSync(packagePath("dist/build-id")).mtimeMs)}`;
}

/** Throws if one of the optional packages that `features` need is not installed. */
export function requirePackages(features: string, names: readonly string[]): void {
  const { paths } = createRequire(import.meta.url).resolve;
  const missing = names.filter(
    (name) => !paths(name)?.some((folder) => existsSync(join(folder, name, "package.json"))),
  );
  if (missing.length === 0) return;
  throw new TagentError(
    "not_installed",
    `${features} need optional packages that are not installed: ${missing.join(", ")}`,
    "Install tagent again with `--include=optional`; in a clone, run `npm install --include=optional`.",
  );
}
