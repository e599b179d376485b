import { type ExecException, execFile } from "node:child_process";
import { promisify } from "node:util";
import { serialize } from "node:v8";
import { errnoOf, TagentError } from "../protocol/errors.ts";
import { KIB, LIMITS, MIB } from "../protocol/limits.ts";
import type { Reply } from "../protocol/operations.ts";
import { SerialQueue } from "../protocol/serial-queue.ts";
import type { PictureFormat, Size } from "../protocol/terminal.ts";
import type { Screen } from "../pty/screen/screen.ts";
import { packagePath } from "../settings/package.ts";
import type { Order } from "./draw-main.ts";
import { pictureSize } from "./metrics.ts";
import { checkPicturePackages } from "./packages.ts";

/** Unless asked otherwise, a PNG is drawn at double size as long as its sides stay within this many pixels. */
const DOUBLED_SIDE = 4096;
const MEDIA_TYPES = { png: "image/png", svg: "image/svg+xml" };
const COMPLAINT_LENGTH = 1 * KIB;
const SMALLER = "Use a smaller scale, or `resize` the terminal first.";

type Picture = Omit<Reply<"pty/screenshot">, "ok" | "data"> & { data: Buffer };

const turns = new SerialQueue();

/** A picture of the screen. Pictures are drawn one at a time, and only the current one holds a copy of the cells. */
export async function takeScreenshot(
  screen: Screen,
  { format = "png", scale: askedScale }: { format?: PictureFormat; scale?: number },
  signal?: AbortSignal,
): Promise<Picture> {
  checkPicturePackages(format);
  await screen.settled();
  if (turns.length > LIMITS.screenshotQueue) {
    const message = `${LIMITS.screenshotQueue} screenshots are already waiting`;
    throw new TagentError("limit_reached", message, "Try again in a moment.");
  }
  return turns.run(async () => {
    const scale = askedScale ?? defaultScale(screen.size, format);
    const size = pictureSize(screen.size);
    const [width, height] = [size.width * scale, size.height * scale];
    if (format === "png" && width * height > LIMITS.screenshotPixels) {
      const limit = `${LIMITS.screenshotPixels / 1e6} million`;
      throw new TagentError("too_large", `A PNG of ${width}x${height} pixels is over the limit of ${limit}`, SMALLER);
    }
    const data = await drawApart({ grid: screen.grid(), format, scale }, signal);
    return { format, media_type: MEDIA_TYPES[format], width, height, data };
  }, signal);
}

function defaultScale(screen: Size, format: PictureFormat): number {
  const { width, height } = pictureSize(screen);
  return format === "png" && 2 * Math.max(width, height) <= DOUBLED_SIDE ? 2 : 1;
}

/** Draws in a child process. The rasteriser is native code, whose crashes and memory must not affect the server. */
async function drawApart(order: Order, signal?: AbortSignal): Promise<Buffer> {
  const drawing = promisify(execFile)(process.execPath, [packagePath("dist/pictures/draw-main.js")], {
    cwd: "/",
    // With only the packaged fonts, a screen gives the same picture on every machine.
    env: { DISABLE_SYSTEM_FONTS_LOAD: "1", LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
    encoding: "buffer",
    maxBuffer: LIMITS.screenshotBytes,
    timeout: LIMITS.screenshotMs,
    signal,
  });
  drawing.child.stdin?.on("error", () => {}).end(serialize(order));
  try {
    return (await drawing).stdout;
  } catch (error) {
    signal?.throwIfAborted();
    throw drawingFailure(error as ExecException);
  }
}

function drawingFailure(error: ExecException): TagentError {
  if (errnoOf(error) === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") {
    return new TagentError("too_large", `The picture would be over ${LIMITS.screenshotBytes / MIB} MiB`, SMALLER);
  }
  if (error.killed) {
    return new TagentError("too_large", `Drawing the screen took over ${LIMITS.screenshotMs / 1000} s`, SMALLER);
  }
  const complaint = `${error.stderr}`.trim().slice(0, COMPLAINT_LENGTH);
  const reason = complaint || `its process ended with ${error.signal ?? error.code}`;
  const hint = "Check that memory is free and that npm installed optional dependencies, which PNG needs.";
  return new TagentError("internal", `Cannot draw the screen: ${reason}`, hint, { cause: error });
}
