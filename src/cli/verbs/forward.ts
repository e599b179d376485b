import { hostname } from "node:os";
import { type Command, Option } from "commander";
import { forwardNotes } from "../../protocol/forward-text.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";
import { integer } from "../flags.ts";

const portNumber = integer(1, 65_535);

export function forwardVerb(pty: Command, context: Context): void {
  verb(pty, "forward <id>", "Print a loopback address that reaches a port where the session runs", [
    "curl http://$(tagent pty forward $SID 3000)/",
    "tagent pty forward $SID 5432 --local 15432",
  ])
    .argument("<port>", "the port in the session's container, pod or host", portNumber)
    .option("--local <port>", "the port of the address (default: a free one)", portNumber)
    .addOption(new Option("--close", "close the forwards to that port").conflicts("local"))
    .action(async (id: string, port: number, flags: JsonFlag & { local?: number; close?: boolean }) => {
      if (flags.close) return print(context, flags, await context.call("pty/unforward", { id, port }));
      const reply = await context.call("pty/forward", { id, port, local: flags.local });
      const elsewhere =
        reply.hostname === hostname() ? [] : [`the address works only on ${reply.hostname}, where the server runs`];
      const notes = [...forwardNotes(reply), ...elsewhere];
      if (notes.length > 0 && !flags.json) context.err(`[${notes.join("; ")}]\n`);
      await print(context, flags, reply, reply.address);
    });
}
