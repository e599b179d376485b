export const BYTE_SIZE_FORMS = "a size such as 512m or 2g";

/** Bytes, or undefined if `text` is no size. Units are powers of 1024, as for `docker run --memory`. */
export function parseByteSize(text: string): number | undefined {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i.exec(text) ?? [];
  if (amount === undefined) return undefined;
  return Math.round(Number(amount) * 1024 ** (unit ? "kmgt".indexOf(unit.toLowerCase()) + 1 : 0));
}
