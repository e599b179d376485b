import { messageOf } from "../../../protocol/errors.ts";
import { KIB, MIB } from "../../../protocol/limits.ts";
import type { Sandbox } from "./sandbox.ts";

/** Runs where commands do, so that in a container it describes the container. Each fact is one line. */
const DESCRIBE = `PATH=$PATH:/usr/bin:/bin:/usr/sbin
for fact in "$(uname -srv)" "$(uname -m)" "$(nproc || getconf _NPROCESSORS_ONLN)" "$(id -un || :)" "$HOME" \\
  "$(sed -n 's/^MemTotal: *\\([0-9]*\\).*/\\1/p' /proc/meminfo)" \\
  "$(cat /sys/fs/cgroup/memory.max || cat /sys/fs/cgroup/memory/memory.limit_in_bytes || sysctl -n hw.memsize)"
do printf '%s\\n' "$fact"; done`;

/** .NET's names for what `uname -m` prints. */
const ARCHITECTURES: Record<string, string> = {
  x86_64: "X64",
  aarch64: "Arm64",
  arm64: "Arm64",
  i686: "X86",
  armv7l: "Arm",
  s390x: "S390x",
  ppc64le: "Ppc64le",
  riscv64: "RiscV64",
};

export async function systemInfo(sandbox: Sandbox, signal: AbortSignal): Promise<object> {
  const facts = await sandbox.probe(DESCRIBE, signal);
  if (facts === undefined) throw new Error("The system did not describe itself in time");
  const [operatingSystem, machine = "", cores, currentUser, homeDirectory, totalKib, limitBytes] = facts.split("\n");
  const sizes = [Number(totalKib) * KIB, Number(limitBytes)].filter((bytes) => bytes > 0);
  return {
    operatingSystem,
    architecture: ARCHITECTURES[machine] ?? machine,
    availableMemoryMB: sizes.length > 0 ? Math.floor(Math.min(...sizes) / MIB) : -1,
    cpuCoreCount: Number(cores),
    currentUser,
    homeDirectory,
    environmentVariables: sandbox.settings.variables,
  };
}

export async function health(sandbox: Sandbox, signal: AbortSignal): Promise<object> {
  const fault = await sandbox.probe("echo healthy", signal).then(
    (output) => (output === "healthy\n" ? undefined : "Terminal service is not responding properly"),
    (error: unknown) => `Health check failed: ${messageOf(error)}`,
  );
  return {
    isHealthy: !fault,
    status: fault ? "Unhealthy" : "Healthy",
    lastChecked: new Date().toISOString(),
    details: fault ?? "Terminal service is responding normally",
  };
}
