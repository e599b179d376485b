import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { KIB, LIMITS, MIB } from "../../src/protocol/limits.ts";
import { loadSettings } from "../../src/settings/settings.ts";
import { ROOT } from "../support/tagent.ts";

const DAY = 86_400_000;
const UNITS = { "": 1, KiB: KIB, MiB: MIB, GiB: 1024 * MIB, s: 1000, min: 60_000, day: DAY, days: DAY };

function amountOf(cell: string) {
  const here = (process.platform === "darwin" && /macOS: (.*)\)/.exec(cell)?.[1]) || cell;
  const [, digits = "", unit = ""] = /^([\d,]+) ?(\w*)/.exec(here) ?? [];
  return Number(digits.replaceAll(",", "")) * UNITS[unit];
}

const rows = readFileSync(join(ROOT, "docs/limits.md"), "utf8")
  .split("\n")
  .filter((line) => line.startsWith("| "))
  .map((line) => line.split("|").map((cell) => cell.trim()))
  .map(([, , value, , source]) => ({ source: source.replaceAll("`", ""), amount: amountOf(value) }));

test("the page has each of LIMITS, with its value", () => {
  const listed = rows.filter(({ source }) => source.startsWith("LIMITS."));
  const real = Object.entries(LIMITS).map(([name, amount]) => `LIMITS.${name} ${amount}`);
  expect(new Set(listed.map(({ source, amount }) => `${source} ${amount}`))).toEqual(new Set(real));
});

test("the page has the settings' defaults", async () => {
  const settings = await loadSettings({ HOME: import.meta.dirname }, ROOT);
  const defaults = {
    max_sessions: settings.maxSessions,
    max_sessions_per_user: settings.maxSessionsPerUser,
    idle_timeout: settings.idleTimeoutMs,
    log_size: settings.logBytes,
    retention: settings.retention.ms,
    retention_size: settings.retention.bytes,
    max_containers: settings.containers.max,
    container_idle_timeout: settings.containers.idleMs,
    max_stopped_boxes: settings.containers.maxStopped,
    max_box_disk: settings.containers.maxDiskBytes,
    box_expiry: settings.containers.expiryMs,
    kubernetes_start_timeout: settings.kubernetes.startTimeoutMs,
    kubernetes_storage_size: settings.kubernetes.storageBytes,
    execute_timeout: settings.executeTimeoutMs,
    agent_command_timeout: settings.agent.timeoutMs,
    agent_output_size: settings.agent.outputBytes,
  };
  for (const [key, amount] of Object.entries(defaults)) {
    const listed = rows.filter(({ source }) => source === key).map((row) => row.amount);
    expect(new Set(listed), key).toEqual(new Set([amount]));
  }
});
