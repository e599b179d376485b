import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createCanvas, loadImage } from "@napi-rs/canvas";
import { chromium } from "playwright-core";
import { describe, expect, onTestFinished, test } from "vitest";
import { available } from "../services/needs.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();
const [INK, GROUND] = ["e5e5e5", "000000"];
const NO_CURSOR = "\x1b[?25l";

/** A session that has shown `text` and ended. */
async function showing(text, ...flags) {
  const id = await user.start("--rows", "8", "--cols", "40", ...flags, "--", "cat", user.writeFile("shown", text));
  await user.pty("wait", id, "--exit");
  return id;
}

async function screenshot(id, name, ...flags) {
  const { path } = await user.json("screenshot", id, "-o", name, ...flags);
  return readFileSync(path);
}

/** Reads a PNG at scale 1, by the screen's cells. */
async function decode(png) {
  const image = await loadImage(png);
  const context = createCanvas(image.width, image.height).getContext("2d");
  context.drawImage(image, 0, 0);
  const area = (x, y, width, height) => {
    const { data } = context.getImageData(8 + x, 8 + y, width, height);
    return Buffer.from(data.buffer)
      .toString("hex")
      .match(/.{8}/g)
      .map((pixel) => pixel.slice(0, 6));
  };
  const cell = (col, row, cells = 1) => area(col * 8, row * 16, cells * 8, 16);
  return { area, cell };
}

const png = async (text) => decode(await screenshot(await showing(text), "a.png", "--scale", "1"));
const colours = (pixels) => [...new Set(pixels)];
const light = (pixels) => pixels.reduce((sum, pixel) => sum + Number.parseInt(pixel.slice(0, 2), 16), 0);

async function inChromium(svg) {
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`file://${user.writeFile("page.svg", svg)}`);
  await page.evaluate("document.fonts.ready");
  return page;
}

const SWATCHES = ["48;2;1;2;3", "48;5;208", "48;5;244", "41", "104", "7", "7;32", "7;1;30"];
const SWATCH_COLOURS = ["010203", "ff8700", "808080", "cd3131", "3b8eea", INK, "0dbc79", "666666"];
const SHAPES = [
  "┌──┬──┐ ██▀▄▒\x1b[2m█\x1b[0m\ue0b0",
  "│  │  │ ██",
  "└──┴──┘ ╔══╗",
  SWATCHES.map((code) => `\x1b[${code}m \x1b[0m`).join(""),
  "",
].join("\n");

function expectShapesAndColours({ area, cell }) {
  expect(colours(area(4, 8, 49, 1))).toEqual([INK]);
  expect(colours(area(28, 8, 1, 33))).toEqual([INK]);
  expect(colours([...area(0, 0, 4, 48), ...area(0, 0, 56, 8)])).toEqual([GROUND]);
  expect([39, 40, 41].map((y) => colours(area(70, y, 21, 1)))).toEqual([[INK], [GROUND], [INK]]);
  expect(colours(area(64, 0, 16, 32))).toEqual([INK]);
  expect([colours(area(80, 0, 8, 8)), colours(area(80, 8, 8, 8))]).toEqual([[INK], [GROUND]]);
  expect([colours(cell(12, 0)), colours(cell(13, 0))]).toEqual([["737373"], ["898989"]]);
  expect([area(113, 8, 1, 1), area(119, 1, 1, 1)]).toEqual([[INK], [GROUND]]);
  expect(SWATCHES.flatMap((_, col) => colours(cell(col, 3)))).toEqual(SWATCH_COLOURS);
  expect(colours(cell(0, 4)), "the cursor").toEqual([INK]);
}

describe("PNG", () => {
  test("has exact colours, unbroken lines and blocks, and the cursor", async () => {
    expectShapesAndColours(await png(SHAPES));
  });

  test("shows each style, and neither hidden text nor a hidden cursor", async () => {
    const { area, cell } = await png(
      NO_CURSOR + [0, 1, 2, 3, 4, 9, 8].map((code) => `\x1b[${code}mH\x1b[0m `).join(""),
    );
    const [plain, bold, dim, italic, , , hidden, cursor] = [0, 2, 4, 6, 8, 10, 12, 14].map((col) => cell(col, 0));
    expect(light(bold)).toBeGreaterThan(light(plain) * 1.2);
    expect(light(dim)).toBeLessThan(light(plain) * 0.8);
    expect(light(dim)).toBeGreaterThan(0);
    expect(italic).not.toEqual(plain);
    expect(colours([...area(64, 14, 8, 1), ...area(80, 8, 8, 1)])).toEqual([INK]);
    expect(colours([...hidden, ...cursor])).toEqual([GROUND]);
  });

  test("has a glyph of its own for each script, and keeps the columns after wide characters", async () => {
    const characters = [..."中龜働あカ한글Жλ✔ก😀🚀", "\u{10fffd}"];
    const { cell } = await png(`${characters.map((text, at) => `\x1b[${at * 2 + 1}G${text}`).join("")}\n\n中文😀█`);
    expect(new Set(characters.map((_, at) => cell(at * 2, 0, 2).join())).size).toBe(characters.length);
    expect(cell(22, 0, 2), "the yellow of a face").toContain("ffcc4d");
    expect(colours(cell(6, 2))).toEqual([INK]);
  });

  test("draws every box and block character differently", async () => {
    const characters = Array.from({ length: 0xa0 }, (_, at) => String.fromCodePoint(0x2500 + at));
    const { cell } = await png(NO_CURSOR + characters.join(""));
    expect(new Set(characters.map((_, at) => cell(at % 40, Math.floor(at / 40)).join())).size).toBe(0xa0);
  });

  test.runIf(available("whiptail"))("shows a running full-screen program", async () => {
    const id = await user.start();
    await user.pty("run", id, "NEWT_COLORS='root=,blue window=,white' whiptail --msgbox Hello 10 40");
    const { cell } = await decode(await screenshot(id, "a.png", "--scale", "1"));
    expect([colours(cell(2, 2)), colours(cell(70, 10))]).toEqual([["2472c8"], ["ffffff"]]);
  });

  test("of the largest screen is drawn at scale 1, and refused above the pixel limit", async () => {
    const id = await showing("x", "--rows", "500", "--cols", "1000");
    const image = await screenshot(id, "a.png");
    expect([image.readUInt32BE(16), image.readUInt32BE(20)]).toEqual([8016, 8016]);
    const refused = await user.pty("screenshot", id, "-o", "a.png", "--scale", "2");
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("over the limit of 65 million") });
    expect(readFileSync(join(user.home, "a.png")).equals(image)).toBe(true);
  });
});

