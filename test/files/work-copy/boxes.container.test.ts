// `box create --copy`, `box diff` and `box apply`, through the command line, HTTP and the typed client.
import { existsSync, readdirSync } from "node:fs";
import { request } from "node:http";
import { describe, expect, test } from "vitest";
import { connect } from "../../../src/index.ts";
import { docker, IMAGES } from "../../services/docker.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { ownerOf } from "../../support/server.ts";
import { newUser, sharedUser, type User } from "../../support/tagent.ts";
import { bash, box, inBox, roundTrip } from "./through-the-cli.ts";

const env = { TAGENT_IMAGE: IMAGES.busybox };
const copiesOf = ({ state }: User) => (existsSync(`${state}/copies`) ? readdirSync(`${state}/copies`) : []);

describe.runIf(available("docker"))("a box with a copy", () => {
  const user = sharedUser({ env });

  test("has git's trust as a user who is not root", async () => {
    const patch = await roundTrip(user, "gnu", ["--image", IMAGES.tools, "--user", "guest"]);
    expect(await inBox(user, "gnu", "git ls-files | cat; find . ! -user guest")).toBe(".gitignore\ncrlf\nmoved\n");
    const reply = JSON.parse(await box(user, "diff", "gnu", "--json"));
    expect(reply).toMatchObject({ patch_base64: patch.toString("base64"), bytes: patch.length });
    expect(reply.files).toContainEqual({ path: "new name", status: "renamed", from: "moved" });
  });

  test("needs only BusyBox, and keeps its changes when it is stopped, forked or restored", async () => {
    const patch = (await roundTrip(user, "small", [])).toString();
    await box(user, "checkpoint", "small", "saved");
    await inBox(user, "small", "echo later >later");
    await box(user, "stop", "small");
    expect(await box(user, "apply", "small")).toBe(`Changed 1 file in ${user.home}/small\n  added     later\n`);
    expect(await box(user, "list")).toMatch(/small {2}stopped/);

    await box(user, "fork", "small", "fork", "--checkpoint", "saved");
    expect(await box(user, "apply", "fork")).toMatch(/^Nothing to apply/);
    await box(user, "restore", "small", "saved");
    expect(JSON.parse(await box(user, "apply", "small", "--json")).withdrawn).toEqual(["later"]);
    await box(user, "remove", "small");
    expect(await box(user, "diff", "fork")).toBe(patch);
  });

  test("can be made with plain tar over HTTP, and the typed client reaches it from another home", async () => {
    await user.pty("server", "start");
    const archive = bash(
      user,
      `mkdir plain; echo 1 >plain/a; echo '{"source":"/elsewhere","image":"${IMAGES.busybox}"}'; tar -C plain -c .`,
    );
    const headers = { "content-type": "application/x-tagent-copy" };
    const made = await user.fetch("/v1/box/copy?name=plain", {
      method: "PUT",
      headers,
      body: Buffer.from(archive, "latin1"),
    });
    expect(await made.json()).toEqual({ ok: true, name: "plain", left_out: [] });
    await inBox(user, "plain", "echo 2 >>a");

    const caller = newUser({ env });
    const client = await connect({ url: user.server.url, apiKey: user.server.key, env: caller.env, cwd: caller.home });
    caller.writeFile("mine/a", "1\n");
    await expect(client.box("plain").apply()).rejects.toThrow("Cannot use /elsewhere: no such file or directory");
    expect((await client.box("plain").patch()).toString()).toContain(" 1\n+2\n");
    expect(await client.box("plain").diff({ max_bytes: 4 })).toMatchObject({ patch: "diff", truncated: true });
    await client.box("plain").apply("mine");
    const second = await client.createBox({ copy: "mine" });
    expect(await inBox(user, second.name, "cat a")).toBe("1\n2\n");
    await expect(second.apply()).rejects.toThrow("and you are elsewhere");
    expect(await second.apply("mine")).toEqual({
      ok: true,
      directory: `${caller.home}/mine`,
      files: [],
      kept: [],
      withdrawn: [],
    });
  });

  test("is not made at all if its request is refused or its upload breaks off", async () => {
    const user = newUser({ env });
    user.writeFile("work/large", Buffer.alloc(20e6));
    const refusal = async (...args: string[]) => {
      const { status, stdout, stderr } = await user.tagent(["box", ...args]);
      expect({ status, stdout }).toEqual({ status: 1, stdout: "" });
      return stderr;
    };
    expect(await refusal("create", "--copy", "work/large")).toMatch(/^Cannot use work\/large: it is not a directory/);
    expect(await refusal("create", "--copy", "work", "--mount", "./work:/x/../app/")).toMatch(
      /nothing can be mounted at \/app/,
    );

    const { url, key } = user.server;
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/x-tagent-copy" };
    const upload = request(`${url}/v1/box/copy?name=cut`, { method: "PUT", headers }).on("error", () => {});
    upload.write(`${JSON.stringify({ source: "/work", image: IMAGES.busybox })}\n`);
    await eventually(() => expect(copiesOf(user)).toHaveLength(1));
    upload.destroy();
    await eventually(() => expect(copiesOf(user)).toEqual([]));
    expect(docker("ps", "--all", "--quiet", "--filter", `label=tagent.owner=${ownerOf(user)}`)).toBe("");

    await box(user, "create", "cut");
    expect(await refusal("create", "cut", "--copy", "work")).toMatch(/^There is already a box named cut/);
    expect(await refusal("apply", "cut")).toMatch(/^The box cut was not made with --copy/);
    expect(await refusal("diff", "nobody")).toMatch(/^Box not found: nobody/);
    expect(copiesOf(user)).toEqual([]);
  });
});
