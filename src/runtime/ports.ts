import { text } from "node:stream/consumers";
import { MIB } from "../protocol/limits.ts";
import { providerOf, runsConfined } from "./kinds.ts";
import type { Family } from "./processes/family.ts";
import { filesOf, listeningFiles } from "./processes/lsof.ts";
import { listProcesses, readProcess } from "./processes/table.ts";
import type { PortAddress, Runtime } from "./runtime.ts";
import { notAnswering, SILENT, unlessSilent } from "./silence.ts";
import type { System } from "./system.ts";

/** An engine's own name server, which it puts into containers. */
const ENGINE_RESOLVER = "127.0.0.11";
const SURVEY_BYTES = 16 * MIB;

/** A server that listens on `localhost` may be on either of these addresses. */
export const LOOPBACK: readonly string[] = ["127.0.0.1", "::1"];

const LISTENING = `grep -q ' lo$' /proc/net/if_inet6 && echo ipv6
grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6`;

type PlacedTerminal = { runtime: Runtime; tty: { family: Family } };

interface ListeningSocket extends PortAddress {
  uid: string;
  /** Tells one socket from another. */
  inode: string;
}

interface HeldSocket extends ListeningSocket {
  /** The processes that have the socket open, as far as they can be seen. */
  holders: number[];
}

export interface OpenPort extends PortAddress {
  pid: number | undefined;
  process: string | undefined;
}

export interface Traffic {
  /** Names each connection to the ports. With `/proc`, one that has closed is still there for a minute. */
  connections: string[];
  /** One of the processes is itself connected to one of the ports. */
  hasOwnClient: boolean;
  /** The processes that have a socket, or a pipe to read from. */
  linked: Set<number>;
}

/**
 * The TCP ports on which a runtime's own programs listen, in order. The server's own account also runs programs that
 * have nothing to do with tagent. So in that account only the server's descendants count, and what was started on
 * `terminals`.
 */
export async function listListeners(runtime: Runtime, terminals: readonly PlacedTerminal[]): Promise<OpenPort[]> {
  const found = await unlessSilent(runtime.system, findListeners(runtime, terminals));
  if (found === SILENT) throw notAnswering("Its ports are not known.");
  return found;
}

