import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Files } from "../../src/files/files.ts";
import { Places } from "../../src/places/places.ts";
import { LIMITS, MIB } from "../../src/protocol/limits.ts";
import { loadSettings } from "../../src/settings/settings.ts";
import { lower } from "../support/limits.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
const places = new Places({ settings: await loadSettings(user.env, user.home), cwd: user.home, env: user.env });
const files = new Files((await places.create("local", { key: "files" })).runtime);
const isOver = (promise, limit) =>
  expect(promise).rejects.toMatchObject({ code: "too_large", message: expect.stringMatching(`limit of ${limit}$`) });
const isInvalid = (promise, words) =>
  expect(promise).rejects.toMatchObject({ code: "invalid_argument", message: expect.stringContaining(words) });

test("a path may be only so long", async () => {
  const longest = "/a".repeat(LIMITS.pathBytes / 2);
  expect(await files.stat(longest)).toBeUndefined();
  await isInvalid(files.stat(`${longest}a`), "longer than 4096 bytes");
});

test("a read and a replace hold only so much text", async () => {
  lower({ fileTextBytes: 4 });
  const [fits, long] = [user.writeFile("fits", "abcd"), user.writeFile("long", "abcde")];
  expect(await files.readText(fits)).toMatchObject({ content: "abcd" });
  await isOver(files.readText(long), 4);
  await isOver(files.replace(long, [{ target: "a", replacement: "" }]), 4);
  await isOver(files.replace(fits, [{ target: "a", replacement: "aa" }]), 4);
  expect(await files.replace(fits, [{ target: "a", replacement: "A" }])).toBe(4);
});

test("a replace that has too many items or places changes nothing", async () => {
  lower({ fileCallItems: 2, replacedOccurrences: 2 });
  const path = user.writeFile("letters", "aabbb");
  const all = (target) => ({ target, replacement: target.toUpperCase(), allowMultiple: true });
  await isOver(files.replace(path, [all("a"), all("bbb"), all("A")]), 2);
  await isOver(files.replace(path, [all("a"), all("b")]), 2);
  expect(readFileSync(path, "utf8")).toBe("aabbb");
  await files.replace(path, [all("a"), all("bbb")]);
  expect(readFileSync(path, "utf8")).toBe("AABBB");
});

test("a listing and an archive hold only so many files", async () => {
  lower({ directoryEntries: 2, archiveMembers: 2, fileCallItems: 2 });
  const directory = join(user.home, "few");
  const paths = [user.writeFile("few/a", ""), user.writeFile("few/b", "")];
  expect((await files.list(directory)).entries).toHaveLength(2);
  expect((await buffer(await files.archive(paths))).toString()).toMatch(/^PK/);
  paths.push(user.writeFile("few/c", ""));
  await isOver(files.list(directory), 2);
  await isOver(files.archive(paths), 2);
  await isOver(files.archive([directory]).then(buffer), 2);
});

test("a search is limited in its results, its lines and its globs", async () => {
  const start = "x".repeat(LIMITS.matchedLineLength);
  const path = user.writeFile("lines", `${start}y\n${"y\n".repeat(LIMITS.searchResults)}`);
  const { matches, truncated } = await files.grep(path, { query: "y", maxResults: LIMITS.searchResults });
  expect([matches.length, matches[0].content, truncated]).toEqual([LIMITS.searchResults, start, true]);
  await isInvalid(files.grep(path, { query: "y", maxResults: LIMITS.searchResults + 1 }), "from 1 to 500");

  const within = (length) => files.grep(path, { query: "y", include: ["*".repeat(length)], maxResults: 1 });
  expect((await within(LIMITS.patternLength)).matches).toHaveLength(1);
  await isOver(within(LIMITS.patternLength + 1), LIMITS.patternLength);
});

test("a search looks only at the start of an endless line", async () => {
  lower({ fileTextBytes: 4 });
  // A smaller file is read in one piece.
  const path = user.writeFile("endless", `early${" ".repeat(9 * MIB)}late\nlate\n`);
  const linesWith = async (query) => (await files.grep(path, { query })).matches.map(({ line }) => line);
  expect([await linesWith("early"), await linesWith("late")]).toEqual([[1], [2]]);
});
