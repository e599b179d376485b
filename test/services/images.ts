import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { cacheDirectory } from "./cache.ts";
import { runClient } from "./engine.ts";
import { canRun } from "./programs.ts";

export const IMAGES = {
  /** A minimal Debian. */
  base: "tagent-test-base",
  /** Terminal.dockerfile on that base, without oh-my-zsh. */
  terminal: "tagent-test-terminal",
  /** The terminal image with vim, fish, dash, busybox, procps, less, whiptail, terminfo and the user `guest`. */
  tools: "tagent-test-tools",
  /** A static BusyBox and nothing else. */
  busybox: "tagent-test-busybox",
} as const;

/** Holds a digest of all that an image was made from. */
const INPUTS_LABEL = "tagent.test.inputs";
const DEBIAN_SLIM = "debian:trixie-slim";

/** Makes each image that the engine lacks or whose inputs have changed. */
export function ensureImages(host: string): void {
  const ensure = (image: string, inputs: string[], make: (label: string) => void): void => {
    const label = `${INPUTS_LABEL}=${digest(inputs)}`;
    if (runClient(host, ["images", "--quiet", "--filter", `label=${label}`, image]) !== "") return;
    console.error(`Building the image ${image}; later runs reuse it.`);
    make(label);
  };
  const derive = (image: string, file: string, parent: string, buildArguments: Record<string, string> = {}): void => {
    const dockerfile = readFileSync(new URL(file, import.meta.url), "utf8");
    const parentId = runClient(host, ["image", "inspect", "--format", "{{.Id}}", parent]);
    const flags = buildFlags({ BASE_IMAGE: parent, ...buildArguments });
    ensure(image, [dockerfile, parentId, ...flags], (label) => build(image, label, dockerfile, flags));
  };
  const build = (image: string, label: string, dockerfile: string, flags: string[] = []): void => {
    runClient(host, ["build", "--tag", image, "--label", label, ...flags, "-"], dockerfile);
  };

  const debian = localDebian();
  if (debian) {
    ensure(IMAGES.base, [debian.suite, debian.sources], (label) => {
      runClient(host, [
        "import",
        "--change",
        `LABEL ${label}`,
        "--change",
        'CMD ["bash"]',
        bootstrap(debian),
        IMAGES.base,
      ]);
    });
  } else {
    ensure(IMAGES.base, [DEBIAN_SLIM], (label) => build(IMAGES.base, label, `FROM ${DEBIAN_SLIM}`));
  }
  derive(IMAGES.busybox, "busybox.dockerfile", IMAGES.base);
  derive(IMAGES.terminal, "../../Terminal.dockerfile", IMAGES.base, { OH_MY_ZSH: "false" });
  derive(IMAGES.tools, "tools.dockerfile", IMAGES.terminal);
}

/** Flags for `docker build`. A private engine has no bridge, so builds use the host's network. */
export function buildFlags(buildArguments: Record<string, string>): string[] {
  const flags = Object.entries(buildArguments).map(([name, value]) => `--build-arg=${name}=${value}`);
  return ["--network=host", "--force-rm", ...flags];
}

interface Debian {
  suite: string;
  sourceFiles: string[];
  sources: string;
}

/** This machine's Debian release and apt sources, if a base image can be made from them with no image registry. */
function localDebian(): Debian | undefined {
  if (!canRun("mmdebstrap") || process.getuid?.() !== 0) return undefined;
  const release = readFileSync("/etc/os-release", "utf8");
  const suite = /^VERSION_CODENAME=(\w+)$/m.exec(release)?.[1];
  const sourceFiles = ["/etc/apt/sources.list", "/etc/apt/sources.list.d/debian.sources"].filter(existsSync);
  if (!/^ID=debian$/m.test(release) || !suite || sourceFiles.length === 0) return undefined;
  return { suite, sourceFiles, sources: sourceFiles.map((file) => readFileSync(file, "utf8")).join("\n") };
}

/** Returns the path of a root file system's tarball. */
function bootstrap({ suite, sourceFiles, sources }: Debian): string {
  const tarball = join(cacheDirectory("base"), `${suite}-${digest([sources])}.tar`);
  if (existsSync(tarball)) return tarball;
  // Renamed once whole, so that no run imports half of another's file.
  const partial = `${tarball}.${process.pid}.tar`;
  try {
    // Syncing every unpacked file would make each later `apt-get install` several times slower.
    const options = ["--quiet", "--variant=apt", "--dpkgopt=force-unsafe-io"];
    execFileSync("mmdebstrap", [...options, suite, partial, ...sourceFiles], { stdio: "pipe" });
    renameSync(partial, tarball);
  } finally {
    rmSync(partial, { force: true });
  }
  return tarball;
}

function digest(inputs: string[]): string {
  return createHash("sha256").update(JSON.stringify(inputs)).digest("hex").slice(0, 16);
}
