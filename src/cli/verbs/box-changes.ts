// The verbs for a box's copy of a directory. They run in the caller's own process, which has the directory.
import { once } from "node:events";
import type { Command } from "commander";
import type { CreatedWithCopy } from "../../client/work-copy.ts";
import type { Input } from "../../protocol/operations.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";
import { reportLeftOut } from "./copy.ts";

const SHOWN_FILES = 100;

export async function createFromCopy(
  context: Context,
  request: Input<"box/create">,
  path: string,
): Promise<CreatedWithCopy> {
  const { sidecar, cwd, env } = await context.local();
  const { createWithCopy } = await import("../../client/work-copy.ts");
  const options = { progress: context.err };
  const reply = await sidecar.use((connection) => createWithCopy(connection, request, { path, cwd, env }, options));
  reportLeftOut(context, reply);
  return reply;
}

export function changeVerbs(box: Command, context: Context): void {
  verb(box, "diff <box>", "Print what has changed in the copy since --copy, committed or not, as a patch", [
    "tagent box diff work | less",
    "tagent box diff work | git apply --stat",
  ]).action(async (name: string, flags: JsonFlag) => {
    if (flags.json) return print(context, flags, await context.call("box/diff", { box: name }));
    const { sidecar, stdout } = await context.local();
    const { readPatch } = await import("../../client/work-copy.ts");
    for await (const chunk of await sidecar.use((connection) => readPatch(connection, name))) {
      if (!stdout.write(stdout.isTTY ? withoutControls(chunk) : chunk)) await once(stdout, "drain");
    }
  });

  verb(box, "apply <box> [directory]", "Bring the changes to the directory that was copied: all of them or none", [
    "tagent box apply work",
    "tagent box apply work ../another-checkout",
  ]).action(async (name: string, path: string | undefined, flags: JsonFlag) => {
    const { sidecar, cwd, env } = await context.local();
    const { applyChanges } = await import("../../client/work-copy.ts");
    const { shown } = await import("../../files/work-copy/paths.ts");
    const applied = await sidecar.use((connection) =>
      applyChanges(connection, name, { path, cwd, env, isRemote: sidecar.isRemote }),
    );
    const { files, kept, withdrawn, directory } = applied;
    const lines = files.slice(0, SHOWN_FILES).map((file) => `  ${file.status.padEnd(8)}  ${shown(file.path)}`);
    if (files.length > SHOWN_FILES) lines.push(`  and ${files.length - SHOWN_FILES} more: --json lists all`);
    for (const file of kept) lines.push(`Kept your later edits to the box's lines in ${shown(file)}`);
    for (const file of withdrawn) lines.push(`Left as it is, though the box no longer changes it: ${shown(file)}`);
    const summary =
      files.length === 0
        ? `Nothing to apply: the box has no changes that ${shown(directory)} lacks`
        : `Changed ${files.length} ${files.length === 1 ? "file" : "files"} in ${shown(directory)}`;
    await print(context, flags, applied, summary, ...lines);
  });
}

/** On a terminal, a box's text could otherwise hide lines from the person who reviews them. */
function withoutControls(chunk: Buffer): Buffer {
  const caret = (control: string): string => `^${String.fromCharCode(control.charCodeAt(0) ^ 64)}`;
  return Buffer.from(chunk.toString("latin1").replace(/[\x00-\x08\x0b-\x1f]/g, caret), "latin1");
}
