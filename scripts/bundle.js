// Bundles the two entries whose start-up a caller waits for. Loading hundreds of small modules is most of that time.
import { join } from "node:path";
import { build } from "esbuild";

const root = join(import.meta.dirname, "..");
/** As `bin/load-bundle.cjs` needs them: one script each, with `require` as the only way out. */
const COMMON = {
  absWorkingDir: root,
  bundle: true,
  platform: "node",
  target: "node20",
  supported: { "dynamic-import": false },
  outdir: "dist/bundles",
  outExtension: { ".js": ".cjs" },
  minifyWhitespace: true,
  lineLimit: 120,
  define: { "import.meta.url": "__url" },
  banner: { js: '"use strict"; const __url = require("node:url").pathToFileURL(__filename).href;' },
  logLevel: "warning",
};

/** The sidecar holds the whole command line already, so the verbs that load most of it share its bundle. */
const SIDECAR_OR_VERB = `process.argv.length > 2 ? require("./src/cli/main.ts") : require("./src/cli/sidecar-main.ts")`;

/** Of the packages that our own code imports, only `bundled` go in. The others load on first use, from node_modules. */
function only(bundled, leftOut = /^$/) {
  const setup = (plugin) =>
    plugin.onResolve({ filter: /./ }, ({ path, importer }) => {
      const ours = importer !== "" && !importer.slice(root.length).includes("node_modules");
      const external = ours && (path.startsWith(".") ? leftOut.test(path) : !bundled.test(path));
      return external ? { path, external } : undefined;
    });
  return { name: "only", setup };
}

export async function bundleEntries() {
  await Promise.all([
    // For `tagent pty` alone, so without what only other commands import.
    build({
      ...COMMON,
      entryPoints: { pty: "src/cli/main.ts" },
      plugins: [only(/^commander$/, /^\.\.\/(serve|mcp|ask|checks|completion)\.ts$/)],
    }),
    build({
      ...COMMON,
      outdir: undefined,
      outfile: "dist/bundles/sidecar.cjs",
      stdin: { contents: SIDECAR_OR_VERB, resolveDir: root },
      plugins: [
        only(
          /^(ansi_up|commander|content-disposition|fastify|get-east-asian-width|lru-cache|p-queue|pino|unbash|zod|@fastify\/.*|@xterm\/.*)$/,
        ),
      ],
    }),
  ]);
}
