// The native operations on boxes.
import { z } from "zod";
import { LIMITS } from "./limits.ts";
import { boxName, newContainer, operation, word } from "./operation.ts";
import { count, ok } from "./replies.ts";

const box = z.string().min(1).describe("The box's name");
const checkpoint = z.string().min(1).describe("The name of one of its checkpoints");
const warning = z.string().optional().describe("The box has mounts, whose files are in no checkpoint");

const boxState = z
  .enum(["running", "stopped", "lost", "unknown"])
  .describe("`lost`: its container was removed from outside. `unknown`: its engine does not answer");
export type BoxState = z.output<typeof boxState>;

const boxInfo = z.object({
  name: z.string(),
  state: boxState,
  image: z.string(),
  sessions: z.array(z.string()).describe("Their ids"),
  checkpoints: z.array(z.string()).describe("Their names, oldest first"),
  container: z.string(),
  created_at: z.number(),
  stopped_at: z.number().optional(),
  bytes: count.describe("The disk space of its checkpoints, and of its own files while it is stopped"),
  copy_of: z.string().optional().describe("The directory that was copied into it"),
  used_by: z.string().optional().describe("The API that made it, and for whom: such as open-terminal:ada"),
});
export type BoxInfo = z.output<typeof boxInfo>;

const changedFile = z.object({
  path: z.string(),
  status: z.enum(["added", "modified", "deleted", "renamed"]),
  from: z.string().optional().describe("Its old path"),
});
export type ChangedFile = z.output<typeof changedFile>;

export const BOX_OPERATIONS = {
  "box/create": operation(
    "Make a container or a pod that outlives its terminals and the server",
    {
      name: boxName.optional(),
      temporary: z.boolean().optional().describe("It may go when it stops with nothing written in it"),
      ...newContainer.shape,
    },
    z.object({ ok, name: z.string() }),
  ),
  "box/list": operation("List the boxes", {}, z.object({ ok, boxes: z.array(boxInfo) })),
  "box/start": operation(
    "Start a box if it is stopped",
    { box, if_unused: z.boolean().optional().describe("Take a box with a session or a job in it for running") },
    z.object({
      ok,
      created_at: z.number(),
      notice: z.string().optional().describe("It had been stopped, so its processes are gone"),
    }),
  ),
  "box/stop": operation(
    "End a box's sessions and processes, and keep its files",
    { box, if_unused: z.boolean().optional().describe("Only if no session or job is in it") },
    z.object({
      ok,
      warning: z.string().optional().describe("A stop would lose its files, so it runs on with its processes ended"),
    }),
  ),
  "box/remove": operation(
    "Remove a box with its sessions, its files and its checkpoints",
    { box, checkpoint: checkpoint.optional().describe("Remove only this checkpoint") },
    z.object({ ok }),
  ),
  "box/checkpoint": operation(
    `Save a box's files, while its programs go on. A box may have ${LIMITS.checkpoints} checkpoints`,
    { box, name: boxName.optional().describe("Default: the next number") },
    z.object({ ok, name: z.string(), warning }),
  ),
  "box/restore": operation(
    "Put a checkpoint's files back. The box's processes end, and its terminals get fresh shells",
    { box, checkpoint },
    z.object({ ok, sessions: z.array(z.string()).describe("The ids of those with a fresh shell"), warning }),
  ),
  "box/fork": operation(
    "Make another box with the same files and settings",
    { box, name: boxName, checkpoint: checkpoint.optional().describe("Default: the files as they are now") },
    z.object({ ok, name: z.string(), warning }),
  ),
  "box/diff": operation(
    "Say what has changed in a box's copy of a directory, committed or not",
    {
      box,
      max_bytes: count
        .max(LIMITS.patchReplyBytes)
        .optional()
        .describe("Cut the patch at a line before that. Default: the most allowed"),
      offset: count.optional().describe("Only as `next` gives it"),
      path: word.min(1).optional().describe("Only this file or directory"),
      binary: z.boolean().optional().describe("With false, the patch only says that binary files differ"),
    },
    z.object({
      ok,
      files: z.array(changedFile),
      patch: z.string().describe("For `git apply`"),
      patch_base64: z.string().optional().describe("Its exact bytes, if they are not UTF-8"),
      bytes: count.describe("The size of the whole patch"),
      truncated: z.boolean().optional().describe("`GET /v1/box/patch` gives all of it"),
      next: count.optional().describe("The `offset` of the rest"),
    }),
  ),
  "box/applied": operation(
    "Note that the last reply of `GET /v1/box/changes` has been applied, so that the next apply goes on from there",
    { box, directory: z.string().min(1) },
    z.object({ ok }),
  ),
};
