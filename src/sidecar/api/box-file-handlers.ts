import { resolve } from "node:path/posix";
import { FileError } from "../../files/file-error.ts";
import { Files } from "../../files/files.ts";
import { readPage } from "../../files/page.ts";
import { takeRestartNotice } from "../../places/box.ts";
import type { Places } from "../../places/places.ts";
import type { BOX_FILE_OPERATIONS } from "../../protocol/box-file-operations.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS, MIB } from "../../protocol/limits.ts";
import { expandHome } from "../../sessions/starting/launch.ts";
import type { Handlers } from "./call.ts";
import { mayBeDone } from "./repeats.ts";

export function boxFileHandlers(places: Places): Pick<Handlers, keyof typeof BOX_FILE_OPERATIONS> {
  /** Holds the box during `work`, which gets the absolute path. */
  async function onFile<Fields>(
    { box, path: given }: { box: string; path: string },
    work: (files: Files, path: string) => Promise<Fields>,
  ): Promise<{ ok: true; path: string; notice?: string } & Fields> {
    const { runtime, place, release } = await places.boxes.hold(box);
    try {
      const path = resolve(runtime.cwd, (await expandHome(runtime, given)) ?? given);
      const fields = await work(new Files(runtime), path).catch((error: unknown) =>
        Promise.reject(reword(error, path)),
      );
      return { ok: true, path, notice: takeRestartNotice({ place, runtime }), ...fields };
    } finally {
      await release();
    }
  }
  return {
    "box/read-file": ({ from, to, max_bytes = LIMITS.filePageBytes, ...file }, { signal }) =>
      onFile(file, async (files, path) => {
        const page = await readPage(files, path, { startLine: from, endLine: to, maxBytes: max_bytes }, signal);
        if ("data" in page) return { bytes: page.size, media_type: page.mediaType, data: page.data.toString("base64") };
        const { size: bytes, content, encoding, endLine, totalLines, isCut, next } = page;
        return { bytes, content, encoding, to: endLine, total_lines: totalLines, truncated: isCut || undefined, next };
      }),
    "box/write-file": ({ content, ...file }, { signal }) =>
      onFile(file, async (files, path) => {
        if (file.path.endsWith("/")) throw new FileError("not_a_file", `${file.path} names a directory`);
        return { bytes: await files.write(path, content, signal) };
      }),
    "box/edit-file": ({ old_text: target, new_text: replacement, replace_all, ...file }, { signal, attempt }) => {
      // The new text may contain the old one, so a second try could change the file twice.
      if (attempt?.isRepeat) throw mayBeDone("Read the file to see whether it was edited");
      return onFile(file, async (files, path) => ({
        bytes: await files.replace(path, [{ target, replacement, allowMultiple: replace_all }], signal),
      }));
    },
  };
}

/** Puts a file's error in the terms of these operations. */
function reword(error: unknown, path: string): unknown {
  if (!(error instanceof FileError)) return error;
  const { kind, code, message } = error;
  if (kind === "target_not_found") {
    const hint = "Nothing was changed. Read the file again, and copy the text exactly, with its indentation.";
    return new TagentError(code, `old_text is not in ${path}`, hint);
  }
  if (kind === "ambiguous_target") {
    const hint = "Nothing was changed. Add lines around it until it is unique, or set `replace_all`.";
    return new TagentError(code, `old_text occurs more than once in ${path}`, hint);
  }
  const pictures = `Of binary files, only a PNG, JPEG, GIF or WebP of up to ${LIMITS.filePictureBytes / MIB} MiB can be read.`;
  return kind === "binary" ? new TagentError(code, message, `Use a command. ${pictures}`) : error;
}
