// Both ends of a copy, with each kind of tar, as a user who is not root.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { headerOf, type Member } from "../../src/files/copy/header.ts";
import { pack } from "../../src/files/copy/pack.ts";
import { copyPath, namesContents } from "../../src/files/copy/path.ts";
import { withoutReport, withReport } from "../../src/files/copy/report.ts";
import { rewrite } from "../../src/files/copy/rewrite.ts";
import { unpack } from "../../src/files/copy/unpack.ts";
import { available } from "../services/needs.ts";
import { lower } from "../support/limits.ts";

const scratch = realpathSync(mkdtempSync(`${tmpdir()}/tagent-copy-`));
chmodSync(scratch, 0o777);
afterAll(() => void execFileSync("sh", ["-c", 'chmod -R u+rwx "$0"; rm -rf "$0"', scratch]));
const account = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

let cwd: string;
const sh = (script: string) =>
  execFileSync("bash", ["-ec", `umask 022; ${script}`], { cwd, ...account, env: { PATH: process.env.PATH } }).toString(
    "latin1",
  );
beforeEach(() => {
  cwd = mkdtempSync(`${scratch}/case-`);
  chmodSync(cwd, 0o777);
});

/** Runs scripts with `program` in place of these tools. */
function runtimeWith(program: string, tools: string[]) {
  const bin = `${scratch}/${program}`;
  mkdirSync(bin);
  const found = execFileSync("sh", ["-c", `command -v ${program} || :`], { encoding: "utf8" }).trim();
  for (const tool of found ? tools : []) symlinkSync(found, `${bin}/${tool}`);
  return {
    async spawn({ argv: [shell, ...args], env }) {
      const options = { ...account, env: { ...env, PATH: `${bin}:${process.env.PATH}` } };
      const child = spawn(tools.includes("sh") ? `${bin}/sh` : shell, args, options);
      const closed = once(child, "close").then(([code]) => code ?? 137);
      const { stdin, stdout, stderr } = child;
      return { stdin, stdout, stderr, closed, exited: closed, kill: async () => void child.kill("SIGKILL") };
    },
  };
}

const RUNTIMES = {
  tar: runtimeWith("tar", []),
  busybox: runtimeWith("busybox", ["sh", "tar", "find", "grep", "xargs", "mv", "rm", "chmod", "mkdir", "ls"]),
  bsdtar: runtimeWith("bsdtar", ["tar"]),
};

/** Each entry's name, type, mode and number of links, and each file's time and content. */
const describeTree = (directory: string) =>
  sh(`cd '${directory}'; { find . -printf '%p %y %m %n %l\\n'; find . -type f -printf '%p %Ts\\n' -exec cksum {} +; } |
    LC_ALL=C sort`);
const stages = () => sh("find . -name '.tagent-*'");

