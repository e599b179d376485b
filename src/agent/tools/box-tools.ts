// The tools that a confined client gets for its box. None takes a box's name, so none can reach another box.
import type { ChangedFile } from "../../protocol/box-operations.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { OPERATIONS, type Reply } from "../../protocol/operations.ts";
import { type TerminalTool, tool } from "./terminal-tool.ts";
import { told } from "./wording.ts";

/** How many of a box's checkpoints are named in a result. */
const LISTED_CHECKPOINTS = 100;
/** The part of a reader's budget that is kept for the list of files before a long patch. */
const LISTED_FILES_BYTES = 2000;

const { "box/read-file": read, "box/write-file": write, "box/edit-file": edit } = OPERATIONS;
const { "box/checkpoint": checkpoint, "box/restore": restore } = OPERATIONS;
const { "box/diff": diff } = OPERATIONS;

export const BOX_TOOLS: readonly TerminalTool[] = [
  tool({
    name: "box_read_file",
    description: `${read.summary}, in your box. A long text comes in pages.`,
    parameters: read.input.omit({ box: true, max_bytes: true }),
    readOnly: true,
    async run(args, terminals, options) {
      const { readerBytes: max_bytes = LIMITS.readerBytes } = options;
      const { data, ...reply } = await terminals.callBox("box/read-file", { ...args, max_bytes }, options);
      if (data === undefined) return { reply, ...told(reply.content ?? "", describePage(reply, args)) };
      return { reply, text: "", picture: { data, mimeType: reply.media_type ?? "" } };
    },
  }),
  tool({
    name: "box_write_file",
    description: `${write.summary}, in your box.`,
    parameters: write.input.omit({ box: true }),
    async run(args, terminals, options) {
      const reply = await terminals.callBox("box/write-file", args, options);
      return { reply, text: `[wrote ${reply.bytes} bytes to ${reply.path}]` };
    },
  }),
  tool({
    name: "box_edit_file",
    description: `${edit.summary}, in your box.`,
    parameters: edit.input.omit({ box: true }),
    async run(args, terminals, options) {
      const reply = await terminals.callBox("box/edit-file", args, options);
      return { reply, text: `[edited ${reply.path}]` };
    },
  }),
  tool({
    name: "box_checkpoint",
    description: "Save all the files of your box, installed packages too, for box_restore. Programs go on running.",
    parameters: checkpoint.input.omit({ box: true }),
    onlyAdds: true,
    async run(args, terminals, options) {
      const reply = await terminals.callBox("box/checkpoint", args, options);
      const back = `saved; go back to it with: box_restore(checkpoint=${JSON.stringify(reply.name)})`;
      return { reply, text: `[${[back, reply.warning].filter(Boolean).join(". ")}]` };
    },
  }),
  tool({
    name: "box_restore",
    description:
      "Put your box's files back as they were at a checkpoint. Later changes are lost, and all programs end.",
    parameters: restore.input
      .omit({ box: true })
      .extend({ checkpoint: restore.input.shape.checkpoint.optional().describe("Leave it out to list the names") }),
    async run({ checkpoint }, terminals, options) {
      if (checkpoint === undefined) {
        const checkpoints = await terminals.checkpoints();
        return { reply: { ok: true, checkpoints }, text: describeCheckpoints(checkpoints) };
      }
      const reply = await terminals.restore(checkpoint, options);
      const fresh = "restored; every program has ended, and each terminal has a fresh shell in its first directory";
      return { reply, text: `[${[fresh, reply.warning].filter(Boolean).join(". ")}]` };
    },
  }),
  tool({
    name: "box_diff",
    description: "Show your changes to the copy of the user's directory, committed or not, as a patch in pages.",
    parameters: diff.input.pick({ path: true, offset: true }),
    readOnly: true,
    async run(args, terminals, options) {
      const { readerBytes = LIMITS.readerBytes } = options;
      const input = { ...args, max_bytes: readerBytes - LISTED_FILES_BYTES, binary: false };
      const { files, patch_base64: _exact, ...reply } = await terminals.callBox("box/diff", input, options);
      const isStartOfMore = reply.truncated && args.path === undefined && !args.offset;
      const list = isStartOfMore ? listFiles(files) : "";
      return { reply, ...told(list + reply.patch, describePatch(reply, files.length, args)) };
    },
  }),
];

function describePage(page: Reply<"box/read-file">, { from = 1, to: last }: { from?: number; to?: number }): string {
  const { path, bytes, encoding, to, total_lines, truncated, next } = page;
  const total = total_lines ?? `a file of ${bytes} bytes`;
  const notes = [
    to === 0 ? `${path} is empty` : `${path}: lines ${from}-${to} of ${total}`,
    encoding !== "utf-8" && encoding,
    truncated && `line ${to} is too long and was cut, so read its rest with a command`,
    next && `for more, call again with ${JSON.stringify({ from: next, to: last })}`,
  ];
  return `[${notes.filter(Boolean).join("; ")}]`;
}

function describePatch(
  { box, bytes, next }: Pick<Reply<"box/diff">, "bytes" | "next"> & { box: string },
  files: number,
  { path, offset = 0 }: { path?: string; offset?: number },
): string {
  const notes = [
    path !== undefined && bytes === 0 && `no changes in ${path}`,
    files === 0 ? "no changes" : `${files} changed ${files === 1 ? "file" : "files"} in all`,
    (offset > 0 || next) && `this is only bytes ${offset}-${next ?? bytes} of ${bytes}`,
    files > 0 && `the user takes them with: tagent box apply ${box}`,
    next && `for more, call again with ${JSON.stringify({ path, offset: next })}`,
  ];
  return `[${notes.filter(Boolean).join("; ")}]`;
}

/** Names the changed files, so that the model can ask for one instead of paging past a long one. */
function listFiles(files: readonly ChangedFile[]): string {
  let list = "";
  for (const [index, { status, path }] of files.entries()) {
    const line = `${status} ${JSON.stringify(path)}\n`;
    if (Buffer.byteLength(list + line) > LISTED_FILES_BYTES) return `${list}and ${files.length - index} more\n\n`;
    list += line;
  }
  return `${list}\n`;
}

function describeCheckpoints(names: readonly string[]): string {
  if (names.length === 0) return "[nothing was restored; there is no checkpoint yet]";
  const which = names.length > LISTED_CHECKPOINTS ? `the latest of ${names.length} checkpoints` : "the checkpoints";
  return `[nothing was restored; ${which}, oldest first: ${names.slice(-LISTED_CHECKPOINTS).join(", ")}]`;
}
