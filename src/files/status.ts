import { constants } from "node:fs";

export interface FileInfo {
  /** For a link, the type of its target. `special` is a pipe, socket or device. */
  type: "file" | "directory" | "special";
  size: number;
  /** Epoch seconds, fractional. */
  modified: number;
  /** Epoch seconds, if the file system and its `stat` record the time of creation. */
  created?: number;
  /** The permission bits. */
  mode: number;
}

export interface FileStatus {
  info: FileInfo;
  /** Device and inode, if the file has more than one name. */
  sharedInode?: string;
  /** The name that `stat` was given, a character for each byte. */
  name: string;
}

/** Ends each record of `stat`. BusyBox's cannot print a NUL, and no path that it is given has two slashes in a row. */
export const STATUS_END = "//\n";

/** Sets up `stat -L "$flag" "$format"`, for GNU and BusyBox or else for BSD. */
export const CHOOSE_STAT = `
if stat -c %s / >/dev/null 2>&1
then flag=-c format='%f %s %h %d:%i %Y %y;%W %w|%n//' owner=%u:%g mode=%a
else flag=-f format='%Xp %z %l %d:%i %m %Fm;%B %FB|%N//' owner=%u:%g mode=%Mp%Lp
fi`;

const TYPES: Record<number, FileInfo["type"]> = { [constants.S_IFREG]: "file", [constants.S_IFDIR]: "directory" };

export function parseStatus(record: string): FileStatus {
  const bar = record.indexOf("|");
  const [fields = "", birth = ""] = record.slice(0, bar).split(";");
  const [hexMode = "", size, links, inode, ...change] = fields.split(" ");
  const mode = Number.parseInt(hexMode, 16);
  const type = TYPES[mode & constants.S_IFMT] ?? "special";
  // For an unknown birth time, GNU prints 0, BSD -1 and BusyBox a letter.
  const created = /^[1-9]/.test(birth) ? secondsOf(birth) : undefined;
  return {
    info: { type, size: Number(size), modified: secondsOf(change.join(" ")), created, mode: mode & 0o7777 },
    sharedInode: Number(links) > 1 ? inode : undefined,
    name: record.slice(bar + 1),
  };
}

/** Parses a time that `stat` prints twice: in whole seconds, and then in a form that has the fraction. */
function secondsOf(time: string): number {
  return Number.parseInt(time, 10) + Number(/\.\d+/.exec(time)?.[0] ?? 0);
}
