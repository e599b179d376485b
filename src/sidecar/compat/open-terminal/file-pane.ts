import { basename, join, resolve } from "node:path/posix";
import { z } from "zod";
import { type ComparedText, compareTexts } from "../../../files/compare/compare.ts";
import { FileError } from "../../../files/file-error.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import { attachment } from "../../attachment.ts";
import { sendFile } from "./content.ts";
import { Refusal, reword } from "./errors.ts";
import { CHANGE_FAILED, DOCUMENT, NO_FILE } from "./file-tools.ts";
import { type Route, route } from "./route.ts";
import { uploadedFile } from "./upload.ts";

const onePath = z.object({ path: z.string() });

/** The file routes that only Open WebUI's own pages call. */
export function filePane({ fileBrowserRoot }: OpenTerminalSettings): Route[] {
  const getDirectory = route({
    method: "GET",
    url: "/files/cwd",
    run: async ({ visitor }) => {
      const { cwd, home } = await visitor.enter();
      return { cwd, home, root: browserRoot(fileBrowserRoot, home) };
    },
  });
  return [getDirectory, setDirectory, view, serve, makeDirectory, remove, move, upload, archive, compare];
}

function browserRoot(setting: string, home: string): object | undefined {
  if (setting.toLowerCase() === "filesystem") return undefined;
  const path = /^home$/i.test(setting)
    ? home
    : resolve(
        home,
        setting.replace(/^~(?=\/|$)|\{\{home\}\}/g, () => home),
      );
  return { path, label: path === home ? "Home" : basename(path) || path };
}

const setDirectory = route({
  method: "POST",
  url: "/files/cwd",
  body: onePath,
  run: async ({ body, visitor, signal }) => {
    const { files, absolute, remember } = await visitor.enter();
    const cwd = absolute(body.path);
    if ((await files.stat(cwd, signal))?.type !== "directory") throw new Refusal(404, "Directory not found");
    remember(cwd);
    return { cwd };
  },
});

const view = route({
  method: "GET",
  url: "/files/view",
  query: onePath,
  failures: NO_FILE,
  run: async ({ query, visitor, signal, reply }) => {
    const { files, absolute } = await visitor.enter();
    return sendFile(files, absolute(query.path), reply, signal);
  },
});

const serve = route({
  method: "GET",
  url: "/files/serve/*",
  failures: NO_FILE,
  run: (call) => view.run({ ...call, query: { path: `/${call.params["*"]}` } }),
});

const makeDirectory = route({
  method: "POST",
  url: "/files/mkdir",
  body: onePath,
  failures: CHANGE_FAILED,
  run: async ({ body, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const path = absolute(body.path);
    await files.mkdir(path, signal);
    return { path };
  },
});

const remove = route({
  method: "DELETE",
  url: "/files/delete",
  query: onePath,
  failures: { ...CHANGE_FAILED, not_found: [404, "Path not found"] },
  run: async ({ query, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const path = absolute(named(query.path));
    return { path, type: await files.delete(path, signal) };
  },
});

const move = route({
  method: "POST",
  url: "/files/move",
  body: z.object({ source: z.string(), destination: z.string() }),
  failures: {
    ...CHANGE_FAILED,
    not_found: [404, "Source path not found"],
    parent_not_found: [400, "Destination parent directory not found"],
    exists: [409, "Destination already exists"],
  },
  run: async ({ body, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const [source, destination] = [absolute(named(body.source)), absolute(body.destination)];
    await files.move(source, destination, signal);
    return { source, destination };
  },
});

const upload = route({
  method: "POST",
  url: "/files/upload",
  query: z.object({ directory: z.string() }),
  failures: { ...CHANGE_FAILED, permission_denied: [403] },
  run: async ({ query, visitor, signal, request }) => {
    const { files, absolute } = await visitor.enter();
    const { name, content } = await uploadedFile(request.raw);
    const path = join(absolute(query.directory), name);
    try {
      return { path, size: await files.write(path, content, signal) };
    } finally {
      // A client may not read the reply until it has sent everything.
      request.raw.unpipe().resume();
    }
  },
});

const archive = route({
  method: "POST",
  url: "/files/archive",
  body: z.object({ paths: z.array(z.string()) }),
  run: async ({ body, visitor, signal, reply }) => {
    const { files, absolute } = await visitor.enter();
    const paths = body.paths.map(absolute);
    const zip = await files.archive(paths, signal).catch(async (error: unknown) => {
      // The contract names a missing path as it was given.
      for (const path of error instanceof FileError && error.kind === "not_found" ? body.paths : []) {
        if (!(await files.stat(absolute(path), signal))) throw new Refusal(404, `Path not found: ${path}`);
      }
      throw error;
    });
    const name = (paths.length === 1 && basename(paths[0] ?? "")) || "download";
    reply.type("application/zip").header("content-disposition", attachment(`${name}.zip`));
    return zip;
  },
});

const compare = route({
  method: "POST",
  url: "/files/compare",
  body: z.object({ original: z.string(), revised: z.string(), ignore_whitespace: z.boolean().default(false) }),
  failures: { too_large: [422], too_slow: [408] },
  run: async ({ body, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const [original, revised] = [absolute(named(body.original)), absolute(named(body.revised))];
    const read = async (path: string): Promise<ComparedText> => {
      const name = basename(path);
      const unsupported = [422, `${name}: Only text files can be compared.`] as const;
      const missing = [404, `${name}: File not found.`] as const;
      const { content } = await files.readText(path, {}, signal).catch((error: unknown) => {
        throw reword(error, { not_found: missing, not_a_file: missing, binary: unsupported, too_large: [422] });
      });
      if (DOCUMENT.test(path)) throw new Refusal(...unsupported);
      return { name, content };
    };
    const hunks = await compareTexts(await read(original), await read(revised), body.ignore_whitespace, signal);
    const count = (type: string): number => hunks.flatMap(({ lines }) => lines).filter((it) => it.type === type).length;
    const side = (path: string): object => ({ path, name: basename(path), notices: [] });
    return {
      original: side(original),
      revised: side(revised),
      additions: count("added"),
      deletions: count("removed"),
      hunks,
    };
  },
});

/** Refuses an empty path, which would stand for the whole working directory. */
function named(path: string): string {
  if (path === "") throw new Refusal(400, "The path is empty");
  return path;
}
