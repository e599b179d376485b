import { basename, join } from "node:path/posix";
import { z } from "zod";
import { LIMITS } from "../../../protocol/limits.ts";
import { Refusal } from "./errors.ts";
import { facts, noDirectory, path } from "./file-tools.ts";
import { type Route, route } from "./route.ts";

const PAGE_SIZE = 100;
const NO_DIRECTORY = noDirectory("Search directory not found");

const globs = (meaning: string): z.ZodOptional<z.ZodArray<z.ZodString>> =>
  z.array(z.string()).optional().describe(meaning);
const maxResults = z.int().min(1).max(LIMITS.searchResults).default(50).describe("Stop after this many matches.");
const entryType = z.enum(["file", "directory", "any"]).default("any").describe("Which kind of entry to return.");
const showHidden = z.boolean().default(false).describe("Also search what begins with a dot.");
const pageSize = z.int().min(1).max(PAGE_SIZE).describe("Return at most this many results.");

const grepSearch = route({
  method: "GET",
  url: "/files/grep",
  tool: {
    id: "grep_search",
    summary: "Search the content of files",
    description: "Find the lines that match, in a file or all text files below a directory, with their line numbers.",
  },
  query: z.object({
    query: z.string().describe("The regular expression or text to find."),
    path: path("The directory or file to search").default("."),
    regex: z.boolean().default(true).describe("False takes the query as plain text."),
    case_insensitive: z.boolean().default(false).describe("Ignore the case of letters."),
    include: globs("Search only files whose name matches one of these, such as *.py."),
    match_per_line: z.boolean().default(true).describe("False returns only the names of the files that match."),
    max_results: maxResults,
  }),
  failures: { not_found: [404, "Search path not found"] },
  run: async ({ query: given, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const { query, regex, include, case_insensitive: caseInsensitive, match_per_line: matchPerLine } = given;
    const path = absolute(given.path);
    const search = { query, regex, include, caseInsensitive, matchPerLine, maxResults: given.max_results };
    const { matches, truncated } = await files.grep(path, search, signal);
    return { query, path, matches: matchPerLine ? matches : matches.map(({ file }) => ({ file })), truncated };
  },
});

const globSearch = route({
  method: "GET",
  url: "/files/glob",
  tool: {
    id: "glob_search",
    summary: "Find files by name",
    description: "Find the files and directories below a directory whose name or relative path matches a pattern.",
  },
  query: z.object({
    pattern: z.string().describe("A pattern such as *.py, with *, ? and [set]. * also matches /."),
    path: path("The directory to search").default("."),
    exclude: globs("Leave out what matches one of these, such as node_modules/*."),
    type: entryType,
    max_results: maxResults,
  }),
  failures: NO_DIRECTORY,
  run: async ({ query: { pattern, exclude, type, ...query }, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const path = absolute(query.path);
    const search = { pattern, exclude, type, maxResults: query.max_results };
    const { matches, truncated } = await files.glob(path, search, signal);
    return { pattern, path, matches: matches.map((match) => ({ path: match.path, ...facts(match) })), truncated };
  },
});

const searchFiles = route({
  method: "GET",
  url: "/files/search",
  tool: {
    id: "search_files",
    summary: "Find files by a part of their name",
    description: "Find files and directories by a part of their name, best match first. It skips what git ignores.",
  },
  query: z.object({
    query: z.string().default("").describe("Plain text, in any case."),
    path: path("The directory to search").default("."),
    limit: pageSize.default(20),
    type: entryType,
    show_hidden: showHidden,
  }),
  failures: NO_DIRECTORY,
  run: async ({ query: { query, limit, type, ...given }, visitor, signal }) => {
    const { files, absolute } = await visitor.enter();
    const root = absolute(given.path);
    const search = { text: query.trim(), limit, type, showHidden: given.show_hidden };
    const { results, truncated } = await files.searchNames(root, search, signal);
    return {
      results: results.map((entry) => ({ ...placeOf(root, entry.relative), ...facts(entry) })),
      truncated: truncated || undefined,
    };
  },
});

const matchFiles = route({
  method: "GET",
  url: "/files/matches",
  tool: {
    id: "match_files",
    summary: "Find files by name and content",
    description:
      "Find a text in the names, paths and content of files, names first, with the first matching lines of each file. " +
      "It skips what git ignores.",
  },
  query: z.object({
    query: z.string().describe("Plain text, in any case."),
    path: path("The directory to search").default("."),
    show_hidden: showHidden,
    offset: z.int().min(0).default(0).describe("Skip this many results: the last `next_offset`."),
    limit: pageSize.default(PAGE_SIZE),
  }),
  failures: NO_DIRECTORY,
  run: async ({ query: { query, offset, limit, ...given }, visitor, signal }) => {
    if (query.trim() === "") throw new Refusal(400, "Query must not be blank");
    const { files, absolute } = await visitor.enter();
    const root = absolute(given.path);
    const search = { text: query.trim(), offset, limit, showHidden: given.show_hidden };
    const { results, hasMore, truncated } = await files.searchProject(root, search, signal);
    return {
      results: results.map(({ entry, isNameMatch, lines }) => ({
        ...placeOf(root, entry.relative),
        relative_path: entry.relative,
        type: facts(entry).type,
        name_match: isNameMatch,
        content_matches: lines,
      })),
      next_offset: hasMore ? offset + limit : null,
      truncated: truncated || undefined,
    };
  },
});

export const searchTools: Route[] = [grepSearch, globSearch, searchFiles, matchFiles];

function placeOf(root: string, relative: string): { path: string; name: string } {
  return { path: join(root, relative), name: basename(relative) };
}
