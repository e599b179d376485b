import type { Command } from "commander";
import { boxAsCaller } from "../../client/caller.ts";
import type { BoxInfo } from "../../protocol/box-operations.ts";
import { TagentError } from "../../protocol/errors.ts";
import { MIB } from "../../protocol/limits.ts";
import { addContainerFlags, type ContainerFlags, containerFields } from "../container-flags.ts";
import { type Context, forEachName, type JsonFlag, oneLine, print, verb } from "../context.ts";
import { assignments } from "../flags.ts";
import { addKindFlags, chosenKind, type KindFlags } from "../kind-flags.ts";
import { changeVerbs, createFromCopy } from "./box-changes.ts";

const EXAMPLES = `
Examples:
  tagent box create work --copy .      a container with a private copy of this directory
  tagent pty start --box work          a terminal in it
  tagent box checkpoint work clean     save its files
  tagent box restore work clean        go back
  tagent box apply work                take its changes`;

const SHOWN_CHECKPOINTS = 5;

interface CreateFlags extends JsonFlag, KindFlags, ContainerFlags {
  env?: Record<string, string>;
  copy?: string;
}

export function boxVerbs(program: Command, context: Context): void {
  const box = program
    .command("box")
    .description("Keep, save and fork containers that outlive their terminals")
    .addHelpText("after", EXAMPLES);
  const report = (flags: JsonFlag, reply: { warning?: string }, ...lines: string[]): Promise<void> => {
    if (reply.warning && !flags.json) context.err(`[${oneLine(reply.warning, 4096)}]\n`);
    return print(context, flags, reply, ...lines);
  };

  const create = verb(box, "create [name]", "Make a box, and print its name", [
    "tagent box create work --copy .",
    "BOX=$(tagent box create --image node:22 --network none)",
  ])
    .option("-e, --env <KEY=VALUE>", "set a variable; repeatable", assignments)
    .option("--copy <directory>", "give it a private copy at /app, with .git and without what git ignores");
  addContainerFlags(addKindFlags(create, (place) => `make it ${place}`)).action(
    async (name: string | undefined, flags: CreateFlags) => {
      const given = { name, env: flags.env, runtime: chosenKind(flags), ...containerFields(flags) };
      const request = boxAsCaller(given, await context.caller());
      const reply = await (flags.copy === undefined
        ? context.call("box/create", request, { progress: context.err })
        : createFromCopy(context, request, flags.copy));
      await print(context, flags, reply, reply.name);
    },
  );

  verb(box, "list", "List every container that tagent keeps", ["tagent box list --json"]).action(
    async (flags: JsonFlag) => {
      const reply = await context.call("box/list", {});
      await print(context, flags, reply, reply.boxes.map(describe).join("\n") || "No boxes");
    },
  );

  verb(box, "stop <box...>", "End a box's sessions and processes, and keep its files", ["tagent box stop work"]).action(
    (names: string[], flags: JsonFlag) =>
      forEachName(context, names, async (name) => report(flags, await context.call("box/stop", { box: name }))),
  );

  verb(box, "remove [box...]", "Remove boxes with their sessions, files and checkpoints, without a question", [
    "tagent box remove work other",
    "tagent box remove --all",
    "tagent box remove work --checkpoint clean",
  ])
    .option("--all", "every box")
    .option("--checkpoint <name>", "remove only this checkpoint of the box")
    .action(
      async (
        given: string[],
        { all = false, checkpoint, ...flags }: JsonFlag & { all?: boolean; checkpoint?: string },
      ) => {
        if (all === given.length > 0 || (all && checkpoint !== undefined))
          throw new TagentError(
            "invalid_argument",
            "Name the boxes, or give --all alone",
            "`tagent box list` shows them.",
          );
        const names = all ? (await context.call("box/list", {})).boxes.map(({ name }) => name) : given;
        await forEachName(
          context,
          names,
          async (name) => void (await context.call("box/remove", { box: name, checkpoint })),
        );
        await print(context, flags, { ok: true, removed: checkpoint === undefined ? names : undefined });
      },
    );

  verb(box, "checkpoint <box> [name]", "Save a box's files while its programs go on, and print the checkpoint's name", [
    "tagent box checkpoint work before-upgrade",
  ]).action(async (name: string, checkpoint: string | undefined, flags: JsonFlag) => {
    const reply = await context.call("box/checkpoint", { box: name, name: checkpoint });
    await report(flags, reply, reply.name);
  });

  verb(box, "restore <box> <checkpoint>", "Put a checkpoint's files back. The box's terminals get fresh shells", [
    "tagent box restore work before-upgrade",
  ]).action(async (name: string, checkpoint: string, flags: JsonFlag) =>
    report(flags, await context.call("box/restore", { box: name, checkpoint })),
  );

  verb(box, "fork <box> <new>", "Make another box with the same files and settings, and print its name", [
    "tagent box fork work other --checkpoint before-upgrade",
  ])
    .option("--checkpoint <name>", "take the files from this checkpoint (default: as they are now)")
    .action(async (source: string, name: string, flags: JsonFlag & { checkpoint?: string }) =>
      report(flags, await context.call("box/fork", { box: source, name, checkpoint: flags.checkpoint }), name),
    );

  changeVerbs(box, context);
}

function describe({ name, state, image, sessions, checkpoints, bytes, copy_of, used_by, created_at }: BoxInfo): string {
  const earlier = checkpoints.length > SHOWN_CHECKPOINTS ? `(${checkpoints.length - SHOWN_CHECKPOINTS} more),` : "";
  const details = Object.entries({
    created: `${new Date(created_at).toISOString().slice(0, 16)}Z`,
    sessions: sessions.join(","),
    checkpoints: earlier + checkpoints.slice(-SHOWN_CHECKPOINTS).join(","),
    disk: bytes > 0 && `${Math.ceil(bytes / MIB)}MiB`,
    copy_of: copy_of && oneLine(copy_of, 4096),
    used_by: used_by && oneLine(used_by),
  });
  return ["", name, state, image, ...details.flatMap(([key, value]) => (value ? `${key}=${value}` : []))].join("  ");
}
