import { existsSync, type FSWatcher, watch } from "node:fs";
import { StateDirectory } from "../client/state.ts";
import { attempt } from "../protocol/attempt.ts";
import { TagentError } from "../protocol/errors.ts";
import { HANDOVER_VERSION } from "../protocol/handover.ts";
import { buildId, buildRank } from "../settings/package.ts";
import type { Services } from "./services.ts";

/** Lets an `rm -r` finish before the directory is made again. */
const SETTLE_MS = 200;
/** How often a record that could not be written is tried again. */
const RETRY_MS = 1000;

/**
 * Makes the server findable through its state directory, and keeps it so: if the record is deleted, its sessions would
 * run on out of anyone's reach. All else that the next server needs is then written again too. Returns the function that
 * withdraws the record.
 */
export function announce({ settings, url, access, lifecycle, log, failover, registry }: Services): () => void {
  const state = new StateDirectory(settings.home);
  const after = failover?.startedAfter;
  const handover = failover && { version: HANDOVER_VERSION, rank: buildRank(), after };
  const address = { url, build: buildId(), handover };
  const watchers: FSWatcher[] = [];
  let timer: NodeJS.Timeout | undefined;
  let hasFailed = false;

  const publish = (): void => {
    state.prepare();
    watchAgain();
    if (!state.publish(address, access.rules.key)) {
      throw new TagentError("busy", `Another server is using ${settings.home}`, "Stop it, or set another TAGENT_HOME.");
    }
  };
  const unwatch = (): void => {
    for (const watcher of watchers.splice(0)) watcher.close();
  };
  /** Either directory may have been made anew. The server works without a watcher, as when inotify has none left. */
  const watchAgain = (): void => {
    unwatch();
    for (const directory of [settings.home, registry.store.terminalsDirectory]) {
      attempt(() => watchers.push(watch(directory, (event) => event === "rename" && schedule()).on("error", () => {})));
    }
  };
  const repair = async (): Promise<void> => {
    // Watching comes before looking, so that no deletion falls in between.
    watchAgain();
    try {
      if (state.find()?.pid !== process.pid) {
        if (!hasFailed) log.warn("the state directory has no record of this server");
        state.withdraw(process.pid);
        if (lifecycle.isIdle && !existsSync(state.recordPath)) return void lifecycle.end("shutdown");
        publish();
      }
      if (!lifecycle.ending) await lifecycle.saveAgain({ forRestart: false });
      hasFailed = false;
    } catch (err) {
      noteFailure(err);
    }
  };
  /** Retries after a failed write. A full disk or a lack of descriptors may pass, and is no reason to end sessions. */
  const noteFailure = (err: unknown): void => {
    if (!hasFailed) log.error({ err }, "the state directory cannot be written");
    hasFailed = true;
    if (lifecycle.isIdle || isTaken(err)) void lifecycle.end("shutdown");
    else schedule(RETRY_MS);
  };
  const schedule = (delayMs = SETTLE_MS): void => {
    clearTimeout(timer);
    timer = setTimeout(repair, delayMs);
  };

  try {
    publish();
  } catch (error) {
    if (after && !isTaken(error)) noteFailure(error);
    else {
      unwatch();
      throw error;
    }
  }
  return () => {
    unwatch();
    clearTimeout(timer);
    state.withdraw(process.pid);
  };
}

/** Whether publishing failed because another server has the state directory now. */
function isTaken(error: unknown): boolean {
  return error instanceof TagentError && (error.code === "busy" || error.code === "server_unavailable");
}
