// Makes a TCP connection from inside a container. A few lines of shell connect to the port, and copy between it and
// their own input and output. So the container needs no network but its loopback, and nothing is installed there.
//
// Docker drops unread output two seconds after a program has ended. And neither Docker nor Kubernetes reports that just
// one of a program's outputs has closed. So the script never ends by itself. It says on stderr how each direction has
// ended, and is killed once everything has arrived.

import { createInterface } from "node:readline";
import { addAbortSignal, Duplex, finished } from "node:stream";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { PipedProcess, PortAddress, Runtime } from "../runtime.ts";
import { notAnswering } from "../silence.ts";

const REFUSED = 1;
const NO_TOOLS = 127;

const FRAME_HEADER_BYTES = 4;

/**
 * Copies the caller's input to the socket. That input also ends when the sidecar dies. So it comes in frames, each after
 * its length, and only an empty frame is a proper end. Until then SO_LINGER (13) makes any close of the socket a reset.
 * If the input ends without that frame, connecting to no address resets the socket, and the script `$ARGV[0]` is ended.
 */
const UNFRAME = `setsockopt STDOUT, 1, 13, pack "ii", 1, 0;
while (sysread STDIN, $in, 65536, length $in) {
  while ($left ? length $in : length $in >= ${FRAME_HEADER_BYTES}) {
    if ($left) { $sent = syswrite STDOUT, $in, $left or exit 1; substr $in, 0, $sent, ""; $left -= $sent; next }
    $left = unpack "N", substr $in, 0, ${FRAME_HEADER_BYTES}, "" and next;
    setsockopt STDOUT, 1, 13, pack "ii", 0, 0; shutdown STDOUT, 1; exit;
  }
}
connect STDOUT, pack "x16"; kill "TERM", $ARGV[0]; exit 1`;

/**
 * Copies both ways. Its standard input and output are the socket. Descriptor 4 has the caller's data, and 5 leads back to
 * the caller. No shell tool can reset a socket or shut down one direction of it, so that takes Perl.
 * Each shell outlasts its children, since a container without an init process never reaps an orphan.
 */
const COPY = `if perl -e 'exit !-S STDOUT' 2>/dev/null; then input=framed; else input=plain; fi
trap 'wait; exit' TERM
echo "open $0 $input" >&2
{
  trap exit TERM
  case $input in
    framed) perl -e '${UNFRAME}' $0 && end=shut ;;
    plain) cat && end=unshut ;;
  esac <&4 2>/dev/null || end=broken
  echo $end >&2
} &
{ trap exit TERM; tee /dev/fd/6 6>&1 >&5 2>/dev/null || echo reset >&2; } | wc -c >&2
wait
trap - TERM
exec sleep 2147483647`;

/** Connects to the address `$1` and port `$2`, and runs the script `$3`. Only bash and BusyBox show whether the port accepted. */
const CONNECT = `has() { command -v "$1" >/dev/null; }
exec 4<&0 5>&1 </dev/null >/dev/null
has tee && has wc || exit ${NO_TOOLS}
has bash && exec bash -c 'exec <>"/dev/tcp/$0/$1" >&0 && exec /bin/sh -c "$2" $$' "$@"
has busybox && exec busybox nc "$1" "$2" -e /bin/sh -c "$3" $$
has nc || has socat || exit ${NO_TOOLS}
case $1 in *:*) host="[$1]" ;; *) host=$1 ;; esac
if has nc; then nc "$1" "$2"; else socat - "TCP:$host:$2"; fi <&4 | /bin/sh -c "$3" $$ 4</dev/null`;

type Host = Pick<Runtime, "spawn" | "system">;

/** As `Runtime.connect`. */
export async function connectByBridge(
  runtime: Host,
  { address, port }: PortAddress,
  signal: AbortSignal,
): Promise<Duplex | undefined> {
  const child = await runtime.spawn({ argv: ["/bin/sh", "-c", CONNECT, "sh", address, String(port), COPY], cwd: "/" });
  const bridge = addAbortSignal(signal, new Bridge(child, runtime));
  if (await bridge.opened) return bridge;
  signal.throwIfAborted();
  const code = await child.exited;
  if (code === REFUSED) return undefined;
  if (code === NO_TOOLS) {
    const hint = "Add bash or BusyBox to the image, or install one in the session.";
    throw new TagentError("not_installed", "The image has no program that can connect to a port", hint);
  }
  if (code === null) throw notAnswering(`No connection was made to port ${port}.`);
  const hint = "The container may be out of memory or processes.";
  throw new TagentError("spawn_failed", `The program that connects to port ${port} ended with status ${code}`, hint);
}

