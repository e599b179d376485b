// Installs what packages.js lists, on the host and into an image. Each part is skipped while its list is unchanged.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { CONDA_FORGE, DEBIAN, DEBIAN_IN_IMAGE, DEBIAN_ON_HOST, NPM, NPM_BINARIES } from "./packages.js";

export const isRoot = process.getuid() === 0;

/** Root's cache is outside its home, because the guest who runs the programs must be able to read it. */
export const CACHE =
  process.env.ACCURACY_CACHE ?? join(isRoot ? "/var/cache" : join(homedir(), ".cache"), "tagent-accuracy");
export const MODULES = join(CACHE, "npm/node_modules");
export const PATH = `${MODULES}/.bin:${CACHE}/conda/bin:/usr/sbin:/usr/bin:/sbin:/bin`;

export const IMAGE = "tagent-accuracy";
const BASE_IMAGE = process.env.ACCURACY_BASE_IMAGE ?? "debian:bookworm-slim";

const ask = (program, ...args) => spawnSync(program, args, { encoding: "utf8" }).stdout?.trim() ?? "";

/** Runs an installer with its output on stderr, which keeps stdout for the table. */
function install([program, ...args], options = {}) {
  const { status, error } = spawnSync(program, args, { stdio: ["ignore", 2, 2], ...options });
  if (status !== 0) throw new Error(`${program} ${args[0]} failed: ${error?.message ?? `status ${status}`}`);
}

/** Makes a directory of the cache anew, unless it was made from the same list. */
function refresh(name, list, make) {
  const directory = join(CACHE, name);
  const record = join(CACHE, `${name}.json`);
  if (existsSync(record) && readFileSync(record, "utf8") === JSON.stringify(list)) return;
  for (const path of [record, directory]) rmSync(path, { recursive: true, force: true });
  make(directory);
  writeFileSync(record, JSON.stringify(list));
}

const KNOWN = { debian: [...DEBIAN, ...DEBIAN_ON_HOST], conda: CONDA_FORGE, npm: NPM, npmBinaries: NPM_BINARIES };

/** Where the programs of a round are found. They come before the known ones, of which they may use Node, for one. */
export function locate(round) {
  if (!round) return { modules: MODULES, path: PATH };
  const modules = join(CACHE, `round-${round}-npm/node_modules`);
  return { modules, path: `${modules}/.bin:${CACHE}/round-${round}-conda/bin:${PATH}` };
}

export function fillCache({ conda = [], npm = {}, npmBinaries = {} } = KNOWN, round = undefined) {
  const prefix = round ? `round-${round}-` : "";
  mkdirSync(CACHE, { recursive: true });
  refresh(`${prefix}conda`, conda, (directory) => {
    if (conda.length === 0) return;
    const channel = ["--override-channels", "--channel", "conda-forge"];
    install(["micromamba", "create", "--yes", "--quiet", "--prefix", directory, ...channel, ...conda]);
  });
  installFromNpm(`${prefix}npm`, npm, npmBinaries);
}

export function installFromNpm(name = "npm", dependencies = NPM, binaries = NPM_BINARIES) {
  refresh(name, dependencies, (directory) => {
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, "package.json"), JSON.stringify({ dependencies }));
    // Of the variables that `npm run` sets, one would send the packages to this repository.
    const env = { ...process.env, PATH: `${PATH}:${process.env.PATH}`, npm_config_local_prefix: directory };
    install(["npm", "install", "--prefix", directory, "--ignore-scripts", "--no-audit", "--no-fund"], { env });
    for (const [command, path] of Object.entries(binaries)) {
      const link = join(directory, "node_modules/.bin", command);
      rmSync(link, { force: true });
      symlinkSync(`../${path}`, link);
    }
  });
}

export function installOnHost({ debian = [] } = KNOWN) {
  const missing = debian.filter(
    (name) => !/^(installed|triggers)/.test(ask("dpkg-query", "--show", "--showformat=${db:Status-Status}", name)),
  );
  if (missing.length === 0) return;
  const command = ["apt-get", "install", "--yes", "--no-install-recommends", ...missing];
  if (!isRoot) throw new Error(`Debian packages are missing. As root, run: ${command.join(" ")}`);
  install(["apt-get", "update"]);
  install([...command, "--option=DPkg::Lock::Timeout=600"], {
    env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" },
  });
}

export function buildImage() {
  const dockerfile = join(import.meta.dirname, "programs.dockerfile");
  const settings = { BASE_IMAGE, CACHE, PACKAGES: [...DEBIAN, ...DEBIAN_IN_IMAGE].join(" ") };
  const inputs = JSON.stringify([settings, CONDA_FORGE, NPM, readFileSync(dockerfile, "utf8")]);
  const label = `tagent.accuracy.inputs=${createHash("sha256").update(inputs).digest("hex")}`;
  if (ask("docker", "images", "--quiet", "--filter", `label=${label}`, IMAGE)) return;
  // The cache is the build's context, and the rounds run on the host alone.
  writeFileSync(join(CACHE, ".dockerignore"), "round-*\n");
  const flags = Object.entries(settings).map(([name, value]) => `--build-arg=${name}=${value}`);
  install([
    "docker",
    "build",
    "--network=host",
    "--force-rm",
    "--tag",
    IMAGE,
    "--label",
    label,
    "--file",
    dockerfile,
    ...flags,
    CACHE,
  ]);
}
