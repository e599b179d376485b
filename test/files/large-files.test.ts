import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, expect, it } from "vitest";
// Compiled, because a regex runs in a worker thread.
import { Files } from "../../dist/files/files.js";
import { Places } from "../../dist/places/places.js";
import { loadSettings } from "../../dist/settings/settings.js";

const scratch = realpathSync(mkdtempSync(`${tmpdir()}/tagent-files-`));
const places = new Places({ settings: await loadSettings({ HOME: scratch }, scratch), cwd: scratch, env: process.env });
const host = await (await places.provider("local")).create({ key: "files" });
afterAll(() => rmSync(scratch, { recursive: true }));

const fails = (promise, kind) => expect(promise).rejects.toMatchObject({ kind });

it("reads a range of a file that is too large to read whole", async () => {
  writeFileSync(`${scratch}/large`, `${"x".repeat(999)}\n`.repeat(40_000));
  const files = new Files(host);
  await fails(files.readText("large"), "too_large");
  expect(await files.readText("large", { startLine: 40_000 })).toMatchObject({
    totalLines: 40_000,
    content: `${"x".repeat(999)}\n`,
  });
});
