import type { Command } from "commander";
import { type Context, type JsonFlag, print, verb } from "../context.ts";

/** `pty server start`, `stop` and `status`. */
export function serverVerbs(pty: Command, context: Context): void {
  const server = pty.command("server").description("Manage the sidecar, which otherwise starts by itself");

  verb(server, "start", "Start the sidecar", ["tagent pty server start"]).action(async (flags: JsonFlag) => {
    const { connection, started } = await (await context.local()).sidecar.start();
    const { pid, url } = await connection.call("server/status", {});
    await print(
      context,
      flags,
      { ok: true, started, pid, url },
      `PTY server ${started ? "started" : "already running"} (PID: ${pid})`,
    );
  });

  verb(server, "stop", "End every session and the sidecar", ["tagent pty server stop"]).action(
    async (flags: JsonFlag) => {
      const { sidecar, settings } = await context.local();
      const found = await sidecar.find();
      if (!found && !sidecar.isRemote && (await import("../../sessions/leftovers.ts")).hasLeftovers(settings)) {
        await sidecar.call("server/stop", {});
      }
      await found?.connection.call("server/stop", {});
      await print(
        context,
        flags,
        { ok: true, stopped: found !== undefined },
        found ? "PTY server stopped" : "PTY server is not running",
      );
    },
  );

  verb(server, "status", "Say whether the sidecar runs", ["tagent pty server status --json"]).action(
    async (flags: JsonFlag) => {
      const { sidecar } = await context.local();
      const status = (await sidecar.find())?.status;
      const { pid = null, url = null, sessions = 0, log = sidecar.state.logPath } = status ?? {};
      const lines = status
        ? ["  Status: running", `  PID:      ${pid}`, `  Sessions: ${sessions}`]
        : ["  Status: stopped"];
      await print(
        context,
        flags,
        { running: status !== undefined, pid, url, sessions, log },
        ...lines,
        `  Log:    ${log}`,
      );
    },
  );
}
