// Bundles src/web into dist/web, with the licences of all that it takes in.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";

export async function buildPage() {
  const { metafile } = await build({
    entryPoints: ["src/web/main.tsx", "src/web/index.html", "src/web/icon.svg"],
    outdir: "dist/web",
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
    define: { "process.platform": '"browser"' },
    assetNames: "[name]",
    legalComments: "none",
    metafile: true,
  });
  const inputs = Object.keys(metafile.inputs);
  const stray = inputs.find((path) => !/^src\/(web\/|protocol\/|runtime\/kinds\.ts$)|node_modules\//.test(path));
  if (stray)
    throw new Error(`The page may import only from src/web, src/protocol and src/runtime/kinds.ts, not ${stray}`);
  const packages = inputs.flatMap((path) => /node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  writeFileSync("dist/web/licenses.txt", [...new Set(packages)].sort().map(licenceOf).join("\n\n"));
}

function licenceOf(directory) {
  const file = readdirSync(directory).find((name) => /^licen[cs]e/i.test(name));
  return `===== ${directory.replace("node_modules/", "")} =====\n\n${readFileSync(join(directory, file), "utf8")}`;
}
