const ESCAPE = /\\([0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U000[\da-fA-F]{5}|U0010[\da-fA-F]{4}|[nrtabfv\\'"])/g;
const LETTERS: Record<string, string> = { n: "\n", r: "\r", t: "\t", a: "\x07", b: "\b", f: "\f", v: "\v" };

/** Decodes Python's escapes, in which models write keys. Any other backslash stays as typed. */
export function unescapePython(input: string): string {
  return input.replace(ESCAPE, (_match, body: string) => {
    if (/^\d/.test(body)) return String.fromCodePoint(Number.parseInt(body, 8));
    return body.length > 1 ? String.fromCodePoint(Number.parseInt(body.slice(1), 16)) : (LETTERS[body] ?? body);
  });
}