describe.each(Object.keys(RUNTIMES).filter((program) => available(program)))("a copy with %s", (program) => {
  const runtime = RUNTIMES[program];

  /** `meanwhile` runs while tar is in the middle of the first large file. */
  async function copy(from: string, to: string, meanwhile?: () => unknown) {
    const source = copyPath(cwd, from);
    const { archive, leftOut } = await pack({ runtime }, source);
    async function* watched() {
      let bytes = 0;
      for await (const chunk of archive) {
        if (bytes < 1e6 && bytes + chunk.length >= 1e6) meanwhile?.();
        bytes += chunk.length;
        yield chunk;
      }
    }
    const destination = { ...copyPath(cwd, to), top: source.name, contents: namesContents(from) };
    const notUnpacked = await unpack(runtime, destination, watched()).finally(() => archive.destroy());
    return [...leftOut, ...notUnpacked];
  }

  test("keeps odd names, links, modes and times, also over an earlier copy", async () => {
    sh(`long=$(printf 'n%.0s' {1..250}); mkdir -p -- -t/{empty,"$long/$long",fixed/deep}; cd ./-t
      for name in $'M\\xfcller' $'M\\xf6ller' $'a\\nb\\n' ' ' -rf '*' 'b\\c' é ..x .y "$long/$long/"$'\\xff'; do
        echo "$name" >"./$name"
      done
      for i in {1..210}; do echo $i >fixed/$i; done
      echo x >fixed/deep/run; chmod 750 fixed/deep/run; touch -d 2001-02-03 fixed/deep/run; chmod 600 é
      ln ./-rf "$long/$long/hard"; ln -s "$long/$long" link; ln -s /nowhere broken; ln -s ../.. fixed/up
      truncate -s 2M sparse; echo end >>sparse; chmod -R a-w fixed; chmod a-w .`);
    expect(await copy("-t", "new/parents/t")).toEqual([]);
    expect(describeTree("new/parents/t")).toBe(describeTree("./-t"));
    sh("cd ./-t; chmod u+w fixed; mkdir fixed/more; echo y >fixed/more/y; chmod a-w fixed fixed/more; echo new >.y");
    sh("mv ./-t t");
    await copy("t", "new/parents");
    expect(describeTree("new/parents/t")).toBe(describeTree("t"));
    expect(stages()).toBe("");
  });

  test("keeps a FIFO, and names the socket that it leaves out", async () => {
    sh(`mkdir t; mkfifo t/pipe; cd t; node -e 'net.createServer().listen("sö: ck", process.exit)'`);
    expect(await copy("t", "u")).toEqual([{ path: "t/sö: ck", reason: "socket" }]);
    expect(sh("ls -F u")).toBe("pipe|\n");
    await expect(copy("t/sö: ck", "v")).rejects.toThrow("it is a socket");
  });

  test("names the files that vanish, and takes one that grows as far as it went", async () => {
    sh("mkdir t; for name in a b c; do head -c 8000000 /dev/zero >t/$name; done");
    const leftOut = (await copy("t", "u", () => sh("rm t/*"))).filter(({ reason }) => reason !== "changed");
    const names = [...leftOut.map(({ path, reason }) => `${path} ${reason}`), `t/${sh("ls u").trim()} vanished`];
    expect(names.sort()).toEqual(["t/a vanished", "t/b vanished", "t/c vanished"]);
    const changed = await copy("u", "v", () => sh("echo more | tee -a u/*"));
    // Only GNU tar is sure to notice.
    const expected = [{ path: `u/${sh("ls u").trim()}`, reason: "changed" }];
    expect(changed).toEqual(program === "tar" || changed.length > 0 ? expected : []);
    sh("cmp -n 8000000 u/* v/*");
  });

  test("keeps a private file private when it replaces that", async () => {
    sh("umask 022; mkdir t u; for name in .env team open; do echo new >t/$name; echo old >u/$name; done");
    sh("chmod 600 u/.env; chmod 640 u/team; cp -p u/.env alone");
    await copy("t/.", "u");
    await copy("t/open", "alone");
    expect(sh("cat u/.env alone; stat -c %a u/.env u/team u/open alone")).toBe("new\nnew\n600\n640\n644\n600\n");
  });

  test("fails, and changes nothing, for a file that shrinks or cannot be read", async () => {
    sh("mkdir t u; echo old >u/a; echo new >t/a; head -c 8000000 /dev/urandom >t/log");
    await expect(copy("t/.", "u", () => sh(": >t/log"))).rejects.toThrow(/shrank/);
    sh("echo x >t/secret; chmod 0 t/secret");
    await expect(copy("t/.", "u")).rejects.toThrow(/secret.*Permission denied/);
    sh("rm -f t/secret; mkdir -m 0 t/closed");
    await expect(copy("t/.", "u")).rejects.toThrow(/closed.*Permission denied/);
    expect(sh("ls -A u; cat u/a")).toBe("a\nold\n");
  });

  test("follows the links that are named, and no link that it finds at the destination", async () => {
    sh("mkdir -p t/sub u outside; echo new | tee t/a t/sub/b; ln -s t from; ln -s u to; ln -s ../outside u/sub");
    await expect(copy("from/.", "to")).rejects.toThrow(/cannot replace .*sub/);
    expect(sh("ls -A u")).toBe("sub\n");
    sh("rm u/sub; ln -s ../outside u/a");
    await copy("from/.", "to");
    expect(sh("ls -A outside; cat u/a u/sub/b")).toBe("new\nnew\n");
    await copy("t", "t/sub/inner");
    expect(sh("cd t/sub/inner; find . -type f | sort")).toBe("./a\n./sub/b\n");
  });
});

