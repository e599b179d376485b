import { z } from "zod";
import { FileError } from "../../../files/file-error.ts";
import type { DirectoryEntry } from "../../../files/files.ts";
import type { FileInfo } from "../../../files/status.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import { mediaType, sendFile } from "./content.ts";
import { type Failures, Refusal } from "./errors.ts";
import { components } from "./openapi.ts";
import { type Route, route } from "./route.ts";

/** Documents that are never read as text. Their text is not extracted, and their source could be mistaken for it. */
export const DOCUMENT = /\.(pdf|docx|odt|xlsx?|ods|pptx|odp|rtf|epub)$/i;

export const NO_FILE: Failures = { not_found: [404, "File not found"], not_a_file: [404, "File not found"] };
export const CHANGE_FAILED: Failures = { permission_denied: [400], not_found: [400], no_space: [400] };

export const path = (what: string): z.ZodString =>
  z.string().describe(`${what}: absolute, or from the working directory.`);
const line = (meaning: string): z.ZodOptional<z.ZodInt> => z.int().min(1).optional().describe(meaning);

const writeRequest = z
  .object({ path: path("The file"), content: z.string().describe("All the text that the file is to hold.") })
  .register(components, { id: "WriteRequest" });

const replacementChunk = z
  .object({
    target: z.string().describe("The exact text to find, with its whitespace. It may span lines."),
    replacement: z.string().describe("The text to put in its place."),
    start_line: line("Search only from this line on; the first is 1."),
    end_line: line("Search only up to and including this line."),
    allow_multiple: z.boolean().default(false).describe("Replace every occurrence. Otherwise several are an error."),
  })
  .register(components, { id: "ReplacementChunk" });

const replaceRequest = z
  .object({
    path: path("The file"),
    replacements: z.array(replacementChunk).describe("Applied in order, each to the result of the one before."),
  })
  .register(components, { id: "ReplaceRequest" });

/** The routes by which a model reads and changes files. */
export function fileTools(settings: OpenTerminalSettings): Route[] {
  return [listFiles, readFile(settings), displayFile, writeFile, replaceContent];
}

const listFiles = route({
  method: "GET",
  url: "/files/list",
  tool: {
    id: "list_files",
    summary: "List a directory",
    description:
      "List a directory's entries, hidden ones included, with their type, size, times and whether they are writable.",
  },
  query: z.object({ directory: path("The directory").default(".") }),
  failures: noDirectory("Directory not found"),
  run: async ({ query, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const dir = absolute(query.directory);
    const { writable, entries } = await files.list(dir, signal);
    const describe = (entry: DirectoryEntry): object => ({
      name: entry.name,
      ...facts(entry),
      created: entry.created ?? null,
      writable: entry.writable,
    });
    return { dir, writable, entries: entries.map(describe) };
  },
});

function readFile({ binaryMimePrefixes }: OpenTerminalSettings): Route {
  return route({
    method: "GET",
    url: "/files/read",
    tool: {
      id: "read_file",
      summary: "Read a file",
      description:
        "Read a text file, or a range of its lines, or look at an image. The user does not see the result: " +
        "display_file shows them a file. For PDF and office documents, extract the text with a command.",
    },
    query: z.object({
      path: path("The file"),
      start_line: line("The first line to return; the first of the file is 1."),
      end_line: line("The last line to return. Default: the file's last."),
    }),
    failures: NO_FILE,
    run: async ({ query, visitor, signal, reply }) => {
      const { files, absolute } = await visitor.enter();
      const path = absolute(query.path);
      const type = await mediaType(path);
      const maySendRaw = binaryMimePrefixes.some((prefix) => type.startsWith(prefix));
      const unlessBinary = (error: unknown): undefined => {
        if (!(error instanceof FileError && error.kind === "binary")) throw error;
      };
      const range = { startLine: query.start_line, endLine: query.end_line };
      const text = DOCUMENT.test(path) ? undefined : await files.readText(path, range, signal).catch(unlessBinary);
      // If the file may be sent raw, trust only Unicode: nearly any bytes pass for text in one of the older encodings.
      if (text && (!maySendRaw || text.encoding.startsWith("utf-"))) {
        return { path, total_lines: text.totalLines, content: text.content };
      }
      if (maySendRaw) return sendFile(files, path, reply, signal);
      const info = await files.stat(path, signal);
      if (info?.type !== "file") throw new Refusal(404, "File not found");
      throw new Refusal(415, `Unsupported binary file type: ${type} (${info.size} bytes)`);
    },
  });
}

const displayFile = route({
  method: "GET",
  url: "/files/display",
  tool: {
    id: "display_file",
    summary: "Show a file to the user",
    description: "Open a file in the user's viewer. It does not return the content: read_file does that.",
  },
  query: z.object({ path: path("The file") }),
  run: async ({ query, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const path = absolute(query.path);
    return { path, exists: (await files.stat(path, signal))?.type === "file" };
  },
});

const writeFile = route({
  method: "POST",
  url: "/files/write",
  tool: {
    id: "write_file",
    summary: "Write a file",
    description:
      "Create or overwrite a text file with exactly this content, as UTF-8, making its directories. To change a part " +
      "and keep the file's encoding and line ends, use replace_file_content.",
  },
  body: writeRequest,
  failures: CHANGE_FAILED,
  run: async ({ body, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const path = absolute(body.path);
    return { path, size: await files.write(path, body.content, signal) };
  },
});

const replaceContent = route({
  method: "POST",
  url: "/files/replace",
  tool: {
    id: "replace_file_content",
    summary: "Replace text in a file",
    description: "Replace exact pieces of text in a file. If any replacement fails, the file stays as it was.",
  },
  body: replaceRequest,
  failures: { ...CHANGE_FAILED, ...NO_FILE },
  run: async ({ body, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const path = absolute(body.path);
    const replacements = body.replacements.map(({ target, replacement, ...scope }) => ({
      target,
      replacement,
      startLine: scope.start_line,
      endLine: scope.end_line,
      allowMultiple: scope.allow_multiple,
    }));
    return { path, size: await files.replace(path, replacements, signal) };
  },
});

export function noDirectory(detail: string): Failures {
  return { not_found: [404, detail], not_a_directory: [404, detail] };
}

export function facts({ type, size, modified }: FileInfo): Pick<FileInfo, "type" | "size" | "modified"> {
  return { type: type === "directory" ? type : "file", size, modified };
}
