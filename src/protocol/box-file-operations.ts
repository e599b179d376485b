// The native operations on the files of a box. They act as the box's user, and start a box that is stopped.
import { z } from "zod";
import { LIMITS } from "./limits.ts";
import { operation, text, word } from "./operation.ts";
import { count, ok } from "./replies.ts";

const box = z.string().min(1).describe("The box's name");
const path = word.min(1).describe("Absolute, or from the box's work directory");
const line = z.int().min(1).optional();

const notice = z.string().optional().describe("The box had been stopped, so its processes are gone");
const file = { ok, notice, path: z.string().describe("Absolute"), bytes: count.describe("The file's size") };

export const BOX_FILE_OPERATIONS = {
  "box/read-file": operation(
    "Read a text file, or look at a picture",
    {
      box,
      path,
      from: line.describe("First line, from 1"),
      to: line.describe("Last line"),
      max_bytes: z.int().min(1).max(LIMITS.filePageBytes).optional().describe("Size of one page"),
    },
    z.object({
      ...file,
      content: z.string().optional().describe("Of a text: whole lines, with no BOM and with every line end as LF"),
      encoding: z.string().optional().describe("That of the file, such as utf-8 or windows-1252"),
      to: count.optional().describe("The last line in `content`"),
      total_lines: count.optional().describe("Left out for a large file that goes on"),
      truncated: z
        .boolean()
        .optional()
        .describe("`content` is only the start of one line, which is longer than a page"),
      next: z.int().optional().describe("There is more: ask again with this as `from`"),
      media_type: z.string().optional().describe("Of a PNG, JPEG, GIF or WebP picture"),
      data: z.string().optional().describe("The picture, in base64"),
    }),
  ),
  "box/write-file": operation(
    "Create or replace a file with exactly this text, and make its directories",
    { box, path, content: text },
    z.object(file),
  ),
  "box/edit-file": operation(
    "Replace exact text in a file, and keep its encoding and line ends",
    {
      box,
      path,
      old_text: text.min(1).describe("It must occur exactly once"),
      new_text: text,
      replace_all: z.boolean().optional().describe("Replace every occurrence instead"),
    },
    z.object(file),
  ),
};
