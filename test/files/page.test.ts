import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { afterAll, expect, it } from "vitest";
import { Files } from "../../dist/files/files.js";
import { readPage } from "../../dist/files/page.js";
import { Places } from "../../dist/places/places.js";
import { loadSettings } from "../../dist/settings/settings.js";
import { LIMITS } from "../../src/protocol/limits.ts";

const scratch = realpathSync(mkdtempSync(`${tmpdir()}/tagent-files-`));
const places = new Places({ settings: await loadSettings({ HOME: scratch }, scratch), cwd: scratch, env: process.env });
const files = new Files(await (await places.provider("local")).create({ key: "files" }));
afterAll(() => rmSync(scratch, { recursive: true }));

function pagesOf(content: string | Buffer) {
  writeFileSync(`${scratch}/file`, content);
  return (options = {}) => readPage(files, "file", { maxBytes: 10, ...options });
}

it.each([
  ["", {}, { content: "", endLine: 0, totalLines: 0, next: undefined }],
  ["a\r\nb", {}, { content: "a\nb", endLine: 2, totalLines: 2, next: undefined }],
  ["1234\n6789\n", {}, { content: "1234\n6789\n", endLine: 2, next: undefined }],
  ["1234\n6789\n\n", {}, { content: "1234\n6789\n", endLine: 2, totalLines: 3, next: 3 }],
  ["a\nb\nc\nd\n", { startLine: 2, endLine: 3 }, { content: "b\nc\n", endLine: 3, next: undefined }],
  ["a\nb\n", { endLine: 9 }, { endLine: 2, next: undefined }],
  ["a\n😀😀😀\nb\n", {}, { content: "a\n", isCut: false, next: 2 }],
  ["a\n😀😀😀\nb\n", { startLine: 2 }, { content: "😀😀", isCut: true, endLine: 2, next: 3 }],
  ["one line that is too long", {}, { content: "one line t", isCut: true, next: undefined }],
  ["GIF89a is a format\n", { maxBytes: 99 }, { content: "GIF89a is a format\n" }],
])("a page of %j with %j", async (content, options, page) => {
  expect(await pagesOf(content)(options)).toMatchObject(page);
});

it("refuses lines that the file does not have", async () => {
  const page = pagesOf("a\nb\n");
  await expect(page({ startLine: 3 })).rejects.toThrow("There is no line 3: file has 2");
  await expect(page({ startLine: 2, endLine: 1 })).rejects.toMatchObject({ code: "invalid_argument" });
});

it("counts the lines of a large file only if the page reaches its end", async () => {
  const page = pagesOf("123456789\n".repeat(1_000_000));
  expect(await page()).toMatchObject({ content: "123456789\n", totalLines: undefined, next: 2 });
  expect(await page({ startLine: 5, endLine: 5 })).toMatchObject({ endLine: 5, next: undefined });
  expect(await page({ startLine: 1_000_000 })).toMatchObject({ totalLines: 1_000_000, next: undefined });
});

it("knows a picture by its bytes, and gives none that is too large", async () => {
  const png = Buffer.from("89504e470d0a1a0a0000000d49484452", "hex");
  expect(await pagesOf(png)()).toEqual({ size: 16, mediaType: "image/png", data: png });
  await expect(pagesOf(Buffer.concat([png], LIMITS.filePictureBytes + 1))()).rejects.toMatchObject({ kind: "binary" });
});
