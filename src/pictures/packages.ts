// The fonts and the canvas are large, so they are optional dependencies and may be missing.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { TagentError } from "../protocol/errors.ts";
import type { PictureFormat } from "../protocol/terminal.ts";

const FONT_PACKAGES = [
  "@fontsource-variable/noto-sans-kr",
  "@fontsource-variable/noto-sans-sc",
  "@fontsource/unifont",
  "dejavu-fonts-ttf",
  "firacode",
  "twemoji-colr-font",
];

/** Throws if a package that this format needs is not installed. */
export function checkPicturePackages(format: PictureFormat): void {
  const needed = format === "png" ? ["@napi-rs/canvas", ...FONT_PACKAGES] : FONT_PACKAGES;
  const missing = needed.filter((name) => !isInstalled(name));
  if (missing.length === 0) return;
  throw new TagentError(
    "not_installed",
    `Screenshots need optional packages that are not installed: ${missing.join(", ")}`,
    "Install tagent again with `--include=optional`; in a clone, run `npm install --include=optional`.",
  );
}

function isInstalled(name: string): boolean {
  const folders = createRequire(import.meta.url).resolve.paths(name) ?? [];
  return folders.some((folder) => existsSync(join(folder, name, "package.json")));
}
