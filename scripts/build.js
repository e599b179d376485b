// Compiles src/ into dist/.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildPage } from "./build-page.js";
import { bundleEntries } from "./bundle.js";

process.chdir(join(import.meta.dirname, ".."));
rmSync("dist", { recursive: true, force: true });
// Without the optional packages their types are missing too, so the source can be compiled but not checked.
const typed = ["@napi-rs/canvas", "@kubernetes/client-node"];
const flags = typed.every((name) => existsSync(`node_modules/${name}`)) ? [] : ["--noCheck"];
try {
  execFileSync("node_modules/.bin/tsc", flags, { stdio: "inherit" });
} catch {
  process.exit(1);
}
await buildPage();
await bundleEntries();

// Written last: it says that the build is whole, and tells a sidecar of this code from any other.
const hash = createHash("sha256");
for (const entry of readdirSync("dist", { recursive: true }).sort()) {
  if (/\.c?js$/.test(entry)) hash.update(readFileSync(join("dist", entry)));
}
writeFileSync("dist/build-id", `${hash.digest("hex").slice(0, 16)}\n`);
