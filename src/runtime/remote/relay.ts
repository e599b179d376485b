import { resolve } from "node:path/posix";
import type { Readable } from "node:stream";
import { TagentError } from "../../protocol/errors.ts";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import type { Program, Runtime, TerminalRequest } from "../runtime.ts";
import { missingDirectory, missingProgram } from "../start-errors.ts";
import { resolveInside, type ShellSystem } from "./shell-system.ts";

// Starting programs where this process reaches only through a go-between, such as `docker exec` or `sudo`.

/** Writable for any user in any image, and out of the way of `rm -rf /tmp/*`. */
export const SCRATCH = "/dev/shm/.tagent-";

export async function resolveProgram(
  runtime: { cwd: string; system: ShellSystem },
  name: string | undefined,
  program: Omit<Program, "argv">,
  place: string,
): Promise<{ name: string; cwd: string }> {
  const cwd = resolve(runtime.cwd, program.cwd ?? ".");
  const found = await resolveInside(runtime.system, name, { cwd, env: program.env ?? {} });
  if (found === "no directory") throw missingDirectory(cwd, place);
  if (found === "no program") throw missingProgram(name ?? "sh", place);
  return found;
}

/**
 * Returns what to run on the far side. The details travel in a file: on the go-between's command line, every user of
 * this host could read them.
 */
export async function writeLaunchScript(runtime: Runtime, request: TerminalRequest): Promise<string[]> {
  const { argv, cwd, env, size, scratch, announcement } = request;
  const variables = Object.entries(env ?? {}).map(([name, value]) => `${name}=${value}`);
  const script = [
    `rm -f "$0"`,
    `stty rows ${size.rows} cols ${size.cols}; stty iutf8 2>/dev/null`,
    `printf '%s%s;%s%s' ${quote(announcement[0])} $$ "$(tty)" ${quote(announcement[1])}`,
    `cd ${quote(resolve(runtime.cwd, cwd ?? "."))} && exec env ${[...variables, ...argv].map(quote).join(" ")}`,
  ];
  await runtime.system.writeFile(`${scratch}/launch`, `${script.join("\n")}\n`);
  return ["/bin/sh", `${scratch}/launch`];
}

/** Tells its pid, which the go-between does not, and then becomes the program. */
export function announcingPid(argv: readonly string[], cwd: string): string[] {
  return [
    "/bin/sh",
    "-c",
    'cd -- "$1" 2>/dev/null || { echo 0; exit; }; shift; echo $$; exec "$@"',
    "sh",
    cwd,
    ...argv,
  ];
}

export async function announcedPid(
  stdout: Readable,
  program: Program & { cwd: string },
  place: string,
): Promise<number> {
  const announced = await readLine(stdout);
  if (Number(announced) > 1) return Number(announced);
  if (announced === "0") throw missingDirectory(program.cwd, place);
  const hint = "The command may be too long, or there may be no memory or processes left.";
  throw new TagentError("spawn_failed", `Failed to start ${program.argv[0]} ${place}: ${announced}`, hint);
}

/** Takes the first line off a stream and leaves the rest unread. */
function readLine(stream: Readable): Promise<string> {
  return new Promise((resolveLine) => {
    let line = "";
    const finish = (): void => {
      stream.off("readable", onReadable).off("close", finish);
      resolveLine(line.trim());
    };
    const onReadable = (): void => {
      for (let byte = stream.read(1) as Buffer | null; byte; byte = stream.read(1) as Buffer | null) {
        line += byte.toString("latin1");
        if (byte[0] === 0x0a || line.length > 1000) {
          finish();
          return;
        }
      }
    };
    stream.on("readable", onReadable).on("close", finish);
  });
}
