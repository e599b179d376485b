// The entry of the auto-started sidecar. Its starter holds descriptor 3 and waits for a word on it.
import { randomBytes } from "node:crypto";
import { closeSync, writeSync } from "node:fs";
import { homedir } from "node:os";
import { StateDirectory } from "../client/state.ts";
import { toTagentError } from "../protocol/errors.ts";
import { loadSettings } from "../settings/settings.ts";
import { createLogger } from "../sidecar/logger.ts";
import { runProgram } from "./program.ts";
import { becomeServer } from "./server-process.ts";

const READY_FD = 3;

async function boot(): Promise<void> {
  const settings = await loadSettings(process.env, "/");
  const log = createLogger(new StateDirectory(settings.home).logPath);
  const access = { key: randomBytes(32).toString("base64url"), noAuth: false, loopbackOnly: true };
  await becomeServer(
    { settings, cwd: homedir(), env: process.env, log, host: "127.0.0.1", port: 0, access },
    runProgram,
  );
}

function sayReady(): void {
  try {
    writeSync(READY_FD, "ready\n");
    closeSync(READY_FD);
  } catch {
    // The starter has gone, or there was none. Later callers find the sidecar by its record.
  }
}

boot().then(sayReady, (error: unknown) => {
  const failure = toTagentError(error);
  console.error(failure.code === "internal" ? error : `${failure.message}\n${failure.hint}`);
  process.exit(1);
});
