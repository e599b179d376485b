import type { IncomingMessage } from "node:http";
import { finished, type Readable } from "node:stream";
import { messageOf } from "../../../protocol/errors.ts";
import { Refusal } from "./errors.ts";

/** The multipart part `file`, as soon as it begins. Its content fails if the request breaks off. */
export async function uploadedFile(request: IncomingMessage): Promise<{ name: string; content: Readable }> {
  const { Busboy } = await import("@fastify/busboy");
  const missing = new Refusal(422, [{ type: "missing", loc: ["body", "file"], msg: "Field required", input: null }]);
  const type = request.headers["content-type"] ?? "";
  if (!/^multipart\/form-data\s*;.*boundary=/i.test(type)) throw missing;
  const parser = new Busboy({ headers: { "content-type": type }, isPartAFile: (field) => field === "file" });
  return new Promise((resolve, reject) => {
    let content: Readable | undefined;
    const fail = (error: unknown): void => {
      const refusal = new Refusal(400, `The upload is not complete: ${messageOf(error)}`);
      content?.destroy(refusal);
      reject(refusal);
    };
    parser.on("file", (_field, stream, name = "") => {
      stream.on("error", () => {});
      if (content) return void stream.resume();
      content = stream.prependListener("error", fail);
      // The parser has cut off any directories, in either kind of slash.
      resolve({ name: name || "upload", content });
    });
    parser.on("error", fail).on("finish", () => reject(missing));
    finished(request, (error) => error && fail(error));
    request.pipe(parser);
  });
}
