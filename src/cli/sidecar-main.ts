// The entry of the auto-started sidecar. It is started either by a caller, who waits for a word on descriptor 3, or by
// the standby of an earlier sidecar.
import { randomBytes } from "node:crypto";
import { closeSync, writeSync } from "node:fs";
import { homedir } from "node:os";
import { StateDirectory } from "../client/state.ts";
import { TagentError, toTagentError } from "../protocol/errors.ts";
import { HANDOVER_VERSION } from "../protocol/handover.ts";
import { loadBinding } from "../pty/binding.ts";
import { loadSettings, type Settings } from "../settings/settings.ts";
import { loadScripts } from "../shell/scripts.ts";
import { Failover, REHEARSAL } from "../sidecar/failover/failover.ts";
import type { HandoverRecord } from "../sidecar/failover/standby.ts";
import { isStartedByStandby, readTakeover } from "../sidecar/failover/takeover.ts";
import { createLogger } from "../sidecar/logger.ts";
import { runProgram } from "./program.ts";
import { becomeServer } from "./server-process.ts";

const READY_FD = 3;

async function rehearse(): Promise<void> {
  // A program that was running during an upgrade still has the old version, but names the new files for the restart.
  if (process.env[REHEARSAL] !== String(HANDOVER_VERSION)) {
    const message = "This tagent has another version of the handover, and cannot take the sessions over";
    throw new TagentError("server_unavailable", message, "It replaces the sidecar once the sessions are stopped.");
  }
  loadBinding();
  loadScripts();
  await loadSettings(process.env, "/");
}

async function boot(): Promise<void> {
  // The umask for sessions whose caller brings none, as over HTTP. It must not depend on who started the sidecar.
  process.umask(0o022);
  const state = new StateDirectory(process.env.TAGENT_HOME ?? (await loadSettings(process.env, "/")).home);
  const log = createLogger(state.logPath);
  const takeover = isStartedByStandby() ? (readTakeover(state, log) ?? process.exit(0)) : undefined;
  const settings = await (takeover ? settingsAfter(takeover.record) : loadSettings(process.env, "/"));
  const key = takeover?.record.accessKey ?? randomBytes(32).toString("base64url");
  const access = { key, noAuth: false, loopbackOnly: true };
  const failover = new Failover(state, settings, log, takeover);
  await becomeServer(
    { settings, cwd: homedir(), env: process.env, log, host: "127.0.0.1", port: 0, access, failover },
    runProgram,
  );
  if (!takeover) sayReady();
}

/** The settings after a takeover. A crash changes none, and a broken config file must not cost the sessions. */
async function settingsAfter({ settings, isRestart }: HandoverRecord): Promise<Settings> {
  const current = await loadSettings(process.env, "/").catch(() => undefined);
  return isRestart && current ? current : { ...current, ...settings };
}

function sayReady(): void {
  try {
    writeSync(READY_FD, "ready\n");
    closeSync(READY_FD);
  } catch {
    // The starter has gone, or there was none. Later callers find the sidecar by its record.
  }
}

(process.env[REHEARSAL] ? rehearse() : boot()).catch((error: unknown) => {
  const failure = toTagentError(error);
  console.error(failure.code === "internal" ? error : `${failure.message}\n${failure.hint}`);
  process.exit(1);
});
