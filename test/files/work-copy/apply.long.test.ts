// Bringing a box's changes to a directory.
import { expect, test } from "vitest";
import { applyBundles } from "../../../src/files/work-copy/apply.ts";
import { asNonRoot, Rig, TREE } from "./rig.ts";

/** Also sees modes, directories and files that were written again. */
const STATE = `${TREE}; find . -type d -printf '%p %m\\n' -o -printf '%p %m %i\\n' | sort`;

async function copied(script: string) {
  const rig = new Rig();
  rig.sh("work", script);
  await rig.copy();
  return rig;
}

test("the caller's own edits, modes and index survive, and no hook or filter runs", async () => {
  const rig =
    await copied(`git init -q; seq 20 >both; seq 30 60 >moved; echo 1 >mine; echo 1 >private; chmod 600 private moved
    mkdir -p emptied/deep; echo 1 >emptied/deep/file; git add .; git config filter.evil.smudge "touch $HOME/ran"`);
  rig.sh(
    "app",
    `sed -i 2s/$/box/ both; mv moved renamed; echo 2 >>private; chmod 755 private; rm -r emptied
    echo '* filter=evil eol=crlf' >.gitattributes; echo key >key; chmod 600 key`,
  );
  const index = rig.sh("work", "sed -i 5s/$/me/ both moved; echo 2 >>mine; cksum .git/index");
  await rig.apply();
  expect(rig.sh("work", "grep -h '[a-z]' both renamed; cat mine private; stat -c '%n %a' *")).toBe(
    "2box\n5me\n34me\n1\n2\n1\n2\nboth 644\nkey 600\nmine 644\nprivate 700\nrenamed 600\n",
  );
  expect(rig.sh("work", "cksum .git/index; [ ! -e ~/ran ]")).toBe(index);
});

test("a conflict changes nothing, and names every file", async () => {
  const rig = await copied(`for file in clean lines edited-here edited-there; do echo $file >$file; done
    printf '\\0a\\n\\n\\n\\nb\\n' >binary; mkdir full linked; echo f >full/file; echo l >linked/file`);
  rig.sh(
    "app",
    `echo box | tee -a clean lines edited-there linked/file >$'new\\e'; rm -r edited-here full; echo box >full
    sed -i s/a/A/ binary; mkdir blocked; echo 1 >blocked/file; echo 2 >linked/new`,
  );
  rig.sh(
    "work",
    `echo me | tee -a lines edited-here full/mine blocked >$'new\\e'; rm edited-there; sed -i s/b/B/ binary
    mv linked ../outside; ln -s ../outside linked`,
  );
  const before = rig.sh(".", `cd work; ${STATE}; cd ../outside; ${STATE}`);
  const names = 'binary, blocked, edited-here, edited-there, full, lines, linked, linked/file, "new\\u001b"';
  await expect(rig.apply()).rejects.toMatchObject({
    code: "conflict",
    message: `The box's changes conflict with those in ${rig.home}/work: ${names}`,
  });
  expect(rig.sh(".", `cd work; ${STATE}; cd ../outside; ${STATE}`)).toBe(before);
});

test("a second apply brings only what is new, and undoes nothing that no diff shows", async () => {
  const rig = await copied("seq 20 >a; echo b >b; echo c >c; seq 40 70 >d");
  expect(await rig.apply()).toEqual([]);
  rig.sh("app", "sed -i 2s/$/one/ a; echo one | tee -a b new >scrap; rm c; mv d e");
  await rig.apply();
  expect(await rig.apply()).toEqual([]);
  rig.sh("work", "sed -i 15s/$/me/ a; chmod 600 new");
  rig.sh("app", "sed -i s/one/two/ a new; echo b >b; echo c >c; rm scrap");
  const files = ["modified a", "modified new", ...["b", "c", "scrap"].map((path) => `withdrawn ${path}`)];
  expect(await rig.apply()).toEqual(files);
  expect(rig.sh("work", "grep '[a-z]' a; cat scrap new; stat -c %a new")).toBe("2two\n15me\none\ntwo\n600\n");
  rig.sh("app", "mv e f");
  expect(await rig.apply()).toEqual(["deleted e", "added f"]);
});

