import { MIB } from "../../protocol/limits.ts";

const FACTORS: Record<string, number> = { "": 1, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12 };

/** The number that a quantity such as `250m` or `2Gi` stands for. NaN if it is none. */
export function parseQuantity(quantity: string | number): number {
  const [, number, unit = "", binary] = /^(.*\d\.?)([mkKMGT]?)(i?)$/.exec(String(quantity)) ?? [];
  return Number(number) * (binary ? 1024 ** " KMGT".indexOf(unit) : (FACTORS[unit] ?? Number.NaN));
}

/** Writes a whole number of mebibytes as such, for people to read, and any other amount as a plain number. */
export function formatQuantity(amount: number): string {
  return amount % MIB === 0 ? `${amount / MIB}Mi` : String(amount);
}
