// The fonts and the canvas are large, so they are optional dependencies and may be missing.
import type { PictureFormat } from "../protocol/terminal.ts";
import { requirePackages } from "../settings/package.ts";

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
  requirePackages("Screenshots", format === "png" ? ["@napi-rs/canvas", ...FONT_PACKAGES] : FONT_PACKAGES);
}
