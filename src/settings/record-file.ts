import { mkdirSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { uptime } from "node:os";
import { dirname } from "node:path";
import { parseObject } from "../protocol/attempt.ts";
import { errnoOf, messageOf, TagentError } from "../protocol/errors.ts";
import { attemptToOpen } from "./open-file.ts";

/** Writes a private JSON file of the state directory, whole or not at all. */
export function writeRecord(path: string, version: number, record: object): void {
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.new`, JSON.stringify({ version, ...record }), { mode: 0o600 });
    renameSync(`${path}.new`, path);
  } catch (error) {
    throw cannotWrite(dirname(path), error);
  }
}

export function cannotWrite(directory: string, cause: unknown): TagentError {
  const hint = "Check that the disk of TAGENT_HOME has room and is writable.";
  return new TagentError("storage_failed", `Cannot write to ${directory}: ${messageOf(cause)}`, hint);
}

/** Reads a record. Returns undefined if the file is missing, damaged or of another version. */
export function readRecord<Content>(path: string, version: number): Content | undefined {
  return parseRecord(readIfPresent(path), version);
}

/** Parses a record's text. Returns undefined if it is missing, damaged or of another version. */
export function parseRecord<Content>(text: string | undefined, version: number): Content | undefined {
  const { version: found, ...record } = parseObject<{ version?: number }>(text) ?? {};
  return found === version ? (record as Content) : undefined;
}

export function readIfPresent(path: string): string | undefined {
  return attemptToOpen(() => readFileSync(path, "utf8"));
}

/** Whether the file was written since boot. Without `/proc` a record has only a pid, which a new boot reuses. */
export function isSinceBoot(path: string): boolean {
  return (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0) > Date.now() - uptime() * 1000;
}

/** The names in a directory that need not exist yet. */
export function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch (error) {
    if (errnoOf(error) === "ENOENT" || errnoOf(error) === "ENOTDIR") return [];
    throw error;
  }
}
