import { setTimeout as delay } from "node:timers/promises";
import type { Command } from "commander";
import { toTagentError } from "../../protocol/errors.ts";
import { type Context, type JsonFlag, noteBlanks, print, verb } from "../context.ts";
import { unescapeInput } from "../escapes.ts";
import { integer } from "../flags.ts";

/** `exec`, `write` and `read`: bytes in and out, without waiting for the program. */
export function rawVerbs(pty: Command, context: Context): void {
  verb(pty, "exec <id> <command>", "Type a command and Enter, and return at once", [
    'tagent pty exec $SID "git status" --wait 500',
  ])
    .option("--wait <ms>", "sleep this long, then print the screen", integer(0, 86_400_000), 0)
    .action(async (id: string, command: string, flags: JsonFlag & { wait: number }) => {
      const reply = await context.call("pty/exec", { id, command });
      if (flags.wait === 0) return print(context, flags, reply);
      await delay(flags.wait, undefined, { signal: context.signal });
      try {
        const screen = await context.call("pty/screen", { id });
        await print(context, flags, screen, screen.screen);
        noteBlanks(context, flags, screen);
      } catch (error) {
        // The command was typed, so this is no failure.
        const { message } = toTagentError(error);
        if (!flags.json) context.err(`${message}\n`);
        return print(context, flags, { ok: false, error: message });
      }
    });

  verb(pty, "write <id> <input>", "Type input, adding nothing. Escapes: \\n \\r \\t \\e \\\\ \\xHH", [
    'tagent pty write $SID "import math\\nmath.sqrt(144)\\n"',
    'tagent pty write $SID "\\x03"    # Ctrl-C',
  ])
    .option("--raw", "leave backslashes as they are")
    .action(async (id: string, input: string, flags: JsonFlag & { raw?: boolean }) => {
      await print(
        context,
        flags,
        await context.call("pty/write", { id, input: flags.raw ? input : unescapeInput(input) }),
      );
    });

  verb(pty, "read <id>", "Take the raw output since the last read or exec", ["tagent pty read $SID --ms 1000"])
    .option("-m, --ms <ms>", "how long to wait if there is none, from 50 to 5000", integer(0), 200)
    .action(async (id: string, flags: JsonFlag & { ms: number }) => {
      const reply = await context.call("pty/read", { id, wait_ms: Math.min(Math.max(flags.ms || 100, 50), 5000) });
      if (flags.json) return print(context, flags, reply);
      if (reply.dropped_bytes)
        context.err(`[${reply.dropped_bytes} older bytes were dropped; see: tagent pty output ${id}]\n`);
      await context.out(reply.output);
      noteBlanks(context, flags, reply);
    });
}
