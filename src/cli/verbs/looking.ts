import type { Command } from "commander";
import { LIMITS } from "../../protocol/limits.ts";
import type { Input } from "../../protocol/operations.ts";
import type { CommandInfo } from "../../protocol/replies.ts";
import { whereIs } from "../../protocol/step-text.ts";
import { styleLines } from "../../protocol/style-text.ts";
import { type Context, type JsonFlag, noteBlanks, oneLine, print, verb } from "../context.ts";
import { integer, reject } from "../flags.ts";

interface OutputFlags extends JsonFlag {
  command?: number;
  head?: number;
  tail?: number;
  lines?: { from?: number; to?: number };
  grep?: string;
  ignoreCase?: boolean;
  context?: number;
  lineNumber?: boolean;
}

/** `screen`, `output` and `history`. */
export function lookingVerbs(pty: Command, context: Context): void {
  verb(pty, "screen <id>", "Print the screen as text", [
    "tagent pty screen $SID",
    "tagent pty screen $SID --marks --diff",
  ])
    .option("--marks", "put «» around highlights, such as a selected item")
    .option("--diff", "only the rows that changed since the last screen, with their numbers")
    .option("--styles", "also list each span that has colours or attributes")
    .option("--scrollback <n>", "also this many earlier rows", integer(0))
    .action(async (id: string, { json, ...options }: JsonFlag & Omit<Input<"pty/screen">, "id">) => {
      const reply = await context.call("pty/screen", { id, ...options });
      const styles = styleLines(reply.styles);
      await print(context, { json }, reply, ...(reply.changed?.length === 0 ? [] : [reply.screen]), ...styles);
      noteBlanks(context, { json }, reply);
    });

  verb(pty, "output <id>", "Print the whole output of a command, also after the session has ended", [
    "tagent pty output $SID --tail 50",
    "tagent pty output $SID --command 3 --grep error -i -n -C 2",
  ])
    .option("--command <n>", "its number in `history` (default: the last)", integer(1))
    .option("--lines <a:b>", "only these lines, from 1, inclusive; either end may be left out", lineRange)
    .option("--grep <regex>", "only lines that match")
    .option("-i, --ignore-case", "match in any letter case")
    .option("-C, --context <n>", "also this many lines around each match", integer(0, LIMITS.contextLines))
    .option("-n, --line-number", "put each line's number in front")
    .option("--head <n>", "only the first n of those", integer(0))
    .option("--tail <n>", "only the last n of those", integer(0))
    .action((id: string, flags: OutputFlags) => output(context, id, flags));

  verb(pty, "history <id>", "List each command with its exit code, duration and directory", [
    "tagent pty history $SID",
  ]).action(async (id: string, flags: JsonFlag) => {
    const reply = await context.call("pty/history", { id });
    await print(
      context,
      flags,
      reply,
      ...(reply.commands.length > 0 ? [reply.commands.map(historyLine).join("\n")] : []),
    );
    noteBlanks(context, flags, reply);
  });
}

/** Long output comes in pages, and is printed as one text or one line of JSON without ever being held whole. */
async function output(context: Context, id: string, flags: OutputFlags): Promise<void> {
  const { json, command, lines, head, tail, grep } = flags;
  const query = { id, grep, ignore_case: flags.ignoreCase, context: flags.context, line_numbers: flags.lineNumber };
  let page = await context.call("pty/output", { ...query, command, ...lines, head, tail });
  if (page.next) await context.local();
  const { total_lines, dropped, shell } = page;
  let { blanked } = page;
  if (json) await context.out('{"ok":true,"output":"');
  for (;;) {
    await context.out(json ? JSON.stringify(page.output).slice(1, -1) : page.output);
    if (!page.next) break;
    page = await context.call("pty/output", { ...query, ...page.next });
    blanked ??= page.blanked;
  }
  noteBlanks(context, flags, { blanked });
  // Fail, so that a part cannot pass for the whole. `--tail` is exempt, since a full log still has the end.
  if (dropped && tail === undefined) context.exitCode = 1;
  if (json) await context.out(`",${JSON.stringify({ total_lines, dropped, blanked, shell }).slice(1)}\n`);
  else if (dropped)
    context.err("[part of this output is gone: the session's log is full (raise log_size), or the server crashed]\n");
}

function historyLine({ id, exit_code, duration_ms, cwd, command, shell }: CommandInfo): string {
  const outcome = duration_ms === null ? "running" : `exit ${exit_code ?? "?"}`;
  const duration =
    duration_ms === null ? "" : duration_ms < 1000 ? `${duration_ms}ms` : `${(duration_ms / 1000).toFixed(1)}s`;
  const place = oneLine(shell ? `${whereIs(shell)}:${cwd}` : cwd);
  return `${String(id).padStart(4)}  ${outcome.padEnd(8)}  ${duration.padStart(7)}  ${place}  ${oneLine(command)}`;
}

function lineRange(text: string): OutputFlags["lines"] {
  const [range, first, last = first] = /^([1-9]\d*)?(?::([1-9]\d*|))?$/.exec(text) ?? [];
  const [from, to] = [first, last].map((number) => (number ? Number(number) : undefined));
  if (!range || (from && to && from > to)) reject("It must be a:b, counted from 1, with a no larger than b.");
  return { from, to };
}
