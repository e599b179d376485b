import type { SessionInfo } from "../protocol/replies.ts";
import { glance } from "../steps/glance.ts";
import type { Registry } from "./registry.ts";
import { UNREADABLE } from "./restoring/restorer.ts";
import type { Session } from "./session.ts";
import type { SessionRecord } from "./store.ts";

/** The live sessions and those that an earlier server left, oldest first. `all` adds the stopped ones within retention. */
export async function listSessions(registry: Registry, { all = false } = {}): Promise<SessionInfo[]> {
  const left = await registry.dormant();
  const live = await Promise.all(registry.list().map((session) => describeLive(registry, session)));
  const stopped = all ? registry.store.records("terminal").filter(({ stopped_at }) => stopped_at !== undefined) : [];
  // A session may be restored or stopped while the others are looked at. Its later description wins.
  const byId = new Map([...left.map(describeRecord), ...live, ...stopped.map(describeRecord)].map((it) => [it.id, it]));
  return [...byId.values()].sort((one, other) => one.started_at - other.started_at);
}

async function describeLive({ forwards }: Registry, session: Session): Promise<SessionInfo> {
  await session.refreshActivity();
  const seen = await glance(session);
  const last_exit_code = await session.history.lastExitCode();
  const { info } = session;
  return {
    ...info,
    ...(info.recovery?.match(/lost|pending/) ? { state: "lost" } : seen),
    last_exit_code,
    forwards: forwards.describe(info.id),
  };
}

function describeRecord(record: SessionRecord): SessionInfo {
  const { id, name, shell, cwd, rows, cols, started_at, stopped_at, runtime, lost, last_exit_code = null } = record;
  const isStopped = stopped_at !== undefined;
  return {
    id,
    pid: 0,
    shell,
    cwd,
    rows,
    cols,
    started_at,
    last_activity: stopped_at ?? started_at,
    app_active: false,
    exited: isStopped || lost === true,
    exit_code: null,
    name,
    box: record.box,
    container: runtime.container,
    image: runtime.image,
    ssh: runtime.destination,
    foreign_container: runtime.foreign?.name,
    recovery: isStopped ? undefined : lost ? "lost" : "pending",
    lost_reason: record.unreadable ? UNREADABLE : record.lost_reason,
    state: isStopped ? "stopped" : "lost",
    last_exit_code,
  };
}
