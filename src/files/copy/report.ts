// What a download has left out, or why it has failed, is known only at its end, long after the HTTP status has gone.
// Proxies drop trailers. So the caller names a random boundary, which follows the archive, and a reply follows that.
import { parseObject } from "../../protocol/attempt.ts";
import { type ErrorReply, TagentError, toTagentError } from "../../protocol/errors.ts";
import type { CopyResult, LeftOut } from "./outcome.ts";
import type { Packed } from "./pack.ts";

/** The header of a download that holds the name of its top entry, percent-encoded. */
export const NAME_HEADER = "tagent-name";

export async function* withReport({ archive, leftOut }: Packed, boundary: string): AsyncGenerator<Buffer> {
  let report: CopyResult | ErrorReply = { ok: true, left_out: leftOut };
  try {
    yield* archive;
  } catch (error) {
    report = toTagentError(error).toJSON();
  }
  yield Buffer.from(boundary + JSON.stringify(report));
}

/** Yields the archive, and then reads the report: adds its entries to `leftOut`, or throws its error. */
export async function* withoutReport(
  body: AsyncIterable<Buffer>,
  boundary: string,
  leftOut: LeftOut[],
): AsyncGenerator<Buffer> {
  let held: Buffer = Buffer.alloc(0);
  const afterBoundary: Buffer[] = [];
  for await (const chunk of body) {
    if (afterBoundary.length > 0) {
      afterBoundary.push(chunk);
      continue;
    }
    held = Buffer.concat([held, chunk]);
    const found = held.indexOf(boundary);
    // The last bytes may be the start of the boundary.
    const end = found >= 0 ? found : Math.max(0, held.length - boundary.length);
    yield held.subarray(0, end);
    held = held.subarray(end);
    if (found >= 0) afterBoundary.push(held.subarray(boundary.length));
  }
  const report = parseObject<CopyResult | ErrorReply>(Buffer.concat(afterBoundary).toString());
  if (!report) {
    const hint = "It may be older than its client. `tagent pty server restart` replaces a sidecar.";
    throw new TagentError("server_unavailable", "The server did not say whether the copy is whole", hint);
  }
  if (!report.ok) throw TagentError.fromJSON(report);
  for (const file of report.left_out) leftOut.push(file);
}
