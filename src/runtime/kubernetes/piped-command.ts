// Runs a command on pipes in a pod. A plain exec will not do, for two reasons.
//
// An exec has no variables, and its command is part of a URL, which audit logs keep and proxies cut short. So the exec
// always runs the same small shell, which reads the real command from its input.
//
// The cluster tells the exit code only once every output is closed, and a background child may keep one open for ever.
// So the shell also writes the code to stderr, behind a random token. tagent then ends the input, and the shell reads
// what is left of it, because a stream that is blocked by unread input would never close.

import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { shellQuote as quote } from "../../pty/shell-quote.ts";
import { partialMatchLength } from "../../pty/utf8.ts";
import type { RelayedProcess } from "../remote/relay.ts";
import type { Environment } from "../runtime.ts";
import { pipesOf } from "./exec-pipes.ts";
import type { ExecEnd, ExecSocket } from "./exec-socket.ts";

/** `read` takes no byte beyond its line, so the rest of the input is the command's. */
export const COMMAND_READER = ["/bin/sh", "-c", `__nl='\n'; IFS= read -r __line && eval "$__line"`];
/** Stdout may lag behind stderr. So after the exit code has come on stderr, the outputs get this long to end. */
const OUTPUT_LAG_MS = 500;

/** Gives the exit code of an exec that has ended, and what the user should be told about it. */
type Explain = (end: ExecEnd) => Promise<{ code: number | null; notice?: string }>;

export function runOnPipes(exec: ExecSocket, argv: string[], env: Environment, explain: Explain): RelayedProcess {
  const token = randomUUID();
  const report = new CodeReport(`\0${token}`);
  const pipes = pipesOf(exec, (data) => report.filter(data));
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const words = [...variables, ...argv].map(quote).join(" ").replaceAll("\n", `'"$__nl"'`);
  // The command gets a session of its own, so that killing its family spares this shell. The shell's own messages are
  // discarded.
  const run = `(exec $(command -v setsid) env ${words} 2>&3 3>&-)`;
  const finish = `set -- $?; printf '\\000%s%3d' ${token} $1 >&3; cat >/dev/null; exit $1`;
  pipes.stdin.write(`exec 3>&2 2>/dev/null; ${run}; ${finish}\n`);
  void report.arrival.then(() => exec.endInput(() => {}));

  let explained: ReturnType<Explain> | undefined;
  const codeAt = async (end: ExecEnd): Promise<number | null> => {
    const isFirst = !explained;
    explained ??= explain(end);
    const { code, notice } = await explained;
    if (isFirst && notice && pipes.stderr.writable) pipes.stderr.write(`tagent: ${notice}\n`);
    return code;
  };
  const closed = exec.ended.then(async (end) => {
    if (pipes.stderr.writable) pipes.stderr.write(report.rest());
    const code = await codeAt(report.code === undefined ? end : { code: report.code });
    pipes.stdout.end();
    pipes.stderr.end();
    return code;
  });
  const reported = report.arrival.then((code) => delay(OUTPUT_LAG_MS, { code }, { ref: false })).then(codeAt);
  return { ...pipes, exited: Promise.race([closed, reported]), closed };
}

/** Takes a token, and the three characters of an exit code that follow it, out of a stream. */
class CodeReport {
  code: number | undefined;
  readonly arrival: Promise<number>;
  readonly #token: Buffer;
  #held: Buffer = Buffer.alloc(0);
  #announce: (code: number) => void = () => {};

  constructor(token: string) {
    this.#token = Buffer.from(token);
    this.arrival = new Promise((resolve) => {
      this.#announce = resolve;
    });
  }

  filter(chunk: Buffer): Buffer {
    if (this.code !== undefined) return chunk;
    const data = Buffer.concat([this.rest(), chunk]);
    const found = data.indexOf(this.#token);
    const end = found + this.#token.length + 3;
    if (found >= 0 && end <= data.length) {
      this.code = Number(data.toString("latin1", end - 3, end));
      this.#announce(this.code);
      return Buffer.concat([data.subarray(0, found), data.subarray(end)]);
    }
    const start = found >= 0 ? found : data.length - partialMatchLength(data, this.#token);
    this.#held = data.subarray(start);
    return data.subarray(0, start);
  }

  /** Releases the bytes that were held back because they looked like the start of the token. */
  rest(): Buffer {
    const held = this.#held;
    this.#held = Buffer.alloc(0);
    return held;
  }
}
