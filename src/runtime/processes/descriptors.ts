import type { System } from "../system.ts";

/** Only a process's first descriptors are read. A server may have far more, but it opens the telling ones first. */
const MAX_DESCRIPTORS = 256;
const LISTENING = "0A";

export interface Descriptor {
  fd: number;
  /** A path, or a name such as `socket:[81]`. */
  target: string;
}

/** What a process's sockets say about it. */
export interface Sockets {
  /** The process listens on a TCP port, as a dev server does. */
  listens: boolean;
  /**
   * The process has a connection to another process or machine. `awaited` means that a thread waits to read from it.
   */
  connection?: "open" | "awaited";
}

export async function listDescriptors(system: System, pid: number): Promise<Descriptor[]> {
  const fds = (await system.listNumbers(`/proc/${pid}/fd`)).sort((one, other) => one - other).slice(0, MAX_DESCRIPTORS);
  const targets = fds.length > 0 ? await system.descriptors(pid, fds) : [];
  return fds.map((fd, index) => ({ fd, target: targets[index] ?? "" }));
}

/** `awaited` are the descriptors that the process's threads are waiting on. */
export async function readSockets(system: System, pid: number, awaited: readonly number[]): Promise<Sockets> {
  const sockets = (await listDescriptors(system, pid))
    .filter(({ target }) => target.startsWith("socket:"))
    .map(({ fd, target }) => ({ fd, inode: Number(target.slice("socket:[".length, -1)) }));
  if (sockets.length === 0) return { listens: false };

  const tables = await Promise.all(["tcp", "tcp6"].map((table) => system.readText(`/proc/${pid}/net/${table}`)));
  const rows = tables.flatMap((table) => table?.split("\n") ?? []).map((row) => row.trim().split(/\s+/));
  const tcpState = new Map(rows.map((row) => [Number(row[9]), row[3]]));
  // An event loop wakes itself through a socket pair, which is no connection. The process then has both ends, with
  // consecutive inode numbers, and waits on only one. Two connections to a server may have such numbers too, but then
  // the process waits on both.
  const local = sockets.filter(({ inode }) => !tcpState.has(inode));
  const isPaired = (one: (typeof sockets)[number]): boolean =>
    local.includes(one) &&
    local.some(
      ({ fd, inode }) => Math.abs(inode - one.inode) === 1 && !(awaited.includes(fd) && awaited.includes(one.fd)),
    );
  const connections = sockets.filter((socket) => tcpState.get(socket.inode) !== LISTENING && !isPaired(socket));
  return {
    listens: sockets.some(({ inode }) => tcpState.get(inode) === LISTENING),
    connection: connections.some(({ fd }) => awaited.includes(fd)) ? "awaited" : connections[0] && "open",
  };
}
