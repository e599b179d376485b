import { extname, resolve } from "node:path";
import { type Command, Option } from "commander";
import { lostServer } from "../../client/connection.ts";
import type { Content } from "../../client/output-file.ts";
import { messageOf, TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { PICTURE_FORMATS, type PictureFormat } from "../../protocol/terminal.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";
import { integer } from "../flags.ts";

const STDOUT = "-";

interface CaptureFlags extends JsonFlag {
  output: string;
}

interface ScreenshotFlags extends CaptureFlags {
  format?: PictureFormat;
  scale?: number;
}

/** `screenshot` and `record`. */
export function captureVerbs(pty: Command, context: Context): void {
  verb(pty, "screenshot <id>", "Save a picture of the screen", [
    "tagent pty screenshot $SID -o screen.png",
    "tagent pty screenshot $SID -o - --format svg",
  ])
    .requiredOption("-o, --output <file>", "a .png or .svg file, or - for stdout")
    .addOption(new Option("--format <format>", "in place of the file's extension").choices(PICTURE_FORMATS))
    .option(
      "--scale <n>",
      "times 8x16 pixels for a cell (default: 2 for PNG, 1 for SVG)",
      integer(1, LIMITS.screenshotScale),
    )
    .action((id: string, flags: ScreenshotFlags) => screenshot(context, id, flags));

  verb(pty, "record <id>", "Save the session so far as asciicast v2, also after it has ended", [
    "tagent pty record $SID -o session.cast",
    "tagent pty record $SID -o - | asciinema play -i 1 -",
  ])
    .requiredOption("-o, --output <file>", "the file, or - for stdout")
    .action((id: string, flags: CaptureFlags) => record(context, id, flags));
}

async function screenshot(context: Context, id: string, flags: ScreenshotFlags): Promise<void> {
  const { stdout } = await context.local();
  checkOutput(flags);
  const format = flags.format ?? formatOf(flags.output);
  if (flags.output === STDOUT && format === "png" && stdout.isTTY) {
    throw new TagentError("invalid_argument", "A PNG would garble this terminal", "Redirect it, or name a file.");
  }
  const { data, width, height } = await context.call("pty/screenshot", { id, format, scale: flags.scale });
  await deliver(context, flags, [Buffer.from(data, "base64")], { format, width, height });
}

async function record(context: Context, id: string, flags: CaptureFlags): Promise<void> {
  const { sidecar } = await context.local();
  checkOutput(flags);
  const path = `/v1/pty/record?${new URLSearchParams({ id })}`;
  const response = await sidecar.use((connection) => connection.request({ method: "GET", path }));
  async function* cast(): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of response) yield chunk as Buffer;
    } catch (error) {
      throw lostServer("the server before the recording's end", messageOf(error));
    }
  }
  await deliver(context, flags, cast()).finally(() => response.destroy());
}

function formatOf(file: string): PictureFormat {
  const extension = file === STDOUT ? ".png" : extname(file).toLowerCase();
  const format = PICTURE_FORMATS.find((known) => extension === `.${known}`);
  if (format) return format;
  throw new TagentError(
    "invalid_argument",
    `Cannot tell the format of ${file}`,
    "End it in .png or .svg, or add --format.",
  );
}

function checkOutput({ output, json }: CaptureFlags): void {
  if (output === "" || output.endsWith("/")) {
    throw new TagentError("invalid_argument", "--output needs a file's name", "Name a file, or - for stdout.");
  }
  if (output === STDOUT && json) {
    throw new TagentError(
      "invalid_argument",
      "--json and `-o -` both want stdout",
      "Name a file, or leave out --json.",
    );
  }
}

async function deliver(context: Context, flags: CaptureFlags, content: Content, details: object = {}): Promise<void> {
  const { cwd, stdout } = await context.local();
  if (flags.output === STDOUT) {
    for await (const chunk of content) await new Promise((written) => stdout.write(chunk, written));
    return;
  }
  const { writeOutputFile } = await import("../../client/output-file.ts");
  const path = resolve(cwd, flags.output);
  const bytes = await writeOutputFile(path, content);
  await print(context, flags, { ok: true, path, bytes, ...details });
}
