import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { available } from "../services/needs.ts";
import { newUser, sharedUser } from "../support/tagent.ts";

const user = sharedUser();

function parse(cast) {
  const [header, ...events] = cast
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const data = (code) => events.filter((event) => event[1] === code).map((event) => event[2]);
  return {
    header,
    times: events.map(([time]) => time),
    output: data("o").join(""),
    markers: data("m"),
    resizes: data("r"),
  };
}

test("holds the output, resizes and commands, but no secret, also after the server has stopped", async () => {
  const user = newUser();
  await user.pty("start", "--name", "demo", "--rows", "10", "--cols", "60");
  const commands = [`printf '\\e[31m"中"\\xff\\n'`, "read -rs word\necho got ${#word}"];
  await user.pty("run", "demo", commands[0]);
  await user.pty("resize", "demo", "--rows", "20", "--cols", "70");
  await user.pty("run", "demo", commands[1]);
  await user.tagent(["pty", "send", "demo", "--secret", "-"], { stdin: "hunter2" });
  const live = parse((await user.pty("record", "demo", "-o", "-")).stdout);
  await user.pty("stop", "demo");
  await user.pty("server", "stop");
  const { path, bytes } = await user.json("record", "demo", "-o", "demo.cast");
  const text = readFileSync(path, "utf8");

  expect(bytes).toBe(Buffer.byteLength(text));
  expect(text).not.toContain("hunter2");
  for (const cast of [live, parse(text)]) {
    expect(cast.header).toMatchObject({ version: 2, width: 60, height: 10, title: "demo" });
    expect(cast).toMatchObject({ markers: commands, resizes: ["70x20"] });
    expect(cast.output).toMatch(/\x1b\[31m"中"\ufffd\r\n.*got 7/s);
    expect(cast.times).toEqual(cast.times.toSorted((one, other) => one - other));
  }
});

test.runIf(available("asciinema"))("asciinema plays it", async () => {
  const id = await user.start();
  await user.pty("run", id, "echo $((6 * 7)) 中文");
  await user.pty("resize", id, "--cols", "80");
  await user.pty("run", id, "echo $((7 * 8))");
  await user.pty("record", id, "-o", "played.cast");
  const played = await user.json("run", await user.start(), "asciinema play -i 0.01 played.cast");
  expect(played).toMatchObject({ exit_code: 0, output: expect.stringMatching(/^42 中文$.*^56$/ms) });
});

test("notes what a full log has dropped, and opens at the size that held then", async () => {
  const user = newUser({ env: { TAGENT_LOG_SIZE: "1M" } });
  const id = await user.start();
  await user.pty("resize", id, "--rows", "30", "--cols", "90");
  await user.pty("run", id, "seq 400000");
  const { header, output } = parse((await user.pty("record", id, "-o", "-")).stdout);
  expect(header).toMatchObject({ width: 90, height: 30 });
  expect(output.slice(0, 100)).toMatch(/\[tagent: \d+ events are no longer in the session's log\]/);
  const numbers = output.split("\r\n").slice(3, -1).map(Number);
  expect(numbers.at(-1)).toBe(400000);
  expect(numbers.every((number, at) => number === numbers[0] + at)).toBe(true);
});

test("a failed call leaves an existing file as it was", async () => {
  const path = user.writeFile("kept/old.cast", "precious");
  const breaking = createServer((_request, response) => response.write('{"version":2}\n', () => response.destroy()));
  onTestFinished(() => void breaking.close());
  await once(breaking.listen(0, "127.0.0.1"), "listening");
  const env = { TAGENT_URL: `http://127.0.0.1:${breaking.address().port}` };

  expect(await user.pty("record", "missing", "-o", path)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("not found"),
  });
  expect(await user.tagent(["pty", "record", "any", "-o", path], { env })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("Lost the server"),
  });
  expect(readFileSync(path, "utf8")).toBe("precious");
  expect(readdirSync(dirname(path))).toEqual(["old.cast"]);
});

test("writes through a link and into a pipe, keeps a file's mode, and names a place it cannot write", async () => {
  const id = await user.start("--", "echo", "hello");
  await user.pty("wait", id, "--exit");
  const [target, link, pipe] = [
    user.writeFile("private.cast", "old", 0o600),
    join(user.home, "link"),
    join(user.home, "pipe"),
  ];
  symlinkSync(target, link);
  execFileSync("mkfifo", [pipe]);

  await user.pty("record", id, "-o", link);
  expect([lstatSync(link).isSymbolicLink(), statSync(target).mode & 0o777]).toEqual([true, 0o600]);
  expect(parse(readFileSync(target, "utf8")).output).toBe("hello\r\n");
  const [piped] = await Promise.all([readFile(pipe, "utf8"), user.pty("record", id, "-o", pipe)]);
  expect(piped).toBe(readFileSync(target, "utf8"));
  for (const place of [user.home, join(user.home, "no/such.cast")]) {
    expect(await user.pty("record", id, "-o", place)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(`Cannot write ${place}: `),
    });
  }
});
