import { once } from "node:events";
import { connect } from "node:net";
import { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { MIB } from "../protocol/limits.ts";
import { providerOf, runsConfined } from "./kinds.ts";
import type { Family } from "./processes/family.ts";
import { listProcesses, readProcess } from "./processes/table.ts";
import type { Runtime } from "./runtime.ts";

/** An engine's own name server, which it puts into containers. */
const ENGINE_RESOLVER = "127.0.0.11";
const SURVEY_BYTES = 16 * MIB;

const SURVEY = `{
echo "uid $(id -u)"
grep -q ' lo$' /proc/net/if_inet6 && echo ipv6
grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6
ls -l /dev/null /proc/[0-9]*/fd/ | grep -e '^/proc/' -e ' socket:'
} 2>/dev/null | head -c ${SURVEY_BYTES}`;

/** Joins its input and output to the address `$1` and port `$2`, with whatever the machine has. */
const BRIDGE = `has() { command -v "$1" >/dev/null; }
has bash && exec bash -c 'exec 3<>"/dev/tcp/$0/$1" || exit; cat <&0 >&3 2>&- & exec cat <&3' "$1" "$2"
has nc && exec nc "$1" "$2"
has busybox && exec busybox nc "$1" "$2"
has socat && case $1 in *:*) exec socat - "TCP:[$1]:$2" ;; *) exec socat - "TCP:$1:$2" ;; esac
echo 'The image has none of bash, nc and socat' >&2; exit 127`;

type PlacedTerminal = { runtime: Runtime; tty: { family: Family } };

export interface OpenPort {
  port: number;
  /** Where it answers, seen from inside the runtime. */
  address: string;
  pid: number | undefined;
  process: string | undefined;
}

/**
 * The TCP ports on which a runtime's own programs listen, in order. The server's account has other programs too, so
 * there only its descendants and what was started on its `terminals` count. It takes Linux's `/proc` to find any.
 */
export async function listListeners(runtime: Runtime, terminals: readonly PlacedTerminal[]): Promise<OpenPort[]> {
  const child = await runtime.spawn({ argv: ["/bin/sh", "-c", SURVEY], cwd: "/", env: { LC_ALL: "C" } });
  child.stdin.end();
  child.stderr.resume();
  const survey = await text(child.stdout);
  const started = isOwnAccount(runtime) ? await startedHere(runtime, terminals) : undefined;
  const holders = socketHolders(survey, started);
  const rows = survey.matchAll(/^ *\d+: (\w+):(\w+) \S+ 0A \S+ \S+ \S+ +(\d+) +\d+ (\d+)/gm);
  const found = new Map<number, Omit<OpenPort, "process">>();
  for (const [, hex = "", hexPort = "", uid, inode = ""] of rows) {
    const [port, pid] = [Number.parseInt(hexPort, 16), holders.get(inode)];
    const address = reachableAddress(hex, /^ipv6$/m.test(survey));
    const isOwn = runsConfined(runtime.record)
      ? address !== ENGINE_RESOLVER
      : started
        ? pid
        : survey.startsWith(`uid ${uid}\n`);
    if (isOwn && !found.has(port)) found.set(port, { port, address, pid });
  }
  return Promise.all(
    [...found.values()]
      .sort((one, other) => one.port - other.port)
      .map(async (listener) => ({
        ...listener,
        process: listener.pid ? (await readProcess(runtime.system, listener.pid))?.name : undefined,
      })),
  );
}

/** A connection from inside the runtime, so that a container needs no network but its loopback. */
export async function connectTo(runtime: Runtime, { address, port }: OpenPort, timeoutMs: number): Promise<Duplex> {
  if (runtime.record.kind === "local") {
    const socket = connect({ host: address, port, timeout: timeoutMs });
    socket.once("timeout", () => socket.destroy(Object.assign(new Error("No answer"), { code: "CONNECT_TIMEOUT" })));
    await once(socket, "connect");
    return socket.setTimeout(0);
  }
  const bridge = await runtime.spawn({ argv: ["/bin/sh", "-c", BRIDGE, "sh", address, String(port)], cwd: "/" });
  const connection = Duplex.from({ readable: bridge.stdout, writable: bridge.stdin });
  bridge.stderr.on("data", (complaint: Buffer) => connection.destroy(new Error(complaint.toString().trim())));
  return connection.once("close", () => void bridge.kill().catch(() => {}));
}

function isOwnAccount({ record }: Runtime): boolean {
  return providerOf(record) === "local";
}

async function startedHere({ system }: Runtime, terminals: readonly PlacedTerminal[]): Promise<Set<number>> {
  const families = terminals.flatMap(({ runtime, tty }) => (isOwnAccount(runtime) ? tty.family : []));
  const all = await listProcesses(system);
  const pids = new Set([process.pid, ...(await Promise.all(families.map((family) => family.census()))).flat()]);
  for (const pid of pids) for (const child of all) if (child.parent === pid) pids.add(child.pid);
  pids.delete(process.pid);
  return pids;
}

/** The lowest pid that holds each socket. */
function socketHolders(survey: string, among: ReadonlySet<number> | undefined): Map<string, number> {
  const holders = new Map<string, number>();
  let pid = 0;
  for (const [, heading, inode] of survey.matchAll(/^\/proc\/(\d+)\/|-> socket:\[(\d+)\]$/gm)) {
    if (heading) pid = Number(heading);
    if (inode && among?.has(pid) !== false) holders.set(inode, Math.min(pid, holders.get(inode) ?? pid));
  }
  return holders;
}

/** The kernel prints an address as little-endian words. */
function reachableAddress(hex: string, hasIpv6: boolean): string {
  if (/^0+$/.test(hex)) return hex.length > 8 && hasIpv6 ? "::1" : "127.0.0.1";
  const bytes = Buffer.from(hex.replace(/^0{16}FFFF0000/, ""), "hex").swap32();
  return bytes.length === 4 ? bytes.join(".") : bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
}
