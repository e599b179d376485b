// The patch of a box's changes.
import { mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { attempt } from "../../../src/protocol/attempt.ts";
import { available } from "../../services/needs.ts";
import { lower } from "../../support/limits.ts";
import { Rig, TREE } from "./rig.ts";

/** Both the patch and `apply` must turn the original into what the box has. */
async function expectRoundTrip(rig: Rig) {
  const { patch, files } = await rig.diff();
  rig.sh(".", "cp -a work patched; rm -rf patched/.git");
  if (patch.length > 0) rig.sh("patched", "git apply", patch);
  await rig.apply();
  const expected = rig.sh("app", TREE);
  expect(rig.sh("patched", TREE)).toBe(expected);
  expect(rig.sh("work", TREE)).toBe(expected);
  return files;
}

describe.each(["tar", "busybox"].filter((tools) => available(tools)))("in a box with %s", (tools) => {
  test("every kind of change is exact, whatever attributes and configuration say", async () => {
    const rig = new Rig(tools);
    const names = `'a b' '"q"' $'new\\nline' ./-dash $'caf\\xe9' 'back\\slash' 'tab\\t' ':(glob)*' $'cr\\r' é ' lead' 'trail '`;
    rig.sh(
      "work",
      `git init -q; git config core.autocrlf true; git config --global diff.noprefix true
      printf '* text=auto eol=lf filter=evil diff=evil\\n' >.gitattributes
      git config --global filter.evil.clean "touch $HOME/ran"; git config --global diff.evil.textconv "touch $HOME/ran"
      printf 'a\\r\\nb\\r\\n' >crlf; printf 'a\\nb\\n' >lf; printf end >open; head -c 3000 /dev/urandom >binary; seq 50 >moved
      for name in ${names} same-size mode to-link to-directory emptied; do echo "old $name" >"$name"; done
      touch empty; ln -s a link; ln -s a link-to-file; ln -s a link-to-directory; mkdir to-file one two; echo x >to-file/x
      echo 1 >one/f; echo 2 >two/f; touch -r one/f two/f`,
    );
    await rig.copy();
    rig.sh(
      "app",
      `printf 'c\\r\\n' >>crlf; printf 'a\\r\\nb\\r\\n' >lf; printf ing >>open; head -c 10 /dev/zero >>binary; mv moved renamed
      for name in ${names}; do echo more >>"$name"; echo "new $name" >"$name.new"; done
      echo 'new same-size' >same-size; touch -r ../work/same-size same-size; chmod +x mode; : >emptied; rm empty; touch new-empty
      ln -sf /etc/passwd to-link; ln -sfn b link; rm -r to-directory to-file link-to-*; echo file >to-file; echo file >link-to-file
      mkdir to-directory link-to-directory; echo in | tee to-directory/in >link-to-directory/in; ln crlf hard
      mv one three; mv two one; mv three two; mkdir -p ${"long/".repeat(40)}; echo deep >${"long/".repeat(40)}file`,
    );
    expect(await expectRoundTrip(rig)).toEqual(expect.arrayContaining(["renamed renamed", "modified same-size"]));
    expect(rig.sh(".", "ls")).not.toContain("ran");
  });

  test("of many files that have been written again, only those that differ are fetched", async () => {
    const rig = new Rig(tools);
    rig.sh("work", "for number in $(seq 100 220); do echo $number >$number; done; echo 1 >'back\\slash'");
    await rig.copy();
    rig.sh("app", "cp -a ../work/* .; echo 151 >150; touch -r ../work/150 150; chmod +x 160");
    lower({ changedFiles: 3 });
    expect((await rig.diff()).files).toEqual(["modified 150", "modified 160"]);
  });

  test("what git ignores, what is in a .git, and a pipe are no part of it", async () => {
    const rig = new Rig(tools);
    rig.sh("work", "echo node_modules/ >.gitignore; echo 1 >kept; echo 2 >piped");
    await rig.copy();
    rig.sh(
      "app",
      `mkdir -p node_modules/x new/dist .git/hooks new/.GIT git~1 $'.g\\xe2\\x80\\x8cit'; echo '!*' >node_modules/x/.gitignore
      echo dist >new/.gitignore; echo kept >>.gitignore; echo more >>kept; rm piped; mkfifo piped
      touch node_modules/x/y new/dist/out new/source .git/hooks/pre-commit new/.GIT/config git~1/config $'.g\\xe2\\x80\\x8cit/config' '.git '`,
    );
    const files = ["modified .gitignore", "modified kept", "added new/.gitignore", "added new/source", "deleted piped"];
    expect((await rig.diff()).files).toEqual(files);
  });
});

test("commits in the box count, with an ignored file that was added by force, and so does a box without its .git", async () => {
  const rig = new Rig();
  rig.sh("work", "git init -q; echo '*.log' >.gitignore; echo 1 >a; git add .; git commit -qm first; echo 2 >>a");
  await rig.copy();
  rig.sh(
    "app",
    "echo 3 >>a; touch x.log y.log scrap; echo scrap >>.git/info/exclude; git add -f a x.log; git commit -qm next",
  );
  rig.sh("work", "rm a");
  const { files, patch } = await rig.diff();
  expect(files).toEqual(["modified a", "added x.log"]);
  expect(patch.toString()).toContain(" 1\n 2\n+3\n");
  rig.sh("app", "rm -rf .git scrap");
  expect((await rig.diff()).files).toEqual(["modified a"]);
});

test("any tree can be turned into any other", async () => {
  const name = fc.constantFrom("a", "b", "-c d", "\xff\n");
  const content = fc.array(fc.constantFrom("x\n", "y\r\n", "\0", "z", "-- \n", "same\n".repeat(20)), { maxLength: 5 });
  const path = fc.array(name, { minLength: 1, maxLength: 3 });
  const tree = fc.array(fc.record({ path, content, mode: fc.constantFrom(0o644, 0o755, 0) }), { maxLength: 10 });
  const plant = (root: string, entries) => {
    const at = (parts: string[]) => Buffer.from([root, ...parts].join("/"), "latin1");
    rmSync(root, { recursive: true });
    mkdirSync(root);
    // An entry whose name is taken is skipped. No link leads anywhere.
    for (const { path, content, mode } of entries) {
      attempt(() => mkdirSync(at(path.slice(0, -1)), { recursive: true }));
      if (mode === 0) attempt(() => symlinkSync(`nowhere/${content.length}`, at(path)));
      else attempt(() => writeFileSync(at(path), content.join(""), { mode, flag: "wx" }));
    }
  };
  const property = fc.asyncProperty(tree, tree, async (before, after) => {
    const rig = new Rig();
    plant(`${rig.home}/work`, before);
    await rig.copy();
    plant(`${rig.home}/app`, after);
    await expectRoundTrip(rig);
  });
  await fc.assert(property, { seed: 1, endOnFailure: true, numRuns: 15 });
});

test.each([
  ["truncate -s 1T huge", {}, "the size of the changed files"],
  ["echo 12345 >a; ln a b; ln a c", { changedBytes: 10 }, "the size of the changed files"],
  ["touch a b c", { changedFiles: 2 }, "the number of changed files"],
  ["touch a b c", { workCopyNameBytes: 200 }, "the length of all names"],
  ["echo pattern >.gitignore", { ignoreRuleBytes: 4 }, "the size of the .gitignore files"],
  ["touch a", { diffMs: 1 }, "it takes longer than"],
])("after `%s`, a diff over the limit %o fails and leaves nothing behind", async (script, limits, cause) => {
  const rig = new Rig();
  await rig.copy();
  rig.sh("app", script);
  lower(limits);
  await expect(rig.diff()).rejects.toMatchObject({ code: "too_large", message: expect.stringContaining(cause) });
  expect(rig.sh("baseline", "ls")).toBe("baseline.json\ncontents\n");
});

test("a baseline that is cut short or gone is reported with the way to the files", async () => {
  const rig = new Rig();
  rig.sh("work", "echo 1 >a");
  await rig.copy();
  for (const damage of [": >baseline/contents", "rm -r baseline"]) {
    rig.sh(".", damage);
    await expect(rig.diff()).rejects.toMatchObject({ code: "not_found", hint: expect.stringContaining("pty cp") });
  }
});