async function findListeners(runtime: Runtime, terminals: readonly PlacedTerminal[]): Promise<OpenPort[]> {
  const ownUid = (await runtime.system.capture(["id", "-u"]))?.trim();
  const sockets = runtime.system.machine ? await surveyProc(runtime) : await surveyWithLsof(runtime.system);
  const started = isOwnAccount(runtime) ? await startedHere(runtime, terminals) : undefined;
  const found = new Map<number, Omit<OpenPort, "process">>();
  for (const { address, port, uid, holders } of sockets) {
    // A standby holds the server's own port too.
    if (started && holders.includes(process.pid)) continue;
    const pid = holders.toSorted((one, other) => one - other).find((holder) => started?.has(holder) !== false);
    const isOwn = runsConfined(runtime.record) ? address !== ENGINE_RESOLVER : started ? pid : uid === ownUid;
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

/** The sockets of any user that listen on `port` of a machine's loopback. Undefined if that cannot be known. */
export async function loopbackListeners(system: System, port: number): Promise<ListeningSocket[] | undefined> {
  const isMeant = (socket: ListeningSocket): boolean => socket.port === port && LOOPBACK.includes(socket.address);
  const tables = await system.capture(["/bin/sh", "-c", `head -n 1 /proc/net/tcp || exit; ${LISTENING}; :`]);
  if (system.machine) return tables === undefined ? undefined : listeningSockets(tables).filter(isMeant);
  const found = (await surveyWithLsof(system)).filter(isMeant);
  // Another user may be listening there unseen.
  return found.length > 0 ? found : undefined;
}

/** The TCP ports on which any of `pids` listens, in order. */
export async function portsOf(system: System, pids: readonly number[]): Promise<number[]> {
  if (pids.length === 0) return [];
  const sockets = system.machine
    ? heldSockets((await system.capture(surveyCommand(LISTENING, pids))) ?? "")
    : await surveyWithLsof(system);
  const held = sockets.filter(({ holders }) => holders.some((pid) => pids.includes(pid)));
  return [...new Set(held.map(({ port }) => port))].sort((one, other) => one - other);
}

/** Who uses `ports`, on which some of `pids` listen. */
export async function trafficOf(system: System, pids: readonly number[], ports: readonly number[]): Promise<Traffic> {
  if (!system.machine) {
    const files = (await Promise.all(pids.map((pid) => filesOf(system, pid)))).flat();
    const ends = files.filter(({ name }) =>
      new RegExp(`:(${ports.join("|")})->|->.*:(${ports.join("|")})$`).test(name),
    );
    return {
      connections: ends.map(({ name }) => name),
      hasOwnClient: ends.some(({ name }) => ports.some((port) => name.endsWith(`:${port}`))),
      linked: new Set(files.filter(({ type }) => /^(FIFO|PIPE|unix|IPv.)$/.test(type)).map(({ pid }) => pid)),
    };
  }
  const inHex = `(${ports.map((port) => port.toString(16).toUpperCase().padStart(4, "0")).join("|")})`;
  const survey =
    (await system.capture(surveyCommand(`grep -hE ':${inHex} ' /proc/net/tcp /proc/net/tcp6`, pids))) ?? "";
  const holders = holdersByInode(survey);
  const rows = [...survey.matchAll(/^ *\d+: (\S+) (\S+) (?!0A)\w\w \S+ \S+ \S+ +\d+ +\d+ (\d+)/gm)];
  return {
    connections: rows.map(([, local, peer]) => `${local} ${peer}`),
    hasOwnClient: rows.some(([, , peer = "", inode = ""]) => new RegExp(`:${inHex}$`).test(peer) && holders.has(inode)),
    linked: new Set([...holders.values()].flat()),
  };
}

/** A command that prints what the script `tables` prints, and then the sockets of `pids` and the pipes that they read. */
function surveyCommand(tables: string, pids: readonly (number | "[0-9]*")[]): string[] {
  const directories = pids.map((pid) => `/proc/${pid}/fd/`).join(" ");
  const listing = `ls -l /dev/null ${directories} | grep -e '^/proc/' -e ' socket:' -e '^lr.* pipe:'`;
  return ["/bin/sh", "-c", `{\n${tables}\n${listing}\n} 2>/dev/null | head -c ${SURVEY_BYTES}`];
}

async function surveyProc(runtime: Runtime): Promise<HeldSocket[]> {
  const child = await runtime.spawn({ argv: surveyCommand(LISTENING, ["[0-9]*"]), cwd: "/", env: { LC_ALL: "C" } });
  child.stdin.end();
  child.stderr.resume();
  return heldSockets(await text(child.stdout));
}

function heldSockets(survey: string): HeldSocket[] {
  const holders = holdersByInode(survey);
  return listeningSockets(survey).map((socket) => ({ ...socket, holders: holders.get(socket.inode) ?? [] }));
}

function holdersByInode(survey: string): Map<string, number[]> {
  const holders = new Map<string, number[]>();
  let pid = 0;
  for (const [, heading, inode] of survey.matchAll(/^\/proc\/(\d+)\/|-> (?:socket|pipe):\[(\d+)\]$/gm)) {
    if (heading) pid = Number(heading);
    if (inode) holders.set(inode, [...(holders.get(inode) ?? []), pid]);
  }
  return holders;
}

async function surveyWithLsof(system: System): Promise<HeldSocket[]> {
  const files = await listeningFiles(system);
  return files.map(({ pid, uid, descriptor, type, name }) => {
    const [, host = "", port] = /^\[?(.*?)\]?:(\d+)$/.exec(name) ?? [];
    const address = host !== "*" ? host : type === "IPv6" ? "::1" : "127.0.0.1";
    const holders = files.filter((file) => file.name === name && file.type === type).map((file) => file.pid);
    return { address, port: Number(port), uid, inode: `${pid}/${descriptor}`, holders };
  });
}

function listeningSockets(survey: string): ListeningSocket[] {
  const hasIpv6 = /^ipv6$/m.test(survey);
  const rows = [...survey.matchAll(/^ *\d+: (\w+):(\w+) \S+ 0A \S+ \S+ \S+ +(\d+) +\d+ (\d+)/gm)];
  return rows.map(([, hex = "", port = "", uid = "", inode = ""]) => ({
    address: reachableAddress(hex, hasIpv6),
    port: Number.parseInt(port, 16),
    uid,
    inode,
  }));
}

function isOwnAccount({ record }: Runtime): boolean {
  return providerOf(record) === "local";
}

async function startedHere({ system }: Runtime, terminals: readonly PlacedTerminal[]): Promise<Set<number>> {
  const families = terminals.flatMap(({ runtime, tty }) => (isOwnAccount(runtime) ? tty.family : []));
  const all = await listProcesses(system);
  const members = (await Promise.all(families.map((family) => family.census()))).flat();
  const pids = new Set([process.pid, ...members.map(({ pid }) => pid)]);
  for (const pid of pids) for (const child of all) if (child.parent === pid) pids.add(child.pid);
  pids.delete(process.pid);
  return pids;
}

/** The kernel prints an address as little-endian words. */
function reachableAddress(hex: string, hasIpv6: boolean): string {
  if (/^0+$/.test(hex)) return hex.length > 8 && hasIpv6 ? "::1" : "127.0.0.1";
  if (/^0{24}01000000$/.test(hex)) return "::1";
  const bytes = Buffer.from(hex.replace(/^0{16}FFFF0000/, ""), "hex").swap32();
  return bytes.length === 4 ? bytes.join(".") : bytes.toString("hex").replace(/.{4}(?!$)/g, "$&:");
}