test("what the caller has thrown away comes again, and what the caller has rewritten is kept or a conflict", async () => {
  const rig = await copied("echo a >a; echo b >b");
  rig.sh("app", "echo box | tee a b");
  await rig.apply();
  rig.sh("work", "echo a >a; echo b >b");
  expect(await rig.apply()).toEqual(["modified a", "modified b"]);

  rig.sh("work", "echo mine >a");
  await expect(rig.apply()).rejects.toThrow(/conflict.*: a$/);
  rig.sh("app", "echo more >>b");
  expect(await rig.apply()).toEqual(["modified b", "kept a"]);
  rig.sh("app", "echo again >a");
  await expect(rig.apply()).rejects.toThrow(/conflict.*: a$/);
});

test("a write that fails halfway is taken back", async () => {
  const rig = await copied(
    "mkdir -p locked to-file/empty; for file in a gone to-link locked/b to-file/c; do echo $file >$file; done",
  );
  rig.sh(
    "app",
    "echo 2 | tee -a a locked/b; rm -r gone to-file; ln -sf a to-link; mkdir -p b/c; echo 3 >b/c/d; echo 4 >to-file",
  );
  rig.sh("work", "chmod a-w locked");
  const before = rig.sh("work", STATE);
  await expect(rig.apply("work", (work) => asNonRoot(rig, work))).rejects.toMatchObject({
    message: "Cannot write locked/b: permission denied",
    hint: expect.stringMatching(/^Nothing was changed/),
  });
  expect(rig.sh("work", STATE)).toBe(before);
});

test("an apply that was killed halfway is finished by the next", async () => {
  const rig = await copied("echo 1 >a; echo 1 >b; seq 20 >moved");
  rig.sh("app", "echo 2 | tee -a a b; mv moved renamed");
  rig.sh("work", "echo 2 >>a; echo me >>moved; cp moved renamed; mkdir .tagent-apply-$$; touch .tagent-apply-$$/old-0");
  expect(await rig.apply()).toEqual(["modified b", "deleted moved"]);
  expect(rig.sh("work", "ls -A; tail -qn1 *")).toBe("a\nb\nrenamed\n2\n2\nme\n");
});

const bundleOf = (...changes: object[]) => Buffer.from(`${JSON.stringify({ version: 1, changes })}\n`);
const FILE = { mode: 0o100644, size: 0 };

test.each([
  ...["../out", "/out", "a/../../out", "a//b", "", "a\0", "\u012e\u012e/out"],
  ...[".git/config", "a/.Git/hooks/x", ".git", "GIT~1/x", ".git. /x", ".git::$INDEX_ALLOCATION/x", "a\\.git\\x"],
  ...[".g\xe2\x80\x8cit/x", "store/hooks/pre-commit", "lib/nested/config", ".tagent-apply-4000000/x"],
])("the path %j is refused, whatever the server has let through", async (path) => {
  const rig = new Rig();
  rig.sh("work", "mkdir -p store lib/nested/HEAD lib/nested/objects lib/nested/refs; echo 'gitdir: store' >.git");
  const bundle = bundleOf({ path: "fine", new: FILE }, { path, new: FILE });
  await expect(applyBundles({ ...rig, cwd: `${rig.home}/work` }, bundle)).rejects.toMatchObject({ code: "forbidden" });
  expect(rig.sh(".", "find . -type f")).toBe("./work/.git\n");
});

test("nothing is written through a link that the same changes bring", async () => {
  const rig = new Rig();
  const changes = bundleOf({ path: "link", new: { mode: 0o120777, size: 6 } }, { path: "link/file", new: FILE });
  const bundle = Buffer.concat([changes, Buffer.from("../app")]);
  await expect(applyBundles({ ...rig, cwd: `${rig.home}/work` }, bundle)).rejects.toThrow(/^Cannot write link/);
  expect(rig.sh(".", "find app work -mindepth 1")).toBe("");
});