describe("an archive that is not trusted", () => {
  const END = Buffer.alloc(1024);
  const top = headerOf({ type: "directory", name: "t", mode: 0o755 });
  const file = (name: string) => [headerOf({ type: "file", name, size: 3 }), Buffer.from("bad"), Buffer.alloc(509)];
  const link = (type: Member["type"], name: string, linkname: string) => headerOf({ type, name, linkname });
  const receive = (...parts: (Buffer | Buffer[])[]) =>
    unpack(RUNTIMES.tar, { ...copyPath(cwd, "u"), top: "t", contents: false }, Readable.from(parts.flat()));

  test.each([
    ["climbs out", () => [file("t/../../kept"), END]],
    ["names an absolute path", () => [file(`${cwd}/kept`), END]],
    ["writes below a link", () => [link("symlink", "t/l", cwd), file("t/l/kept"), END]],
    ["writes over a link", () => [link("symlink", "t/l", `${cwd}/kept`), file("t/l"), END]],
    ["links to a file outside", () => [link("link", "t/h", "../kept"), END]],
    ["links through a link", () => [link("symlink", "t/l", cwd), link("link", "t/h", "t/l/kept"), END]],
    ["ends between two files", () => [file("t/a")]],
    ["ends inside a file", () => [file("t/a").slice(0, 2)]],
    ["is no archive", () => [Buffer.alloc(512, "x"), END]],
  ])("changes nothing if it %s", async (_name, rest) => {
    sh("echo kept >kept");
    await expect(receive(top, ...rest())).rejects.toThrow(/^Cannot copy to .*the archive/);
    expect(sh("ls -A; cat kept")).toBe("kept\nkept\n");
  });

  test("brings no device, no setuid bit and no second top entry", async () => {
    const device = execFileSync("tar", ["-cf", "-", "--transform=s,^,t/,", "-C", "/dev", "null"]).subarray(0, 512);
    const program = headerOf({ type: "file", name: "t/deep/program", mode: 0o6755 });
    expect(await receive(top, device, program, file("other"), END)).toEqual([
      { path: "t/null", reason: "device" },
      { path: "other", reason: "outside" },
    ]);
    expect(sh("find . ! -type d -printf '%p %m'")).toBe("./u/deep/program 755");
    // Only root's tar would set the bit, so look at what tar is given.
    const given = rewrite(Readable.from([program, END]), { name: "t", stage: "stage", umask: 0, leftOut: [] });
    const input = Buffer.concat(await Readable.from(given).toArray());
    expect(execFileSync("tar", ["-tvf", "-", "t/deep/program"], { input }).toString()).toMatch(/^-rwxr-xr-x/);
  });

  test("may be in the pax format, and has a limit on its names", async () => {
    const archive = Buffer.from(sh("mkdir t; echo 1 >t/é; tar --format=pax -cf - t"), "latin1");
    await receive(archive);
    sh("diff -r t u");
    lower({ copiedNameBytes: 100 });
    await expect(receive(archive)).rejects.toMatchObject({ code: "too_large" });
  });
});

test("a download's report is found wherever the chunks are cut", async () => {
  const leftOut = [{ path: "t/s", reason: "socket" as const }];
  const sent = withReport({ archive: Readable.from([Buffer.from("an archive")]), leftOut }, "boundary");
  const bytes = [...Buffer.concat(await Readable.from(sent).toArray())].map((byte) => Buffer.of(byte));
  const told = [];
  const received = await Readable.from(withoutReport(Readable.from(bytes), "boundary", told)).toArray();
  expect([Buffer.concat(received).toString(), told]).toEqual(["an archive", leftOut]);
});
