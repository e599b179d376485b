import type { Command } from "commander";
import { TagentError } from "../../protocol/errors.ts";
import { isConfined } from "../../runtime/kinds.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";

export function attachVerb(pty: Command, context: Context): void {
  verb(pty, "attach <id>", "Join a session from this terminal and take control; Ctrl+] leaves", [
    "tagent pty attach $SID",
    "tagent pty attach $SID --read-only",
  ])
    .option("--read-only", "only watch, so that others can go on typing")
    .action(async (id: string, flags: JsonFlag & { readOnly?: boolean }) => {
      const local = await context.local();
      const { attach } = await import("../attach.ts");
      const { status, ...ending } = await attach(id, flags.readOnly === true, local);
      context.exitCode = status;
      const summary = ending.exited
        ? `the session has ended (${ending.exit_code ?? "no exit code"})`
        : "detached; the session goes on";
      await print(context, flags, { ok: true, ...ending }, `[${summary}]`);
    });
}

export function uiVerb(program: Command, context: Context): void {
  verb(program, "ui", "Open the web page, signed in, and print its one-time link", ["tagent ui", "tagent ui --no-open"])
    .option("--no-open", "only print the link")
    .action(async (flags: JsonFlag & { open: boolean }) => {
      const { sidecar, env, settings } = await context.local();
      // The page's sessions and its chat agent run where the server says, so it must share the caller's choice.
      const { connection } = await sidecar.start();
      if (isConfined(settings.runtime) && !isConfined((await connection.call("server/status", {})).runtime)) {
        const hint = "Restart it with this setting after `tagent pty server stop`, or unset TAGENT_RUNTIME.";
        throw new TagentError(
          "invalid_settings",
          "The running server would run the page's commands on this host",
          hint,
        );
      }
      const { createLink, openBrowser } = await import("../../client/page.ts");
      const url = await createLink(connection);
      await print(context, flags, { ok: true, url }, url);
      if (flags.open && !(await openBrowser(url, env))) context.err("No browser was found. Open the link yourself.\n");
    });
}
