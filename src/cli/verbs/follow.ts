import type { Command } from "commander";
import type { TerminalEvent } from "../../protocol/events.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";
import { integer } from "../flags.ts";

interface FollowFlags extends JsonFlag {
  after?: number;
  new?: boolean;
}

export function followVerb(pty: Command, context: Context): void {
  verb(pty, "follow <id>", "Stream a session's output until it ends; with --json, one event a line", [
    "tagent pty follow $SID",
    "tagent pty follow $SID --new --json",
  ])
    .option("--new", "leave out what has been printed so far")
    .option("--after <n>", "begin after the event with this number", integer(0))
    .action(async (id: string, flags: FollowFlags) => {
      const { sidecar } = await context.local();
      const { followEvents } = await import("../../client/events.ts");
      for await (const event of followEvents(sidecar, id, { after: flags.after ?? (flags.new ? "now" : 0) })) {
        if (event.type === "lost") context.exitCode = 1;
        await (flags.json ? print(context, flags, event) : show(event, context));
      }
    });
}

async function show(event: TerminalEvent, context: Context): Promise<void> {
  if (event.type === "output") await context.out(event.text);
  if (event.type === "gap" && event.crash) context.err("[output may have been lost here: the server crashed]\n");
  else if (event.type === "gap")
    context.err(`[${event.missed} events are no longer in the log; log_size keeps more]\n`);
  if (event.type === "lost") context.err(`[${event.reason ?? "the session was lost when the server ended"}]\n`);
}
