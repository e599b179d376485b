import type { Command } from "commander";
import { asCaller } from "../../client/caller.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { addContainerFlags, type ContainerFlags, containerFields } from "../container-flags.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";
import { assignments, dimension } from "../flags.ts";
import { addKindFlags, chosenKind, type KindFlags } from "../kind-flags.ts";

interface StartFlags extends JsonFlag, KindFlags, ContainerFlags {
  rows?: number;
  cols?: number;
  shell?: string;
  cwd?: string;
  name?: string;
  env?: Record<string, string>;
  pager?: boolean;
  ssh?: string;
  join?: string;
  box?: string;
  container?: string;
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
  addKindFlags(command, (place) => `run in ${place}, removed when its last session is stopped`)
    .option("--box <name>", "run in that box, and start it if it is stopped")
    .option("--container <name>", "run in a running container that is someone else's, and never stop or remove it")
    .option("--join <id>", "run in that session's container, or on its ssh connection");
  addContainerFlags(command).action((program: string[], flags: StartFlags) => start(context, program, flags));
}

async function start(context: Context, [program, ...args]: string[], flags: StartFlags): Promise<void> {
  const caller = await context.caller();
  const { name, cwd, env, pager, ssh, join, box, rows, cols, shell } = flags;
  if (program !== undefined && shell !== undefined) {
    throw new TagentError("invalid_argument", "Both --shell and a program were given", "Give one of them.");
  }
  const place = { ssh, join, box, container: flags.container, runtime: chosenKind(flags), ...containerFields(flags) };
  const size = { rows: rows || undefined, cols: cols || undefined };
  const request = asCaller({ name, shell: program ?? shell, args, cwd, env, pager, ...size, ...place }, caller);
  const reply = await context.call("pty/start", request, { progress: context.err });
  if (reply.notice && !flags.json) context.err(`[${reply.notice}]\n`);
  await print(context, flags, reply, reply.id);
}
