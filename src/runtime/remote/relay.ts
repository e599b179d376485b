// Some places are reached only through a relay, such as `docker exec`, `ssh` or `sudo`. A relay does not tell the pid or
// the terminal of the program that it starts, and anyone can read its command line. So every program is started through
// a few lines of `sh`, which announce the pid and the terminal from the far side. All other questions go to one long-lived
// shell there. A provider only has to say how its relay runs a command: on pipes, and on a terminal.

import { randomUUID } from "node:crypto";
import { resolve } from "node:path/posix";
import type { Duplex, Readable } from "node:stream";
import { TagentError } from "../../protocol/errors.ts";
import type { OpenChannel } from "../../pty/channel.ts";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import type { RuntimeRecord } from "../kinds.ts";
import { FAMILY_VARIABLE, Family } from "../processes/family.ts";
import type {
  Environment,
  PipedProcess,
  PortAddress,
  Program,
  Runtime,
  TerminalLaunch,
  TerminalRequest,
} from "../runtime.ts";
import { missingDirectory, missingProgram } from "../start-errors.ts";
import { connectByBridge } from "./bridge.ts";
import type { ShellPipes } from "./shell-channel.ts";
import { ShellLink } from "./shell-link.ts";
import { ShellSystem } from "./shell-system.ts";

/** Writable for any user in any image, and out of the way of `rm -rf /tmp/*`. */
const SCRATCH = "/dev/shm/.tagent-";
/** Enters the directory `$1`, tells its pid, and then becomes the program. */
const ANNOUNCE = 'cd -- "$1" 2>/dev/null || { echo 0; exit; }; shift; echo $$; exec "$@"';

/** How much of the output before a marker `readPast` keeps, for an error's message. */
const KEPT_BYTES = 1000;

/** The names that every `sh` can export. A shell refuses or overwrites its own special variables, so those are left out. */
const EXPORTABLE =
  /^(?!(E?UID|PPID|SHELLOPTS|BASHOPTS|BASH_\w+INFO|OPTIND|S?RANDOM|SECONDS|LINENO|GROUPS)$)[A-Za-z_]\w*$/;

/** A command that the relay runs. `close` drops the link to the command. */
export type RelayedProcess = Omit<PipedProcess, "kill"> & ShellPipes;

export abstract class RelayedRuntime implements Runtime {
  abstract readonly record: RuntimeRecord;
  abstract readonly cwd: string;
  abstract readonly env: Environment;
  readonly system = new ShellSystem(
    new ShellLink(
      () => this.openShell(),
      () => this.where,
      () => this.mayAnswerLater(),
    ),
  );
  /** Names the place at the end of an error's message, such as "in the container". */
  protected abstract readonly where: string;

  /** `onPipes` and `onTerminal` start `argv` on the far side. It must not depend on the working directory. */
  protected abstract onPipes(argv: string[], env: Environment): Promise<RelayedProcess>;
  protected abstract onTerminal(argv: string[], request: TerminalRequest): Promise<OpenChannel>;
  abstract destroy(reason?: string): Promise<void>;

  protected async openShell(): Promise<ShellPipes> {
    const shell = await this.onPipes(["/bin/sh"], {});
    shell.stderr.resume();
    return shell;
  }

  /**
   * Whether the place's programs may still run, though no shell can be opened there now. A runtime whose terminals all
   * end with a lost link keeps this default, and cleans up after `reconnect`.
   */
  protected async mayAnswerLater(): Promise<boolean> {
    return false;
  }

  async resolve(name: string | undefined, program: Omit<Program, "argv">): Promise<{ name: string; cwd: string }> {
    const { SHELL, PATH } = program.env ?? {};
    const cwd = resolve(this.cwd, program.cwd ?? ".");
    const shell = SHELL === undefined ? '"$SHELL"' : quote(SHELL);
    const { status, output } = await this.system.run(`(
      cd ${quote(cwd)} || exit 3
      ${PATH === undefined ? "" : `PATH=${quote(PATH)}`}
      for name in ${name === undefined ? `${shell} bash sh` : quote(name)}; do
        case $name in
          "") continue ;;
          */*) [ -f "$name" ] && [ -x "$name" ] || continue ;;
          *) command -v "$name" >/dev/null || continue ;;
        esac
        printf '%s\\n%s' "$name" "$PWD"; exit 0
      done; exit 4)`);
    if (status === 3) throw missingDirectory(cwd, this.where);
    if (status === 4) throw missingProgram(name ?? "sh", this.where);
    if (status !== 0) {
      const hint = "There may be no memory or processes left. Try again when some have ended.";
      throw new TagentError("spawn_failed", `Nothing can be started ${this.where}`, hint);
    }
    const [found = "", ...directory] = output.split("\n");
    return { name: found, cwd: directory.join("\n") };
  }

