import { StateDirectory } from "../../client/state.ts";
import { describeCommand } from "../../log/history.ts";
import { takeScreenshot } from "../../pictures/screenshot.ts";
import { hasBlanks } from "../../protocol/blanking.ts";
import { checkCommandText } from "../../protocol/command-text.ts";
import { TagentError } from "../../protocol/errors.ts";
import type { Call } from "../../protocol/operations.ts";
import { DEFAULT_IMAGE } from "../../protocol/terminal.ts";
import { refuseBorrowed } from "../../runtime/kinds.ts";
import * as immediate from "../../sessions/immediate.ts";
import { listSessions } from "../../sessions/listing.ts";
import { readOutput } from "../../sessions/output/output.ts";
import type { SessionOptions } from "../../sessions/registry.ts";
import type { Session } from "../../sessions/session.ts";
import { packageVersion } from "../../settings/package.ts";
import * as steps from "../../steps/verbs.ts";
import type { CoreServices } from "../services.ts";
import { boxFileHandlers } from "./box-file-handlers.ts";
import { boxHandlers } from "./box-handlers.ts";
import type { Handlers } from "./call.ts";
import { startedEarlier } from "./repeats.ts";
import { waitMany } from "./wait-many.ts";

const ok = true;

type Shown = Partial<{ output: string; screen: string; commands: { command: string }[] }>;

export function createHandlers(services: CoreServices, forSessions: SessionOptions, callAnywhere: Call): Handlers {
  const { registry, places, lifecycle, failover } = services;
  const toAnswer = (id: string): Session => {
    const session = registry.get(id);
    session.keyboard.refuseLostAnswer();
    return session;
  };
  /** While a shell is entered or a person has control, every reply about its session says so. */
  const withShell = async <Reply>(id: string, reply: Reply | Promise<Reply>): Promise<Reply> => ({
    ...(await reply),
    shell: registry.find(id)?.entered,
    controlled: registry.find(id)?.keyboard.isControlled || undefined,
  });
  /** Like `withShell`, for a reply with text from the terminal. Also says if a secret is blanked out of the text. */
  const withText = async <Reply extends Shown>(id: string, pending: Reply | Promise<Reply>): Promise<Reply> => {
    const reply = await withShell(id, pending);
    const hasSecrets = registry.find(id)?.hasSecrets ?? registry.findStored(id)?.record.has_secrets;
    const commands = reply.commands?.map(({ command }) => command).join("\n");
    return { ...reply, blanked: hasBlanks(hasSecrets, reply.output, reply.screen, commands) };
  };
  return {
    ...boxHandlers(services),
    ...boxFileHandlers(places),
    "pty/start": async (input, { signal, progress, attempt }) => {
      if (forSessions.place) refuseBorrowed(input);
      const session =
        (await startedEarlier(registry, input, attempt)) ??
        (await registry.start(input, { ...forSessions, signal, progress, attempt }));
      await failover?.settle();
      const { id, pid, rows, cols, shell, box } = session.info;
      return { ok, id, pid, rows, cols, shell, box, notice: session.notice };
    },
    "pty/run": (input, call) => {
      checkCommandText(input.command);
      return steps.run(registry.get(input.id), input, call);
    },
    "pty/enter": (input, call) => steps.enter(registry.get(input.id), input, call),
    "pty/send": (input, call) => steps.send(toAnswer(input.id), input, call),
    "pty/press": (input, call) => steps.press(toAnswer(input.id), input, call),
    "pty/click": (input, call) => steps.click(toAnswer(input.id), input, call),
    "pty/wait": (input, call) => steps.wait(registry.get(input.id), input, call),
    "pty/wait-many": (input, call) => waitMany(callAnywhere, input, call),
    "pty/poll": (input, call) => steps.poll(registry.get(input.id), input, call),
    "pty/exec": ({ id, command }) => withShell(id, immediate.exec(registry.get(id), command)),
    "pty/write": ({ id, input }) => withShell(id, immediate.write(registry.get(id), input)),
    "pty/read": ({ id, wait_ms = 0 }, { signal }) => withText(id, immediate.read(registry.get(id), wait_ms, signal)),
    "pty/screen": (input) => withText(input.id, immediate.screen(registry.get(input.id), input)),
    "pty/screenshot": async (input, { signal }) => {
      const { data, ...picture } = await takeScreenshot(registry.get(input.id).terminal.screen, input, signal);
      return withShell(input.id, { ok, ...picture, data: data.toString("base64") });
    },
    "pty/signal": ({ id, signal = "INT" }) => withShell(id, immediate.signal(registry.get(id), signal)),
    "pty/resize": async ({ id, rows, cols }) => {
      const session = registry.get(id);
      const size = { rows: rows ?? session.info.rows, cols: cols ?? session.info.cols };
      await session.resize(size);
      return withShell(id, { ok, ...size });
    },
    "pty/forward": (input, { signal }) =>
      withShell(input.id, registry.forwards.open(registry.get(input.id), input, signal)),
    "pty/unforward": ({ id, port }) => {
      registry.forwards.close(registry.get(id).id, port);
      return withShell(id, { ok });
    },
    "pty/output": (input, { signal }) => withText(input.id, readOutput(registry.getStored(input.id), input, signal)),
    "pty/history": async ({ id }) => {
      const records = await registry.getStored(id).history.list();
      return withText(id, { ok, commands: records.map(describeCommand) });
    },
    "pty/stop": async ({ id }) => {
      const stopped = await registry.discard(id);
      // The terminal is free only when the standby has let go of it too.
      await failover?.settle();
      return { ok, ...stopped };
    },
    "pty/purge": async (input) => {
      const stopped = await registry.purge(input.id, (id) => services.cluster?.purge(id));
      await failover?.settle();
      return { ok, ...stopped };
    },
    "pty/close": async ({ id }) => {
      await registry.close(registry.get(id));
      await failover?.settle();
      return { ok };
    },
    "pty/list": async (input) => {
      const sessions = await listSessions(registry, input);
      return { ok, sessions: sessions.filter((it) => !(it.foreign_container && places.bounds.hidesForeign)) };
    },
    "stream/ticket": async ({ id: idOrName }) => {
      const own = services.executeSessions.find(idOrName) ?? registry.findStored(idOrName);
      const id = own?.record.id ?? ((await services.cluster?.find(idOrName)) ? idOrName : registry.get(idOrName).id);
      return { ok, id, ...services.tickets.issue(id) };
    },
    "image/build": async ({ tag = DEFAULT_IMAGE, caller_env, ...build }, options) => {
      const docker = await places.provider("docker");
      await places.bounds.admitBuild({ tag, caller_env, ...build }, (callerEnv) =>
        lifecycle.whileBusy(() => docker.buildImage({ tag, ...build }, callerEnv, options)),
      );
      return { ok, tag };
    },
    "server/status": async () => ({
      ok,
      pid: process.pid,
      url: services.url,
      sessions: registry.list().length,
      log: new StateDirectory(services.settings.home).logPath,
      version: packageVersion(),
      runtime: places.defaultKind,
    }),
    "server/stop": async ({ if_idle }) => {
      if (if_idle && !lifecycle.isIdle) return { ok, stopped: false };
      await lifecycle.end(if_idle ? "shutdown" : "stop");
      return {
        ok,
        stopped: true,
        kept: places.boxes.list().flatMap(({ name, details }) => (details.is_lost ? [] : name)),
      };
    },
    "server/restart": async (input) => {
      if (failover) return { ok, restarted: await failover.restart(input, registry, lifecycle) };
      throw new TagentError("forbidden", "This server was started with `tagent serve`", "Restart it in that way.");
    },
  };
}
