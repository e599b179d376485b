import type { Command } from "commander";
import { asCaller } from "../../client/caller.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { ContainerSettings } from "../../protocol/operations.ts";
import { FORMS } from "../../settings/settings.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";
import { assignments, dimension, inForm, integer, reject } from "../flags.ts";
import { addKindFlags, chosenKind, type KindFlags } from "../kind-flags.ts";

type Mounts = NonNullable<ContainerSettings["mounts"]>;

interface StartFlags extends JsonFlag, KindFlags {
  rows?: number;
  cols?: number;
  shell?: string;
  cwd?: string;
  name?: string;
  env?: Record<string, string>;
  pager?: boolean;
  ssh?: string;
  ociRuntime?: string;
  image?: string;
  join?: string;
  mount?: Mounts;
  network?: string;
  memory?: number;
  cpus?: number;
  pidsLimit?: number;
  user?: string;
  gitName?: string;
  gitEmail?: string;
}

export function startVerb(pty: Command, context: Context): void {
  const command = verb(pty, "start [program...]", "Start a shell or a program on a new terminal, and print its id", [
    "SID=$(tagent pty start)",
    "tagent pty start --name repl -- python3 -q",
    "tagent pty start --ssh deploy@example.com --cwd /srv/app",
    "tagent pty start --docker --mount .:/app --git-name Ada --git-email ada@example.com",
  ])
    .usage("[options] [-- program args...]")
    .option("-r, --rows <n>", "height (default: 24)", dimension(1, LIMITS.rows))
    .option("-c, --cols <n>", "width (default: 120)", dimension(2, LIMITS.cols))
    .option("-s, --shell <executable>", "what to run (default: $SHELL, else bash, else sh)")
    .option("-d, --cwd <directory>", "where to start (default: here, or the image's work directory)")
    .option("--name <name>", "a handle to use in place of the id")
    .option("-e, --env <KEY=VALUE>", "set a variable; repeatable", assignments)
    .option("--pager", "keep your pagers instead of `cat`")
    .option("--ssh <destination>", "run on that host, such as user@host, through your ssh")
    .optionsGroup("Containers:");
  addKindFlags(command, (place) => `run in ${place}, removed with its last session`)
    .option("--image <image>", "the image; alone, it implies --docker (default: automated-terminal)")
    .option("--join <id>", "run in that session's container, or on its ssh connection")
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
    .option("--git-email <email>", "git's user.email")
    .action((program: string[], flags: StartFlags) => start(context, program, flags));
}

async function start(context: Context, [program, ...args]: string[], flags: StartFlags): Promise<void> {
  const caller = await context.caller();
  const { json: _json, ociRuntime, mount, pidsLimit, gitName, gitEmail, rows, cols, shell, ...same } = flags;
  const runtime = chosenKind(flags);
  if (runtime) delete same[runtime];
  if (program !== undefined && shell !== undefined) {
    throw new TagentError("invalid_argument", "Both --shell and a program were given", "Give one of them.");
  }
  const request = asCaller(
    {
      ...same,
      shell: program ?? shell,
      args,
      rows: rows || undefined,
      cols: cols || undefined,
      runtime,
      oci_runtime: ociRuntime,
      mounts: mount,
      pids_limit: pidsLimit,
      git_name: gitName,
      git_email: gitEmail,
    },
    caller,
  );
  const reply = await context.call("pty/start", request, { progress: context.err });
  await print(context, flags, reply, reply.id);
}

export function mounts(text: string, earlier: Mounts = []): Mounts {
  const [, source, target, mode] = /^(.+?):(\/.*?)(?::(r[ow]))?$/.exec(text) ?? [];
  if (!source || !target || target.includes(":")) reject("It must be host:/inside or host:/inside:ro.");
  return [...earlier, { source, target, read_only: mode === "ro" }];
}
