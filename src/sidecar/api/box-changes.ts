// The changes in a box's copy, for `diff` and `apply`.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { renameSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import type { Comparison } from "../../files/work-copy/diff.ts";
import { WORK_DIRECTORY } from "../../files/work-copy/paths.ts";
import type { Places } from "../../places/places.ts";
import { attempt } from "../../protocol/attempt.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Input, Reply } from "../../protocol/operations.ts";

/** A stopped box is started for the comparison, and stopped again. */
export async function withChanges<Result>(
  places: Places,
  name: string,
  signal: AbortSignal | undefined,
  use: (comparison: Comparison) => Promise<Result>,
): Promise<Result> {
  const { compare } = await import("../../files/work-copy/diff.ts");
  const directory = copyDirectory(places, name);
  const box = places.boxes.get(name);
  const wasStopped = box.details.stopped_at !== undefined;
  const { runtime, release } = await places.boxes.hold(name);
  try {
    const { backup } = box.details.copy ?? {};
    if (backup) await (await import("../../files/work-copy/backup.ts")).recover({ runtime, signal }, directory, backup);
    return await compare({ runtime, signal }, directory, use);
  } finally {
    await release();
    // If this fails, the idle timeout stops the box.
    if (wasStopped) await box.stop("it ran only for a diff").catch(() => {});
  }
}

export async function describeChanges(
  places: Places,
  { box, max_bytes: most = LIMITS.patchReplyBytes, binary = true, offset = 0, path: given = "." }: Input<"box/diff">,
  signal: AbortSignal | undefined,
): Promise<Reply<"box/diff">> {
  const { describeChange } = await import("../../files/work-copy/bundle.ts");
  const { readRange } = await import("../../files/work-copy/read-range.ts");
  const only = relative(WORK_DIRECTORY, resolve(WORK_DIRECTORY, given));
  if (/^\.\.(\/|$)/.test(only))
    throw new TagentError("invalid_argument", `${given} is outside the copy`, `Name a path in ${WORK_DIRECTORY}.`);
  return withChanges(places, box, signal, async ({ changes, writePatch }) => {
    const path = await writePatch({ binary, only });
    const bytes = statSync(path).size;
    if (offset > 0 && offset >= bytes)
      throw new TagentError("invalid_argument", `The patch has only ${bytes} bytes now`, "Leave out `offset`.");
    const page = Buffer.concat([...readRange(path, offset, Math.min(bytes - offset, most))]);
    const truncated = bytes > offset + most || undefined;
    const patch = truncated ? page.subarray(0, page.lastIndexOf("\n") + 1 || most) : page;
    const exact = truncated || isUtf8(patch) ? undefined : patch.toString("base64");
    return {
      ok: true,
      files: changes.map(describeChange),
      patch: patch.toString(),
      patch_base64: exact,
      bytes,
      truncated,
      next: truncated && offset + patch.length,
    };
  });
}

/** Where the bundle lies that was last sent for a directory, and the one that was last applied to it. */
export function bundlePaths(
  places: Places,
  { box, directory }: Input<"box/applied">,
): { sent: string; applied: string } {
  // A later fork may get the name of a box that has been removed.
  const key = JSON.stringify([box, places.boxes.get(box).details.created_at, directory]);
  const stem = join(copyDirectory(places, box), createHash("sha256").update(key).digest("hex"));
  return { sent: `${stem}.sent`, applied: `${stem}.applied` };
}

export function noteApplied(places: Places, input: Input<"box/applied">): Reply<"box/applied"> {
  const { sent, applied } = bundlePaths(places, input);
  // A repeated call finds it renamed already.
  attempt(() => renameSync(sent, applied));
  return { ok: true };
}

function copyDirectory({ boxes, ledger }: Places, name: string): string {
  const { copy } = boxes.get(name).saved;
  if (copy) return ledger.copyDirectory(copy.id);
  const hint = `Take its files with \`tagent pty cp ${name}:<path> .\`, or make a box with \`tagent box create --copy <directory>\`.`;
  throw new TagentError("invalid_argument", `The box ${name} was not made with --copy, so it has no changes`, hint);
}
