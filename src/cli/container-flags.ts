import type { Command } from "commander";
import type { ContainerSettings } from "../protocol/operations.ts";
import { FORMS } from "../settings/settings.ts";
import { inForm, integer, reject } from "./flags.ts";

type Mounts = NonNullable<ContainerSettings["mounts"]>;

export interface ContainerFlags {
  image?: string;
  mount?: Mounts;
  network?: string;
  memory?: number;
  cpus?: number;
  pidsLimit?: number;
  user?: string;
  ociRuntime?: string;
  gitName?: string;
  gitEmail?: string;
}

/** Adds the flags that say what a new container is like. */
export function addContainerFlags(command: Command): Command {
  return command
    .option("--image <image>", "the image; alone, it implies --docker (default: automated-terminal)")
    .option("--mount <host:inside[:ro]>", "share a directory or a volume; repeatable", mounts)
    .option("--network <name>", "such as none or host")
    .option("--memory <size>", "memory limit (default: 2g)", inForm(FORMS.size))
    .option("--cpus <n>", "processor limit", (text) =>
      Number(text) >= 0.01 ? Number(text) : reject("It must be a number above 0."),
    )
    .option("--pids-limit <n>", "process limit (default: 1024)", integer(16))
    .option("--user <user[:group]>", "run as this user")
    .option("--oci-runtime <name>", "Docker's --runtime or the pod's runtime class, for gVisor or Kata")
    .option("--git-name <name>", "git's user.name")
    .option("--git-email <email>", "git's user.email");
}

/** Those flags, as the fields of a request. */
export function containerFields(flags: ContainerFlags): ContainerSettings & { image?: string } {
  const { image, mount, network, memory, cpus, pidsLimit, user, ociRuntime, gitName, gitEmail } = flags;
  const renamed = { pids_limit: pidsLimit, oci_runtime: ociRuntime, git_name: gitName, git_email: gitEmail };
  return { image, mounts: mount, network, memory, cpus, user, ...renamed };
}

export function mounts(text: string, earlier: Mounts = []): Mounts {
  const [, source, target, mode] = /^(.+?):(\/.*?)(?::(r[ow]))?$/.exec(text) ?? [];
  if (!source || !target || target.includes(":")) reject("It must be host:/inside or host:/inside:ro.");
  return [...earlier, { source, target, read_only: mode === "ro" }];
}
