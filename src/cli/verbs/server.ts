import type { Command } from "commander";
import type { Settings } from "../../settings/settings.ts";
import { type Context, type JsonFlag, print, verb } from "../context.ts";

/** `pty server start`, `restart`, `stop` and `status`. */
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

  verb(server, "restart", "Replace the sidecar with this build and your settings, and keep every session", [
    "tagent pty server restart",
  ]).action(async (flags: JsonFlag) => {
    const { sidecar } = await context.local();
    const restarted = await sidecar.restart();
    const { pid, url } = await sidecar.call("server/status", {});
    const text = `PTY server ${restarted ? "restarted" : "started"} (PID: ${pid})`;
    await print(context, flags, { ok: true, restarted, pid, url }, text);
  });

  verb(server, "stop", "End every session and the sidecar, and stop every box", ["tagent pty server stop"]).action(
    async (flags: JsonFlag) => {
      const { sidecar, settings } = await context.local({ addressSuffices: true });
      const found = await sidecar.ifRunning((connection) => connection.call("server/stop", {}));
      const mustStart = !found && !sidecar.isRemote && (await hasLeftovers(settings));
      const { kept = [] } = found ?? (mustStart ? await sidecar.call("server/stop", {}) : {});
      const line = found ? "PTY server stopped" : "PTY server is not running";
      await print(
        context,
        flags,
        { ok: true, stopped: found !== undefined, ...(kept.length > 0 && { kept }) },
        line,
        ...describeKept(kept),
      );
    },
  );

  verb(server, "status", "Say whether the sidecar runs", ["tagent pty server status --json"]).action(
    async (flags: JsonFlag) => {
      const { sidecar } = await context.local({ addressSuffices: true });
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

function describeKept(names: readonly string[]): string[] {
  const remedy = "`tagent pty start --box <name>` opens one, and `tagent box remove` deletes it.";
  return names.length === 0 ? [] : [`Kept the files of these boxes: ${names.join(", ")}`, remedy];
}

/** Whether a server that is down has left containers or sessions. Only a new server can end them. */
async function hasLeftovers(settings: Settings): Promise<boolean> {
  const [{ Ledger }, { Store }] = await Promise.all([
    import("../../places/ledger.ts"),
    import("../../sessions/store.ts"),
  ]);
  return new Ledger(settings.home).sites.length > 0 || new Store(settings).unstopped().length > 0;
}
