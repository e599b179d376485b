// The entry of the auto-started sidecar. Either a caller has started it, who holds descriptor 3 and waits for a word on
// it, or the standby of an earlier sidecar has.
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
  // A program that was running during an upgrade asks for a restart as if these were still the files that it came from.
  if (process.env[REHEARSAL] !== String(HANDOVER_VERSION)) {
    const message = "This tagent has another version of the handover, and cannot take the sessions over";
    throw new TagentError("server_unavailable", message, "It replaces the sidecar once the sessions are stopped.");
  }
  loadBinding();
  loadScripts();
  await loadSettings(process.env, "/");
}

async function boot(): Promise<void> {
  // For sessions whose caller brings none, as over HTTP. It must not depend on who has started the sidecar.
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

/** A crash changes no setting, and a config file that has gone bad since must not cost the sessions. */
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
