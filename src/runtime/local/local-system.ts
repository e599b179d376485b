import { spawn } from "node:child_process";
import * as fs from "node:fs";
import { machine } from "node:os";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { attempt } from "../../protocol/attempt.ts";
import { errnoOf, messageOf, TagentError } from "../../protocol/errors.ts";
import { attemptToOpen, outOfDescriptors, withFile } from "../../settings/open-file.ts";
import { readIfPresent } from "../../settings/record-file.ts";
import { directoryOf } from "../processes/lsof.ts";
import type { System } from "../system.ts";

const { O_CREAT, O_NOCTTY, O_NONBLOCK, O_RDONLY, O_WRONLY } = fs.constants;
const CAPTURE_TIMEOUT_MS = 5000;
const PRINT_RETRIES = 2000;
/** The system's directories come first, since the sidecar's own PATH is whatever its first caller had. */
const CAPTURE_ENV = { PATH: `/usr/bin:/bin:${process.env.PATH ?? ""}`, LC_ALL: "C" };

/** This host. Its calls are synchronous underneath: `/proc` answers faster than the thread pool would. */
export class LocalSystem implements System {
  readonly machine: string | undefined;
  readonly latencyMs = 2;

  /** With `probe` off, this behaves as on macOS, which has no `/proc`. */
  constructor({ probe }: { probe: boolean }) {
    this.machine = probe && process.platform === "linux" ? machine() : undefined;
  }

  async readText(path: string): Promise<string | undefined> {
    return readIfPresent(path);
  }

  async listNumbers(directory: string): Promise<number[]> {
    return (attemptToOpen(() => fs.readdirSync(directory)) ?? []).map(Number).filter(Number.isInteger);
  }

  async descriptors(pid: number, fds: readonly number[]): Promise<(string | undefined)[]> {
    return fds.map((fd) => attempt(() => fs.readlinkSync(`/proc/${pid}/fd/${fd}`)));
  }

  async workingDirectory(pid: number): Promise<string | undefined> {
    return this.machine ? attempt(() => fs.readlinkSync(`/proc/${pid}/cwd`)) : directoryOf(this, pid);
  }

  async readMemory(pid: number, address: bigint, length: number): Promise<Buffer | undefined> {
    const memory = Buffer.alloc(length);
    const read = attemptOnFile(`/proc/${pid}/mem`, O_RDONLY, (fd) => fs.readSync(fd, memory, 0, length, address));
    return read === length ? memory : undefined;
  }

  async kill(pids: readonly number[], signal: NodeJS.Signals): Promise<boolean> {
    return pids.map((pid) => attempt(() => process.kill(pid, signal))).every(Boolean);
  }

  async capture([file = "", ...args]: readonly string[], input = "/dev/null"): Promise<string | undefined> {
    // On macOS, opening a terminal whose master has gone would wait for a carrier.
    const child = attemptOnFile(input, O_RDONLY | O_NOCTTY | O_NONBLOCK, (fd) =>
      spawn(file, args, { stdio: [fd, "pipe", "ignore"], env: CAPTURE_ENV, cwd: "/", timeout: CAPTURE_TIMEOUT_MS }),
    );
    if (!child) return undefined;
    child.on("error", () => {}); // Then there is no output.
    if (!child.stdout) throw outOfDescriptors();
    return (await text(child.stdout).catch(() => "")) || undefined;
  }

  async print(device: string, content: string): Promise<boolean> {
    const write = (text: string): number =>
      attemptOnFile(device, O_WRONLY | O_NOCTTY | O_NONBLOCK, (fd) => fs.writeSync(fd, text)) ?? 0;
    let written = write(content);
    // A nearly full terminal takes only a part, and the rest must follow: half a mark would swallow later output.
    for (let tries = 0; written > 0 && written < content.length && tries < PRINT_RETRIES; tries++) {
      await delay(2);
      written += write(content.slice(written));
    }
    return written === content.length;
  }

  async hasBlockedReader(device: string): Promise<boolean | undefined> {
    return withFile(device, O_RDONLY | O_NOCTTY | O_NONBLOCK, (fd) => {
      try {
        // `readSync` would skip the system call for an empty buffer, and `readvSync` does not.
        return fs.readvSync(fd, [Buffer.alloc(0)]) > 0;
      } catch (error) {
        return errnoOf(error) === "EAGAIN" || undefined;
      }
    });
  }

  async writeFile(path: string, content: string): Promise<void> {
    try {
      fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      // In place: that needs no new block of a full disk, and ext4 flushes a file that was emptied first.
      const fd = fs.openSync(path, O_WRONLY | O_CREAT, 0o600);
      try {
        fs.writeFileSync(fd, content);
        fs.ftruncateSync(fd, Buffer.byteLength(content));
      } finally {
        fs.closeSync(fd);
      }
    } catch (error) {
      const hint = "Check that the disk of TAGENT_HOME has room and is writable.";
      throw new TagentError("storage_failed", `Cannot write ${path}: ${messageOf(error)}`, hint);
    }
  }

  async removeDirectory(path: string): Promise<void> {
    attempt(() => fs.rmSync(path, { recursive: true, force: true }));
  }
}

function attemptOnFile<Result>(path: string, flags: number, use: (fd: number) => Result): Result | undefined {
  return withFile(path, flags, (fd) => attempt(() => use(fd)));
}
