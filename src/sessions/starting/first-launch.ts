import { takeRestartNotice } from "../../places/box.ts";
import type { Hold } from "../../places/place.ts";
import type { Input } from "../../protocol/operations.ts";
import { DEFAULT_SIZE } from "../../protocol/terminal.ts";
import { runsConfined } from "../../runtime/kinds.ts";
import { keepVariables } from "../restoring/fresh-shell.ts";
import type { Session } from "../session.ts";
import type { SessionRecord, Store, StoredSession } from "../store.ts";
import { chooseProgram, launch } from "./launch.ts";

/** Records a new session and starts its program. If that fails, it leaves no files. */
export async function launchNew(
  store: Store,
  { runtime, place }: Hold,
  request: Input<"pty/start">,
  identity: Pick<SessionRecord, "id" | "call" | "transient">,
): Promise<Session> {
  const { name, env, pager, rows = DEFAULT_SIZE.rows, cols = DEFAULT_SIZE.cols } = request;
  let stored: StoredSession | undefined;
  try {
    stored = store.open({
      ...identity,
      name,
      ...(await chooseProgram(runtime, request)),
      rows,
      cols,
      started_at: Date.now(),
      runtime: runtime.record,
      box: place.name,
      variables: env && Object.keys(env),
      pager,
    });
    if (env && runsConfined(runtime.record)) await keepVariables(stored.record, runtime, env);
    const notice = takeRestartNotice({ place, runtime });
    return Object.assign(await launch(stored, runtime, { env, pager, notice }), { notice });
  } catch (error) {
    stored?.log.close();
    await Promise.allSettled([
      runtime.system.removeDirectory(runtime.scratchDirectory(identity.id)),
      store.remove("terminal", identity.id),
    ]);
    throw error;
  }
}
