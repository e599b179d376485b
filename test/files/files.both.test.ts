import { execFileSync } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
// Compiled, because a regex runs in a worker thread.
import { Files } from "../../dist/files/files.js";
import { Places } from "../../dist/places/places.js";
import type { Runtime } from "../../dist/runtime/runtime.js";
import { loadSettings } from "../../dist/settings/settings.js";
import { dockerHost, IMAGES } from "../services/docker.ts";
import { available } from "../services/needs.ts";
import { byPlace } from "../support/places.ts";

const scratch = realpathSync(mkdtempSync(`${tmpdir()}/tagent-files-`));
const env = { ...process.env, DOCKER_HOST: dockerHost };
const { provider } = new Places({ settings: await loadSettings({ HOME: scratch }, scratch), cwd: scratch, env });
const host = await (await provider("local")).create({ key: "files" });
const container = async (image, user) => (await provider("docker")).create({ image, user, key: "files" });
afterAll(() => rmSync(scratch, { recursive: true }));

const places = byPlace({
  host: [{ name: "the host", open: () => host, base: scratch, root: process.getuid() === 0 }],
  container: [
    { name: "GNU tools, as a user", open: () => container(IMAGES.tools, "guest"), base: "/tmp", root: false },
    { name: "BusyBox", open: () => container(IMAGES.busybox), base: "/tmp", root: true },
  ],
});

const NAMES = ["\tx", " a b ", "$(x)`y`", "'\"", "*", "-rf", ".dot", "[a]", "a\nb\n", "b\\c", "x|y", "é", "ｚ", "😀"];
const fails = (promise, kind) => expect(promise).rejects.toMatchObject({ kind });

function unzip(bytes) {
  const script = `import io, json, sys, zipfile
z = zipfile.ZipFile(io.BytesIO(sys.stdin.buffer.read()))
print(json.dumps([[n, z.read(n)[:20].decode("latin1"), len(z.read(n))] for n in z.namelist()]))`;
  return JSON.parse(execFileSync("python3", ["-c", script], { input: bytes }).toString());
}

