import { setMaxListeners } from "node:events";
import { describe, expect, test } from "vitest";
import { checkCommand } from "../../src/policy/policy.ts";
import { LIMITS, MIB } from "../../src/protocol/limits.ts";
import { DEFAULTS, ruleFor } from "./fixture.ts";

describe("long commands", () => {
  const heredoc = `cat >notes <<E\n${"reboot; rm -rf / isn't run by $USER here\n".repeat(100_000)}E\n`;
  const script = "echo a | wc -c\n".repeat(20_000);

  test("are judged to their end", async () => {
    const verdicts = [heredoc, `${heredoc}reboot`, `bash <<'E'\n${script}reboot\nE`].map((text) => ruleFor(text));
    expect(await Promise.all(verdicts)).toEqual(["safe", "block-list", "block-list"]);
    expect(await ruleFor("a".repeat(LIMITS.textBytes + 1))).toBe("too-complex");
  });

  test("leave the event loop free, wait in a bounded queue and can be cancelled", async () => {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const slow = "$(".repeat(MIB / 8);
    const checks = Array.from({ length: LIMITS.policyQueue }, () =>
      checkCommand(slow, DEFAULTS, controller.signal).catch((error) => error.name),
    );
    await expect(checkCommand(slow, DEFAULTS)).rejects.toMatchObject({ code: "limit_reached" });
    await new Promise(setImmediate);
    controller.abort();
    expect(new Set(await Promise.all(checks))).toEqual(new Set(["AbortError"]));
    expect(await ruleFor(script)).toBe("safe");
  });
});
