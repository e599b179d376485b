// The scripts that tagent gives to sshd as commands. sshd hands a command to the user's login shell, which may be any
// shell. So each script stays on one line and has no `'`, `\` or `!`: sh, fish and csh read those differently inside
// single quotes.

import { shellQuote } from "../../pty/shell-quote.ts";

/** The signals that end a shell unless it catches them. */
const FATAL_SIGNALS = "HUP INT QUIT ILL TRAP ABRT BUS FPE USR1 SEGV USR2 PIPE ALRM TERM XCPU XFSZ VTALRM PROF SYS";

/** The start of the name of a terminal's status file, in the connection's directory. */
const STATUS_PREFIX = "status-";

/** Hangs up on the terminals' programs of the directory `$d`. A status file with no second line is of one that still runs. */
const HANG_UP = `for f in "$d"/${STATUS_PREFIX}*; do { read -r _ pid && { read -r _ || kill -HUP $pid; }; } <"$f"; done 2>/dev/null`;

/**
 * The keeper makes the connection's directory, and removes it when it reads a line or is hung up on. After a hang-up it
 * first gives the shells a second to write their history there.
 */
export const KEEPER = throughLoginShell([
  `d=$(${temporary("-d")}) || exit`,
  "trap : HUP PIPE",
  'echo "tagent-ready $d $PWD"',
  "read -r line",
  HANG_UP,
  '[ -n "$line" ] || sleep 1',
  'rm -rf "$d"',
  "echo tagent-done",
]);
export const KEEPER_READY = /tagent-ready (\/[\w/]+\/\.tagent-\w+) (\/.*?)\r?\n/;
export const KEEPER_DONE = "tagent-done";

/** A script that does the keeper's last work, for a connection whose end the far side may not have noticed. */
export function tidyUp(directory: string): string {
  return `d=${shellQuote(directory)}; ${HANG_UP}; rm -rf "$d"`;
}

/** The waiter prints this once the terminal's modes are set. All that comes before is not the program's. */
export const TERMINAL_READY = "\x1etagent\x1e";

/**
 * The waiter runs a terminal's program and stays as its parent, because `ssh` does not say which signal has ended a
 * program. It takes two arguments, the status file and the launch script. The status file gets the pids of the waiter
 * and the program on its first line, and the exit code on its second.
 *
 * The waiter catches every signal that it can, since a signal to the program's group reaches the waiter too. The kernel
 * sends a hang-up only to the waiter, so `HANG_UP` passes that on. ssh has copied the raw modes of the terminal on this
 * host, which `stty` undoes. The waiter's own errors are discarded, or it would print "Killed".
 */
export const WAITER = `${throughLoginShell([
  "stty sane ixon || exit",
  `trap : ${FATAL_SIGNALS}`,
  'exec 3>"$1" 4>&2 2>/dev/null',
  '/bin/sh -c "$0" "$2"',
  "code=$?",
  "echo $code >&3",
  "exit $code",
])} 'echo $PPID $$ >&3; exec 2>&4 3>&- 4>&-; printf %s ${TERMINAL_READY}; . "$0"'`;

/** The path of a status file, but for the last part of its name. */
export function statusPrefix(directory: string): string {
  return `${directory}/${STATUS_PREFIX}`;
}

/**
 * A script that prints the exit code in a status file, or `running`, and fails if there is no such file. A waiter that has
 * gone without writing a code was ended by SIGKILL, together with the program's group.
 */
export function readStatus(path: string): string {
  return `f=${shellQuote(path)}; read -r waiter _ <"$f" && {
    kill -0 "$waiter" && unwritten=running || unwritten=137
    { read -r _; read -r code; } <"$f"; echo "\${code:-$unwritten}"
    [ "\${code:-$unwritten}" = running ] || rm -f "$f"; }`;
}

/** A script that makes a private file, or with `-d` a directory, and prints its path. */
export function temporary(flag = ""): string {
  return `mktemp ${flag} /dev/shm/.tagent-XXXXXXXXXX 2>/dev/null || mktemp ${flag} /tmp/.tagent-XXXXXXXXXX`;
}

function throughLoginShell(lines: readonly string[]): string {
  return `exec /bin/sh -c '${lines.join("; ")}'`;
}
