import { dirname } from "node:path";
import { Redis } from "ioredis";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { newUser } from "../support/tagent.ts";
import { available } from "./needs.ts";
import { startRedis } from "./redis.ts";

describe("available", () => {
  it("announces what is missing, and throws in CI", () => {
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    onTestFinished(() => {
      write.mockRestore();
      vi.unstubAllEnvs();
    });
    vi.stubEnv("CI", "");
    expect(available("node")).toBe(true);
    expect(available("node", "no-such-program")).toBe(false);
    expect(write).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/SKIPPING.*no-such-program is not on PATH/));
    vi.stubEnv("CI", "true");
    expect(() => available("no-such-program")).toThrow("no-such-program is not on PATH");
  });

  it("does not take a version manager's shim for the program", () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const shim = newUser().writeFile("shims/python9", "#!/bin/sh\necho 'no such version' >&2; exit 127", 0o755);
    vi.stubEnv("PATH", `${dirname(shim)}:${process.env.PATH}`);
    vi.stubEnv("CI", "true");
    expect(() => available("python9")).toThrow("does not run");
  });
});

describe.runIf(available("redis-server"))("startRedis", () => {
  async function call(url, command, options = {}) {
    const client = new Redis(url, { retryStrategy: () => null, ...options }).on("error", () => {});
    return client.call(...command).finally(() => client.disconnect());
  }

  it("hangs, recovers, crashes and comes back empty on the same port", async () => {
    const redis = await startRedis();
    onTestFinished(redis.stop);
    await call(redis.url, ["set", "key", "value"]);

    redis.freeze();
    await expect(call(redis.url, ["ping"], { commandTimeout: 100 })).rejects.toThrow(/timed out/);
    redis.thaw();
    expect(await call(redis.url, ["get", "key"])).toBe("value");

    await redis.kill();
    await expect(call(redis.url, ["ping"])).rejects.toThrow(/closed/);
    await redis.restart();
    expect(await call(redis.url, ["get", "key"])).toBeNull();

    redis.freeze();
    await redis.stop();
    await expect(call(redis.url, ["ping"])).rejects.toThrow(/closed/);
  });
});
