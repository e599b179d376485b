// Loads the native half of node-pty. Its JavaScript half is not used: that loses the last output at exit, spins in a
// large write and keeps using a descriptor after closing it.
//
// package.json pins the version, because this interface is not public and changes between versions. It pins a beta,
// because 0.14 has no binary for macOS and fetches one in an install script, which npm 12 does not run.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { messageOf, TagentError } from "../protocol/errors.ts";

const PACKAGE = "@homebridge/node-pty-prebuilt-multiarch";

export interface Binding {
  fork(
    file: string,
    args: readonly string[],
    env: string[],
    cwd: string,
    cols: number,
    rows: number,
    uid: number,
    gid: number,
    utf8: boolean,
    spawnHelper: string,
    onExit: (code: number, signal: number) => void,
  ): { fd: number; pid: number; pty: string };
  resize(fd: number, cols: number, rows: number, pixelWidth: number, pixelHeight: number): void;
}

let loaded: { binding: Binding; spawnHelper: string } | undefined;

/** Loads the native binding, or throws an error that says how to repair it. */
export function loadBinding(): NonNullable<typeof loaded> {
  if (loaded) return loaded;
  try {
    const require = createRequire(import.meta.url);
    const directory = binaryDirectory(dirname(require.resolve(`${PACKAGE}/package.json`)));
    const binding = require(join(directory, "pty.node")) as Binding;
    loaded = { binding, spawnHelper: join(directory, "spawn-helper") };
    return loaded;
  } catch (error) {
    const platform = `${process.platform}-${process.arch}, Node ${process.version} (ABI ${process.versions.modules})`;
    throw new TagentError(
      "spawn_failed",
      `The native PTY binding does not load on ${platform}: ${messageOf(error).split("\n")[0]}`,
      `Run \`npm rebuild ${PACKAGE}\` in tagent's directory, or install tagent again with this Node.`,
    );
  }
}

/**
 * The directory of the binary: what `npm rebuild` compiled, or else what the package ships. The package's own loader
 * never picks its binaries for Alpine.
 */
function binaryDirectory(root: string): string {
  const compiled = join(root, "build/Release");
  if (existsSync(join(compiled, "pty.node"))) return compiled;
  const system = existsSync("/etc/alpine-release") ? "linux-musl" : process.platform;
  return join(root, "prebuilds", `${system}-${process.arch}`);
}
