// Runs a bundle from V8's code cache, which the first run leaves beside it. Node 20 has no such cache of its own.
const fs = require("node:fs");
const { createRequire } = require("node:module");
const { dirname, join } = require("node:path");
const { Script } = require("node:vm");

/** Each `use` of one bundle runs other functions, and so has a cache of its own. */
module.exports = function loadBundle(name, use = name) {
  const file = join(__dirname, "../dist/bundles", `${name}.cjs`);
  // V8 checks only the length of the source, and a sidecar of an earlier build may write its cache after this one.
  const build = fs.readFileSync(join(__dirname, "../dist/build-id"), "utf8").trim();
  const cacheFile = `${file}.${use}-${build}-${process.version}-${process.arch}.cache`;
  const cachedData = fs.existsSync(cacheFile) ? fs.readFileSync(cacheFile) : undefined;
  const script = new Script(`(function (require, __filename) {${fs.readFileSync(file, "utf8")}\n})`, {
    filename: file,
    cachedData,
  });
  // At the end, so that it holds the functions that were compiled on the way.
  if (!cachedData || script.cachedDataRejected) process.once("exit", () => save(script, cacheFile));
  script.runInThisContext()(createRequire(file), file);
};

function save(script, cacheFile) {
  const draft = `${cacheFile}.${process.pid}`;
  try {
    fs.accessSync(dirname(cacheFile), fs.constants.W_OK);
    fs.writeFileSync(draft, script.createCachedData());
    fs.renameSync(draft, cacheFile);
  } catch {
    // An installation that is read-only, or a full disk: it only starts a little slower.
  }
}
