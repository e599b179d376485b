// What `--copy` takes from a directory.
import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { lower } from "../../support/limits.ts";
import { asNonRoot, Rig, TREE } from "./rig.ts";

const REPOSITORY = `git init -q -b main; mkdir -p sub/deep; printf '*.log\\nbuild/\\n' >.gitignore
  for file in a gone sub/b sub/deep/c sub/tracked.log; do echo "$file" >"$file"; done
  git add -f .; git commit -qm first`;

test("a repository brings its edits, new files and .git, and nothing that git ignores", async () => {
  const rig = new Rig();
  rig.sh(
    "work",
    `${REPOSITORY}; rm gone; echo edit >>a; echo staged >staged; git add staged
    mkdir -p build new/build new/empty/deeper ~/.config/git; echo mine >>.git/info/exclude; echo '*.swp' >~/.config/git/ignore
    touch build/x new/build/x new/y.log new/z mine a.swp $'caf\\xe9' $'two\\nlines'
    git config core.fsmonitor "touch $HOME/ran; false"`,
  );
  rig.sh("app", "mkdir old; touch old/file .hidden");
  await rig.copy();
  expect(rig.sh(".", "ls")).not.toContain("ran");
  const files = [
    ".gitignore",
    "a",
    "café",
    "lines",
    "new/z",
    "staged",
    "sub/b",
    "sub/deep/c",
    "sub/tracked.log",
    "two",
  ];
  expect(rig.copied()).toEqual(files);
  expect(rig.sh("app", "find . -name .git -prune -o -type d -empty -print")).toBe("./new/empty/deeper\n");
  const status = "git -c core.fsmonitor= status --porcelain; git log --oneline";
  expect(rig.sh("app", status)).toBe(rig.sh("work", status));
  expect((await rig.diff()).files).toEqual([]);
});

test("a subdirectory follows the rules above it, also for the box's new files", async () => {
  const rig = new Rig();
  rig.sh("work", `${REPOSITORY}; echo /sub/secret >>.gitignore; touch sub/secret sub/x.log`);
  await rig.copy("work/sub");
  expect(rig.copied()).toEqual(["b", "deep/c", "tracked.log"]);
  rig.sh("app", "mkdir build; touch secret deep/secret y.log build/out; echo more >>tracked.log");
  expect(await rig.apply("work/sub")).toEqual(["added deep/secret", "modified tracked.log"]);
  expect(rig.sh("work", "git diff --cached; cat sub/tracked.log")).toBe("sub/tracked.log\nmore\n");
});

test("a plain directory follows its .gitignore, as does one that its repository ignores", async () => {
  const rig = new Rig();
  rig.sh("work", "echo '*.o' >.gitignore; touch a a.o; mkdir junk; touch junk/.git junk/b");
  await rig.copy();
  expect(rig.copied()).toEqual([".gitignore", "a", "junk/b"]);
  expect(rig.sh("work", "ls -A")).toBe(".gitignore\na\na.o\njunk\n");
  rig.sh(".", "rm -r baseline; git init -q; echo '*' >.gitignore");
  await rig.copy();
  expect(rig.copied()).toEqual([".gitignore", "a", "junk/b"]);
});

test("submodules and nested repositories come with their own rules and history", async () => {
  const rig = new Rig();
  rig.sh(".", `mkdir lib; cd lib; git init -q; echo '*.o' >.gitignore; touch l.log; git add .; git commit -qm lib`);
  rig.sh(
    "work",
    `${REPOSITORY}; git -c protocol.file.allow=always submodule -q add ../lib module; git commit -qm module
    git clone -q ../lib vendor/nested; git clone -q ../lib build/ignored; touch {module,vendor/nested}/{new,x.o}`,
  );
  await rig.copy();
  rig.sh(".", "mv work moved; rm -rf lib");
  expect(rig.copied().filter((path) => /^(module|vendor|build)/.test(path))).toEqual(
    ["module", "vendor/nested"].flatMap((top) => [".gitignore", "l.log", "new"].map((name) => `${top}/${name}`)),
  );
  for (const top of ["module", "vendor/nested"]) expect(rig.sh(`app/${top}`, "git status -s")).toBe("?? new\n");
});

test.each([
  ["a linked worktree", "git worktree add -q -b other ../part", "part", "other"],
  ["a clone that borrows objects", "git clone -q --shared . ../part", "part", "main"],
  [
    "a submodule",
    "git clone -q . ../up; git -c protocol.file.allow=always submodule -q add ../up part",
    "work/part",
    "main",
  ],
])("%s gets a .git that stands alone", async (_name, make, directory, branch) => {
  const rig = new Rig();
  rig.sh("work", `${REPOSITORY}; ${make}`);
  rig.sh(directory, "echo edit >>a; git add a");
  await rig.copy(directory);
  rig.sh(".", "rm -rf work part up");
  const report = "git status -sb | sed 's/[.][.][.].*//'; git commit -qm second; git fsck 2>&1; git log --format=%s";
  expect(rig.sh("app", report)).toBe(`## ${branch}\nM  a\nsecond\nfirst\n`);
});

test("a link in place of a tracked directory is copied as a link, and a socket is left behind", async () => {
  const rig = new Rig();
  rig.sh("work", `${REPOSITORY}; mv sub ../outside; ln -s ../outside sub`);
  const server = createServer().listen(`${rig.home}/work/.git/socket`);
  onTestFinished(() => void server.close());
  await once(server, "listening");
  expect(await rig.copy()).toEqual([{ path: ".git/socket", reason: "socket" }]);
  expect(rig.sh("app", TREE)).toBe(rig.sh("work", TREE));
});

test.each(["tar", "busybox"])("an empty directory can be copied with %s", async (tools) => {
  const rig = new Rig(tools);
  await rig.copy();
  rig.sh("app", "echo new >file");
  expect(await rig.apply()).toEqual(["added file"]);
});

test.each(["file", "directory"])("a %s that cannot be read fails the copy", async (name) => {
  const rig = new Rig();
  rig.sh("work", `echo x >file; mkdir directory; chmod 0 ${name}`);
  await expect(asNonRoot(rig, () => rig.copy())).rejects.toThrow(new RegExp(`permission denied.*${name}`, "i"));
});

test("a mount that a link in the image puts at /app is not emptied", async () => {
  const rig = new Rig();
  rig.sh(".", "mkdir -p mounted/src; touch mounted/src/precious; rmdir app; ln -s mounted/src app");
  await expect(rig.copy("work", [`${rig.home}/mounted`])).rejects.toThrow(/it lies in the mount at/);
  expect(rig.sh("mounted", "ls src")).toBe("precious\n");
});

test.each([{ workCopyFiles: 1 }, { workCopyBytes: 3 }])("a copy over the limit %o is refused", async (limits) => {
  const rig = new Rig();
  rig.sh("work", "echo 1 >a; echo 2 >b");
  lower(limits);
  await expect(rig.copy()).rejects.toMatchObject({ code: "too_large" });
});
