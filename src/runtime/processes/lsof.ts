// What `lsof` tells of open files where there is no /proc, as on macOS. The flags are those of macOS's manual.
import type { System } from "../system.ts";

/** macOS has `lsof` in /usr/sbin. Its exit code is ignored, since it also fails if it finds nothing or only a part. */
const LSOF = 'PATH=$PATH:/usr/sbin; lsof -w -n -P -l -F ftnu "$@"; :';

export interface OpenFile {
  pid: number;
  uid: string;
  /** A number, or a role such as `cwd`, or `txt` for a program or a library. */
  descriptor: string;
  /** Such as `DIR` or `IPv6`. */
  type: string;
  /** A path, or a socket's `address:port`. */
  name: string;
}

export function filesOf(system: System, pid: number): Promise<OpenFile[]> {
  return lsof(system, ["-p", String(pid)]);
}

export async function directoryOf(system: System, pid: number): Promise<string | undefined> {
  // If `lsof` may not look at the directory, it gives no type, and an error message in place of the name.
  return (await lsof(system, ["-a", "-p", String(pid), "-d", "cwd"])).find(({ type }) => type === "DIR")?.name;
}

/** Only root is shown the sockets of other users. */
export function listeningFiles(system: System): Promise<OpenFile[]> {
  return lsof(system, ["-iTCP", "-sTCP:LISTEN"]);
}

/** Each line is one field, named by its first letter. A process's fields come before its files, and `n` ends a file. */
async function lsof(system: System, selection: string[]): Promise<OpenFile[]> {
  const lines = (await system.capture(["/bin/sh", "-c", LSOF, "sh", ...selection]))?.split("\n") ?? [];
  const fields: Record<string, string> = {};
  return lines.flatMap((line) => {
    fields[line.charAt(0)] = line.slice(1);
    const { p, u: uid = "", f: descriptor = "", t: type = "", n = "" } = fields;
    return line.startsWith("n") ? { pid: Number(p), uid, descriptor, type, name: unescaped(n) } : [];
  });
}

/** In the C locale, `lsof` writes each byte beyond ASCII as `\xNN`. */
function unescaped(name: string): string {
  return name.replace(/(\\x[89a-f][\da-f])+/g, (bytes) => Buffer.from(bytes.replaceAll("\\x", ""), "hex").toString());
}