class Bridge extends Duplex {
  /** Resolves to true once the script has connected, or to false if the stream closes before that. */
  readonly opened: Promise<boolean>;
  readonly #child: PipedProcess;
  readonly #runtime: Host;
  #pid: number | undefined;
  #isInputFramed = false;
  /** The port has ended its side with a reset. */
  #isReset = false;
  #hasExited = false;
  #received = 0;
  /** How many bytes the port has sent in all. The script reports that when the port ends its side. */
  #total: number | undefined;
  /** Set when the script has copied all input: `shut` if it could tell the port so, or else `unshut`. */
  #inputEnd: string | undefined;
  #onInputEnd: (() => void) | undefined;
  #lingering: NodeJS.Timeout | undefined;

  constructor(child: PipedProcess, runtime: Host) {
    super();
    this.#child = child;
    this.#runtime = runtime;
    // The caller can add its own error listener only once the stream is open.
    this.on("error", () => {});
    child.stdout.on("data", (chunk: Buffer) => this.#onData(chunk));
    this.opened = new Promise((resolve) => {
      this.once("close", () => resolve(false));
      createInterface({ input: child.stderr }).on("line", (line) => {
        this.#onNote(line.trim());
        if (this.#pid) resolve(true);
      });
    });
    void child.exited.then(() => {
      this.#hasExited = true;
      this.destroy(new Error("The connection inside the container was cut"));
    });
  }

  override _read(): void {
    this.#child.stdout.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: (error?: Error | null) => void): void {
    // An empty frame would end the input.
    if (chunk.length === 0) done();
    else this.#child.stdin.write(this.#framed(chunk), done);
  }

  /** Calls `done` only when the port has been given all the input. */
  override _final(done: () => void): void {
    this.#onInputEnd = done;
    this.#child.stdin.end(this.#framed(Buffer.alloc(0)));
    this.#finishInput();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#lingering);
    this.#child.stdout.resume();
    this.#kill().catch(() => {});
    done(error);
  }

  #framed(chunk: Buffer): Buffer {
    if (!this.#isInputFramed) return chunk;
    const header = Buffer.alloc(FRAME_HEADER_BYTES);
    header.writeUInt32BE(chunk.length);
    return Buffer.concat([header, chunk]);
  }

  #onData(chunk: Buffer): void {
    if (this.destroyed) return;
    this.#received += chunk.length;
    this.#lingering?.refresh();
    if (!this.push(chunk)) this.#child.stdout.pause();
    this.#finishOutput();
  }

  #onNote(note: string): void {
    if (this.destroyed) return;
    const [, pid, input] = /^open (\d+) (framed|plain)$/.exec(note) ?? [];
    if (pid) {
      this.#pid ??= Number(pid);
      this.#isInputFramed = input === "framed";
    } else if (note === "reset") this.#isReset = true;
    else if (/^\d+$/.test(note)) {
      this.#total = Number(note);
      this.#finishOutput();
    } else if (note === "broken") finished(this, { writable: false }, () => this.destroy());
    else if (note === "shut" || note === "unshut") {
      this.#inputEnd = note;
      this.#finishInput();
    }
  }

  #finishOutput(): void {
    if (this.#received !== this.#total) return;
    if (this.#isReset) this.destroy(new Error("The port reset the connection"));
    else this.push(null);
  }

  #finishInput(): void {
    const done = this.#onInputEnd;
    if (!done || !this.#inputEnd) return;
    this.#onInputEnd = undefined;
    // The port has not learned that the input has ended. Without a timer, it would keep the connection of a caller that has gone.
    if (this.#inputEnd === "unshut") this.#lingering = setTimeout(() => this.#onSilence(), LIMITS.halfClosedMs);
    done();
  }

  #onSilence(): void {
    if (this.readableLength > 0) this.#lingering?.refresh();
    else this.destroy(new Error("No reply came to a half-closed connection"));
  }

  /** The script nearly always leads a process group. Killing that group is cheaper than a search of all processes. */
  async #kill(): Promise<void> {
    if (this.#hasExited && !this.#pid) return;
    const isKilled = (this.#pid ?? 0) > 1 && (await this.#runtime.system.kill([-(this.#pid ?? 0)], "SIGTERM"));
    if (!isKilled) await this.#child.kill();
  }
}