describe.runIf(available("chromium"))("SVG in Chromium", () => {
  test("has exact colours, unbroken lines and blocks, and the cursor", async () => {
    const page = await inChromium(await screenshot(await showing(SHAPES), "a.svg"));
    expectShapesAndColours(await decode(await page.screenshot()));
  });

  test("keeps text as text, in its columns and with its fonts, and leaves out hidden text", async () => {
    const rows = [
      "</text><script>alert(1)</script> &lt;",
      "  中한😀 a->b ├─ \x1b[1;3;31mend\x1b[0m",
      "a\x1b[8mhunter2\x1b[0mb\uffff",
    ];
    const svg = await screenshot(await showing(rows.join("\n")), "a.svg");
    const page = await inChromium(svg);
    expect(await page.locator("parsererror, script").count()).toBe(0);
    expect(await page.locator("text").allTextContents()).toEqual([rows[0], "  中한😀 a->b ├─ end", "a       b\ufffd"]);
    expect(svg.includes("hunter2")).toBe(false);
    const end = await page.locator("tspan", { hasText: "end" }).evaluate((span) => {
      const { fill, fontWeight, fontStyle } = getComputedStyle(span);
      return { fill, fontWeight, fontStyle, x: span.getStartPositionOfChar(0).x };
    });
    expect(end).toEqual({ fill: "rgb(241, 76, 76)", fontWeight: "700", fontStyle: "italic", x: 8 + 17 * 8 });
    const loaded = await page.evaluate(
      "[...document.fonts].filter((f) => f.status === 'loaded').map((f) => f.family).join()",
    );
    expect(loaded).toMatch(/Fira Code.*noto-sans-sc.*noto-sans-kr.*Twemoji/);
  });
});

describe("asking for a screenshot", () => {
  test("gives the same picture as a file, on stdout, as an operation and as a download", async () => {
    const id = await showing("hello");
    const reply = await user.json("screenshot", id, "-o", "b.PNG");
    const file = readFileSync(join(user.home, "b.PNG"));
    const size = { format: "png", width: 672, height: 288 };
    expect(reply).toEqual({ ok: true, path: join(user.home, "b.PNG"), bytes: file.length, ...size });
    const [piped, operation, download] = await Promise.all([
      user.spawn(["pty", "screenshot", id, "-o", "-"]).stdout.toArray(),
      user.fetch("/v1/pty/screenshot", { json: { id } }),
      user.fetch(`/v1/pty/screenshot?id=${id}`),
    ]);
    expect(Buffer.concat(piped)).toEqual(file);
    expect(await operation.json()).toEqual({
      ok: true,
      media_type: "image/png",
      data: file.toString("base64"),
      ...size,
    });
    expect(download.headers.get("content-disposition")).toBe(`attachment; filename="${id}.png"`);
    expect(Buffer.from(await download.arrayBuffer())).toEqual(file);
  });

  test("goes on working after a session is stopped while its screenshots wait", async () => {
    const [id, other] = [await showing("one"), await showing("other")];
    const calls = [1, 2, 3].map(() => user.fetch(`/v1/pty/screenshot?id=${id}&format=svg`));
    await Promise.race(calls);
    await user.fetch("/v1/pty/stop", { json: { id } });
    for (const call of calls) expect(await (await call).text()).toMatch(/>one<|session_not_found/);
    expect((await screenshot(other, "a.svg")).toString()).toContain(">other<");
  });

  test.each([
    [["-o", "c.jpg"], "End it in .png or .svg"],
    [[], "--output"],
    [["-o", "c.png", "--scale", "9"], "from 1 to 4"],
    [["-o", "-", "--json"], "both want stdout"],
    [["-o", "c.png"], "not found"],
  ])("with %j is refused", async (flags, message) => {
    const result = await user.pty("screenshot", "missing", ...flags);
    expect(result).toEqual({ status: 1, stdout: "", stderr: expect.stringContaining(message) });
    expect(existsSync(join(user.home, "c.png"))).toBe(false);
  });
});
