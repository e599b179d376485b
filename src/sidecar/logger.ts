import { appendFileSync, existsSync, renameSync, statSync } from "node:fs";
import { type Logger, pino } from "pino";
import { MIB } from "../protocol/limits.ts";
import { attemptToOpen } from "../settings/open-file.ts";

const ROTATION = { bytes: 5 * MIB, files: 3 };

/** Logs JSON lines to `path`, rotated into `path.1` and so on. Writes are synchronous, so that a crash loses none. */
export function createLogger(path: string, echo?: (line: string) => void): Logger {
  const write = (line: string): void => {
    try {
      echo?.(line);
      if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) + line.length > ROTATION.bytes) rotate(path);
      attemptToOpen(() => appendFileSync(path, line, { mode: 0o600 }));
    } catch {
      // A full disk must not take the sessions down.
    }
  };
  return pino(
    {
      base: null,
      messageKey: "message",
      timestamp: () => `,"ts":"${new Date().toISOString()}"`,
      formatters: { level: (level) => ({ level }) },
    },
    { write },
  );
}

function rotate(path: string): void {
  for (let number = ROTATION.files; number > 0; number--) {
    const newer = number === 1 ? path : `${path}.${number - 1}`;
    if (existsSync(newer)) renameSync(newer, `${path}.${number}`);
  }
}
