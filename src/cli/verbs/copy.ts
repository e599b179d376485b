import type { Command } from "commander";
import type { CopyResult, LeftOut } from "../../files/copy/outcome.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Context, type JsonFlag, oneLine, print, verb } from "../context.ts";

const SHOWN_FILES = 20;
const REASONS: Record<LeftOut["reason"], string> = {
  socket: "it is a socket",
  device: "it is a device",
  vanished: "it was deleted during the copy",
  changed: "it was written to during the copy",
  outside: "it is not part of what was asked for",
};

export function copyVerb(pty: Command, context: Context): void {
  verb(
    pty,
    "cp <source> <destination>",
    "Copy a file or directory into or out of a box, or a session's container, pod or ssh host",
    ["tagent pty cp ./src $SID:/app", "tagent pty cp mybox:build/report.html ."],
  ).action(async (source: string, destination: string, flags: JsonFlag) => {
    const { sidecar, cwd } = await context.local();
    const [from, to] = [inSession(source), inSession(destination)];
    const { download, upload } = await import("../../client/copy.ts");
    let result: CopyResult;
    if (from && !to) result = await sidecar.use((connection) => download(connection, from, { path: destination, cwd }));
    else if (to && !from) result = await sidecar.use((connection) => upload(connection, { path: source, cwd }, to));
    else {
      const hint = "Write a local name that holds a colon as ./name.";
      throw new TagentError(
        "invalid_argument",
        "Exactly one of the two paths must be <id>:<path> or <box>:<path>",
        hint,
      );
    }
    reportLeftOut(context, result);
    await print(context, flags, result);
  });
}

export function reportLeftOut(context: Pick<Context, "err">, { left_out: leftOut }: CopyResult): void {
  for (const { path, reason } of leftOut.slice(0, SHOWN_FILES)) {
    const what = reason === "changed" ? "the latest changes to " : "";
    context.err(`Left out ${what}${oneLine(path, LIMITS.pathBytes)}: ${REASONS[reason]}\n`);
  }
  if (leftOut.length > SHOWN_FILES) context.err(`Left out ${leftOut.length - SHOWN_FILES} more: --json lists all\n`);
}

function inSession(text: string): { id: string; path: string } | undefined {
  const [, id, path = ""] = /^([^/:]+):(.*)$/s.exec(text) ?? [];
  return id === undefined ? undefined : { id, path };
}
