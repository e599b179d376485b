const SIMPLE: Record<string, string> = { n: "\n", r: "\r", t: "\t", e: "\x1b", "\\": "\\" };

/** Decodes the escapes of `write`, in one pass from left to right. Anything else stays as typed. */
export function unescapeInput(text: string): string {
  return text.replace(
    /\\([nrte\\]|x[0-9a-fA-F]{2})/g,
    (_, code: string) => SIMPLE[code] ?? String.fromCharCode(Number.parseInt(code.slice(1), 16)),
  );
}
