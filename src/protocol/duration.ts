const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

export const DURATION_FORMS = "a duration with its unit, such as 500ms, 2s or 5m";

/** Milliseconds, or undefined if `text` is no duration. All but 0 need a unit, since callers assume different ones. */
export function parseDuration(text: string): number | undefined {
  if (text === "0") return 0;
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?|\.\d+)(ms|[smhd])$/.exec(text) ?? [];
  const scale = UNIT_MS[unit];
  return scale === undefined ? undefined : Math.ceil(Number(amount) * scale);
}
