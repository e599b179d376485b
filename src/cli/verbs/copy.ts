import type { Command } from "commander";
import { TagentError } from "../../protocol/errors.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";

export function copyVerb(pty: Command, context: Context): void {
  verb(pty, "cp <source> <destination>", "Copy a file or directory into or out of a session's container", [
    "tagent pty cp ./src $BOX:/app",
    "tagent pty cp $BOX:build/report.html .",
  ]).action(async (source: string, destination: string, flags: JsonFlag) => {
    const { sidecar, cwd } = await context.local();
    const [from, to] = [inSession(source), inSession(destination)];
    const { download, upload } = await import("../../client/copy.ts");
    if (from && !to) await sidecar.use((connection) => download(connection, from, { path: destination, cwd }));
    else if (to && !from) await sidecar.use((connection) => upload(connection, { path: source, cwd }, to));
    else {
      const hint = "Write a local name that holds a colon as ./name.";
      throw new TagentError("invalid_argument", "Exactly one of the two paths must be <id>:<path>", hint);
    }
    await print(context, flags, { ok: true });
  });
}

function inSession(text: string): { id: string; path: string } | undefined {
  const [, id, path = ""] = /^([^/:]+):(.*)$/s.exec(text) ?? [];
  return id === undefined ? undefined : { id, path };
}