  scratchDirectory(id: string): string {
    return SCRATCH + id;
  }

  /** The command and its variables travel in a file. On the relay's command line, every user of this host could read them. */
  async terminal(request: TerminalRequest): Promise<TerminalLaunch> {
    const { argv, cwd, env, size, scratch, announcement } = request;
    const script = [
      // Under gVisor the terminal has no name, and /dev/tty does not open. This script then stays as the program's parent,
      // and its standard input serves as the terminal's path. The program's own would not do, as it may be redirected.
      `device=$(tty) || device=$TAGENT_TTY`,
      `[ -n "$device" ] || { trap : INT QUIT; TAGENT_TTY=/proc/$$/fd/0 /bin/sh "$0"; exit; }`,
      `rm -f "$0"`,
      // As on this host's terminals, any key undoes a Ctrl+S.
      `stty rows ${size.rows} cols ${size.cols} ixany; stty iutf8 2>/dev/null`,
      `printf '%s%s;%s%s' ${quote(announcement[0])} $$ "$device" ${quote(announcement[1])}`,
      `cd ${quote(resolve(this.cwd, cwd ?? "."))} || exit`,
      execScript(argv, env ?? {}),
    ];
    await this.system.writeFile(`${scratch}/launch`, `${script.join("\n")}\n`);
    return { open: await this.onTerminal(["/bin/sh", `${scratch}/launch`], request), relayed: true };
  }

  /** A `Family` with the tag `group` finds the programs that were started with it. */
  async spawn({ argv, env, ...program }: Program, group = ""): Promise<PipedProcess> {
    const tag = group + randomUUID();
    const cwd = resolve(this.cwd, program.cwd ?? ".");
    const child = await this.onPipes(["/bin/sh", "-c", ANNOUNCE, "sh", cwd, ...argv], {
      ...env,
      [FAMILY_VARIABLE]: tag,
    });
    const { before: announced } = await readPast(child.stdout, "\n");
    if (!(Number(announced) > 1)) {
      child.close();
      if (announced === "0") throw missingDirectory(cwd, this.where);
      const hint = "The command may be too long, or there may be no memory or processes left.";
      throw new TagentError("spawn_failed", `Failed to start ${argv[0]} ${this.where}: ${announced}`, hint);
    }
    const family = new Family(this.system, Number(announced), tag);
    void child.exited.then(() => family.leaderEnded());
    return { ...child, kill: () => family.kill() };
  }

  connect(endpoint: PortAddress, signal: AbortSignal): Promise<Duplex | undefined> {
    return connectByBridge(this, endpoint, signal);
  }
}

/** A script that sets `env` and executes `argv`. Variables that the shell can export itself appear on no command line. */
export function execScript(argv: readonly string[], env: Environment): string {
  const assignments = (isExportable: boolean): string[] =>
    Object.entries(env).flatMap(([name, value]) =>
      EXPORTABLE.test(name) === isExportable ? quote(`${name}=${value}`) : [],
    );
  const others = assignments(false);
  const program = [...(others.length > 0 ? ["/usr/bin/env", "--", ...others] : []), ...argv.map(quote)];
  return [...assignments(true).map((assignment) => `export ${assignment}`), `exec ${program.join(" ")}`].join("\n");
}

/** Reads a stream up to the end of `marker`, and leaves the rest unread. `before` is the last text before the marker. */
export function readPast(stream: Readable, marker: string): Promise<{ before: string; isFound: boolean }> {
  return new Promise((resolve) => {
    let seen: Buffer = Buffer.alloc(0);
    const finish = (at = -1): void => {
      stream.off("readable", onReadable).off("close", onClose);
      if (at >= 0) stream.unshift(seen.subarray(at + marker.length));
      resolve({ before: seen.toString("utf8", 0, at < 0 ? undefined : at).trim(), isFound: at >= 0 });
    };
    const onClose = (): void => finish();
    const onReadable = (): void => {
      seen = Buffer.concat([seen.subarray(-KEPT_BYTES), (stream.read() as Buffer | null) ?? Buffer.alloc(0)]);
      if (seen.includes(marker)) finish(seen.indexOf(marker));
    };
    stream.on("readable", onReadable).on("close", onClose);
  });
}
