import type { Readable } from "node:stream";
import type { FastifyReply } from "fastify";
import type { Files } from "../../../files/files.ts";

/** Gives a page an origin of its own, so that it cannot act with the dashboard's cookie or read its storage. */
export const SANDBOX = "sandbox allow-scripts allow-forms allow-modals allow-popups allow-downloads";

export async function mediaType(path: string): Promise<string> {
  const { lookup } = await import("mime-types");
  return lookup(path) || "application/octet-stream";
}

export async function sendFile(
  files: Files,
  path: string,
  reply: FastifyReply,
  signal: AbortSignal,
): Promise<Readable> {
  const type = await mediaType(path);
  const { stream } = await files.read(path, signal);
  reply.headers({
    "content-type": type.startsWith("text/") ? `${type}; charset=utf-8` : type,
    "content-security-policy": SANDBOX,
    "x-content-type-options": "nosniff",
  });
  return stream;
}