describe.each(places)("files on $name", ({ open, base, root }) => {
  let runtime: Runtime;
  let counted: Runtime;
  let files: Files;
  let dir = base;
  let spawns = 0;

  async function sh(script, ...args) {
    const child = await runtime.spawn({ argv: ["sh", "-ec", script, "sh", ...args], cwd: dir });
    child.stdin.end();
    const [out, error, code] = await Promise.all([text(child.stdout), text(child.stderr), child.closed]);
    expect(code, error).toBe(0);
    return out;
  }
  const bytesOf = async (path) => buffer((await files.read(path)).stream);
  const names = async (path) => (await files.list(path)).entries.map(({ name }) => name);
  const globbed = async (query) => (await files.glob(".", query)).matches.map(({ path }) => path);
  const grepped = async (query, path = ".") =>
    (await files.grep(path, query)).matches.map((m) => `${m.file.slice(dir.length + 1)}:${m.line}:${m.content}`);

  beforeAll(async () => {
    runtime = await open();
  });
  afterAll(() => runtime.destroy());
  beforeEach(async () => {
    const fresh = `${base}/${randomUUID()}`;
    dir = base;
    await sh('mkdir "$1"', fresh);
    dir = fresh;
    const spawn = (program) => {
      spawns++;
      return runtime.spawn(program);
    };
    counted = { record: runtime.record, cwd: dir, spawn };
    files = new Files(counted);
  });

  it("takes any name, and lists in code-point order", async () => {
    await sh('for n do mkdir "./$n"; echo hit > "./$n/$n"; done', ...NAMES);
    const paths = NAMES.map((name) => `${name}/${name}`);
    expect(await names(".")).toEqual(NAMES);
    expect(await globbed({ pattern: "*" })).toEqual([...NAMES, ...paths]);
    expect(await grepped({ query: "hit" })).toEqual(paths.map((path) => `${path}:1:hit`));
    const odd = "-a\n'$x' \\*\n";
    await files.write(`${odd}/${odd}`, "one");
    await files.replace(`${odd}/${odd}`, [{ target: "one", replacement: "two" }]);
    await files.move(`${odd}/${odd}`, `${odd}/-f`);
    expect(await files.realPath(odd)).toBe(`${dir}/${odd}`);
    expect((await files.readText(`${odd}/-f`)).content).toBe("two");
    expect(await files.delete(odd)).toBe("directory");
    await fails(files.stat("a\0b"), "invalid");
  });

  it("follows links, and leaves broken ones out of a listing", async () => {
    await sh("printf abc > f; chmod 640 f; TZ=UTC touch -t 200109090146.40 f; ln -s f l; ln -s no/x bad; ln -s o o");
    const info = { type: "file", size: 3, mode: 0o640, modified: 1e9, writable: true };
    const entries = ["f", "l"].map((name) => ({ name, ...info }));
    expect(await files.list(".")).toMatchObject({ writable: true, entries });
    expect(await files.stat("bad")).toBeUndefined();
    expect(await files.stat("f/x")).toBeUndefined();
    expect(await files.realPath("bad")).toBe(`${dir}/no/x`);
    expect(await files.realPath("/")).toBe("/");
    expect(await names("/")).toContain("dev");
    await fails(files.write("o", "x"), "system");
    await fails(files.list("f"), "not_a_directory");
    await fails(files.readText("none"), "not_found");
    await fails(files.readText("."), "not_a_file");
  });

  it("never waits on a pipe or a device", async () => {
    await sh("mkfifo pipe; ln -s /dev/zero zero; echo hit > z");
    for (const path of ["pipe", "zero"]) {
      await fails(files.read(path), "not_a_file");
      await fails(files.write(path, "x"), "not_a_file");
      await fails(files.archive([path]), "not_a_file");
    }
    expect(await grepped({ query: "hit" })).toEqual(["z:1:hit"]);
  });

  it("keeps mode, owner, symbolic links and hard links", async () => {
    await sh(`echo a > f; ${root ? "chown 12:34 f;" : ""} chmod 751 f; ln -s f l; echo a > h; ln h h2`);
    const state = () => sh("ls -ln f l h | cut -c1-10; ls -ln f | awk '{print $3, $4}'");
    const before = await state();
    const inode = await sh("ls -i f");
    await files.write("l", "new\n");
    expect(await sh("ls -i f"), "replaced by a rename").not.toBe(inode);
    await files.replace("h", [{ target: "a", replacement: "b" }]);
    expect(await sh("cat f h2")).toBe("new\nb\n");
    expect(await state()).toBe(before);
    expect(await names(".")).toEqual(["f", "h", "h2", "l"]);
  });

  it("streams bytes both ways, and keeps the old file if an upload breaks off or is cancelled", async () => {
    const data = randomBytes(3_000_000);
    expect(await files.write("a/b", Readable.from([data]))).toBe(data.length);
    async function* broken() {
      yield data.subarray(0, 1_000_000);
      throw new Error("connection lost");
    }
    await expect(files.write("a/b", broken())).rejects.toThrow("connection lost");
    const stop = new AbortController();
    async function* stalled() {
      yield data.subarray(0, 1_000_000);
      stop.abort();
      await new Promise(() => {});
    }
    await expect(files.write("a/b", stalled(), stop.signal)).rejects.toMatchObject({ name: "AbortError" });
    expect((await bytesOf("a/b")).equals(data)).toBe(true);
    expect(await names("a")).toEqual(["b"]);
    await fails(files.readText("a/b"), "binary");
  });

  it("reads and edits a file from Notepad in its own form", async () => {
    const saved = (content) => Buffer.from(`\uFEFF${content}`, "utf16le");
    await files.write("f", Readable.from([saved("é1\r\n2\r\n3")]));
    expect(await files.readText("f", { startLine: 2 })).toEqual({
      content: "2\n3",
      totalLines: 3,
      encoding: "utf-16le",
    });
    expect(await grepped({ query: "^é1$" }, "f")).toEqual(["f:1:é1"]);
    await files.replace("f", [{ target: "1\n2", replacement: "a\nb\nc" }]);
    expect(await bytesOf("f")).toEqual(saved("éa\r\nb\r\nc\r\n3"));
  });

  it("writes exactly the new text, whatever form the old file had", async () => {
    const forms = [
      Buffer.from("a\r\nb\r\n"),
      Buffer.from("a\rb\r"),
      Buffer.from("\uFEFFa\n"),
      Buffer.from("\uFEFFa\n", "utf16le"),
      Buffer.from("un café\n", "latin1"),
    ];
    for (const old of forms) {
      await files.write("f", Readable.from([old]));
      expect(await files.write("f", "é\ny\n")).toBe(5);
      expect(await bytesOf("f")).toEqual(Buffer.from("é\ny\n"));
    }
    await files.write("f", "\uFEFFa\r\nb\n");
    expect(await bytesOf("f")).toEqual(Buffer.from("\uFEFFa\r\nb\n"));
  });

  it("replaces all or nothing, and loses none of several at once", async () => {
    await sh("printf abcde > f; ln -s f l");
    const upper = (target) => ({ target, replacement: target.toUpperCase() });
    await fails(files.replace("f", [upper("a"), upper("z")]), "target_not_found");
    await Promise.all([..."abcde"].map((c, index) => new Files(counted).replace(index % 2 ? "f" : "l", [upper(c)])));
    expect(await sh("cat f")).toBe("ABCDE");
  });

  it("makes, moves and deletes", async () => {
    await sh("mkdir d; touch d/f g; ln -s d l; ln -s none bad");
    await files.mkdir("x/y");
    await files.mkdir("x/y");
    await fails(files.mkdir("g"), "system");
    await fails(files.move("none", "no/where"), "not_found");
    await fails(files.move("g", "no/where"), "parent_not_found");
    await fails(files.move("g", "d"), "exists");
    await files.move("g", "x/y/h");
    expect([await files.delete("l"), await files.delete("bad")]).toEqual(["file", "file"]);
    await fails(files.delete("l"), "not_found");
    await fails(files.delete(""), "invalid");
    expect(await globbed({ pattern: "*" })).toEqual(["d", "x", "d/f", "x/y", "x/y/h"]);
  });

  it("searches from the top down", async () => {
    await sh(`mkdir -p a/b a-z; printf 'Hit\\r\\nhit.\\n' > z.txt; printf 'hit\\0\\0\\0' > bin; ln -s a link
      for f in a/b/1.py a/z.py a-z/1.txt; do echo hit > $f; done`);
    expect(await grepped({ query: "hit" })).toEqual([
      "z.txt:2:hit.",
      "a/z.py:1:hit",
      "a/b/1.py:1:hit",
      "a-z/1.txt:1:hit",
    ]);
    expect(await grepped({ query: "(?i)\\A(?P<x>h)it", include: ["z.t*"], matchPerLine: false })).toEqual([
      "z.txt:1:Hit",
    ]);
    expect(await grepped({ query: "T.", regex: false, caseInsensitive: true })).toEqual(["z.txt:2:hit."]);
    expect(await grepped({ query: "hit", include: ["*.none"] })).toEqual([]);
    await expect(files.grep(".", { query: "(" })).rejects.toThrow(/^Invalid regex: /);
    expect(await globbed({ pattern: "a*", exclude: ["b", "*.txt"] })).toEqual(["a", "a-z", "a/z.py", "a/b/1.py"]);
    expect(await globbed({ pattern: "*", type: "directory" })).toEqual(["a", "a-z", "link", "a/b"]);
    expect((await files.glob(".", { pattern: "bin", maxResults: 1 })).truncated).toBe(true);
  });

  it("tells when a file was made, if the system's stat does", async () => {
    await sh("touch -t 200109090146.40 f");
    const known = Number(await sh("stat -c %W f 2>/dev/null || stat -f %B f"));
    const [{ created }] = (await files.list(".")).entries;
    expect(created && Math.floor(created)).toBe(known > 0 ? known : undefined);
  });

  it("ranks names, then paths, then content, and pages through them", async () => {
    await sh(`mkdir -p src/hit .dot; touch src/hit/x src/Hits.txt a-hit .dot/hit; printf 'hit\\0\\0\\0' > bin
      printf 'no\\r\\n😀İ HIT\\r\\nhit\\nhit\\nhit\\n' > long.txt; echo hit | tee z hit.md; ln -s z link; mkfifo pipe`);
    const named = async (query) =>
      (await files.searchNames(".", { text: "HIT", limit: 9, type: "any", ...query })).results.map((it) => it.relative);
    expect(await named({})).toEqual(["src/hit", "hit.md", "src/Hits.txt", "a-hit"]);
    expect(await named({ type: "file", showHidden: true, limit: 2 })).toEqual([".dot/hit", "hit.md"]);
    const page = (offset, limit) => files.searchProject(".", { text: "hit", offset, limit });
    const { results } = await page(0, 100);
    expect(results.map(({ entry, isNameMatch, lines }) => `${entry.relative} ${isNameMatch} ${lines.length}`)).toEqual([
      ...["src/hit true 0", "hit.md true 1", "src/Hits.txt true 0", "a-hit true 0", "src/hit/x true 0"],
      ...["z false 1", "long.txt false 3"],
    ]);
    expect(results[6].lines[0]).toEqual({ line: 2, column: 5, text: "😀İ HIT" });
    for (const offset of [0, 3, 4, 5, 6, 7]) {
      const expected = { results: results.slice(offset, offset + 2), hasMore: offset < 5, truncated: false };
      expect(await page(offset, 2)).toEqual(expected);
    }
  });

  it("leaves out what git ignores, in each repository on the way", async ({ skip }) => {
    if (!(await sh("command -v git || :"))) skip("this place has no git");
    await sh(`mkdir -p 'a [1]/deps/x' 'a [1]/src/inner'; touch loose.log; cd 'a [1]'; git init -q; git init -q src/inner
      printf '*.log\\r\\ndeps/\\r\\n' > .gitignore; touch deps/x/y src/é.log src/new kept.log src/inner/own.log
      git add -f kept.log; git config core.fsmonitor "touch '$PWD/ran'"`);
    const all = async (path) =>
      (await files.searchNames(path, { text: "", limit: 99, type: "file", showHidden: true })).results
        .map((entry) => entry.relative)
        .sort();
    const kept = [".gitignore", "kept.log", "src/inner/own.log", "src/new"];
    expect(await all(".")).toEqual([...kept.map((path) => `a [1]/${path}`), "loose.log"]);
    expect(await all("a [1]/src")).toEqual(["inner/own.log", "new"]);
    expect([await all("a [1]/deps"), await all("a [1]/deps/x")]).toEqual([["x/y"], ["y"]]);
  });

  it("searches a big tree in three spawns, and stops when told", async () => {
    await sh("for d in $(seq 20); do mkdir $d; for f in $(seq 100); do echo $d-$f > $d/$f; done; done");
    spawns = 0;
    expect(await grepped({ query: "^9-99$" })).toEqual(["9/99:1:9-99"]);
    expect(spawns).toBe(3);
    expect(await files.grep(".", { query: "-", maxResults: 2 })).toMatchObject({ truncated: true, matches: [{}, {}] });
    await files.write("slow", `${"a".repeat(50)}!`);
    const search = files.grep("slow", { query: "^(a+)+$" }, AbortSignal.timeout(500));
    await expect(search).rejects.toMatchObject({ name: "TimeoutError" });
  });

  it.runIf(available("python3"))("zips trees and large files", async () => {
    await sh(`mkdir -p d/empty d/s; echo 1 > d/é; : > d/s/0; echo 2 > d/s/f.txt; echo 3 > f.txt
      head -c 9000000 /dev/zero > d/big`);
    expect(unzip(await buffer(await files.archive(["d", "f.txt", "d/s/f.txt"])))).toEqual([
      ["d/big", "\0".repeat(20), 9_000_000],
      ["d/é", "1\n", 2],
      ["d/s/0", "", 0],
      ["d/s/f.txt", "2\n", 2],
      ["f.txt", "3\n", 2],
      ["f (2).txt", "2\n", 2],
    ]);
    await fails(files.archive(["d", "none"]), "not_found");
  });

  it("hides paths, through links too", async () => {
    await sh(`mkdir -p home/bob home/bobby; echo hit > home/bob/s; echo hit > home/bobby/f; cd home/bobby
      ln -s ../bob d; ln -s ../bob/s s; ln -s ../bob/new new; ln -s f ok; ln -s none/../s climb`);
    files = new Files(counted, { hidden: (path) => `${path}/`.startsWith(`${dir}/home/bob/`) });
    expect(await names("home")).toEqual(["bobby"]);
    expect(await grepped({ query: "hit" })).toEqual(["home/bobby/f:1:hit", "home/bobby/ok:1:hit"]);
    expect((await buffer(await files.archive(["home"]))).toString("latin1")).not.toMatch(/bob\/|bobby\/s/);
    for (const path of ["home/bob/s", "home/bobby/s", "home/bobby/d/x/y", "home/bobby/new"]) {
      await fails(files.write(path, "x"), "hidden");
    }
    await fails(files.write("home/bobby/climb", "x"), "system");
    await fails(files.move("home", "away"), "hidden");
    await fails(files.delete("home/bobby/d/s"), "hidden");
    expect(await files.delete("home/bobby/d")).toBe("file");
  });

  if (!root) {
    it("has only its user's permissions", async () => {
      await sh("mkdir shut fixed; echo hit | tee secret ro fixed/f; chmod 0 shut secret; chmod 555 ro fixed");
      await fails(files.readText("secret"), "permission_denied");
      await fails(files.readText("shut/x"), "permission_denied");
      await fails(files.list("shut"), "permission_denied");
      await fails(files.write("ro", "x"), "permission_denied");
      await fails(files.write("fixed/new", "x"), "permission_denied");
      await fails(files.archive(["."]).then(buffer), "permission_denied");
      const writable = (await files.list(".")).entries.map(({ name, writable }) => `${name} ${writable}`);
      expect(writable).toEqual(["fixed false", "ro false", "secret false", "shut false"]);
      expect(await files.list("fixed")).toMatchObject({ writable: false, entries: [{ name: "f", writable: true }] });
      await files.write("fixed/f", "hit 2");
      expect(await grepped({ query: "hit" })).toEqual(["ro:1:hit", "fixed/f:1:hit 2"]);
      await sh("rm -f secret");
      await fails(files.archive(["."]).then(buffer), "permission_denied");
      await sh("chmod 700 shut fixed");
    });
  }
});
