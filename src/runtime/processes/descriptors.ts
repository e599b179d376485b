import type { System } from "../system.ts";

/** Only a process's first descriptors are read. A server may have far more, but it opens the telling ones first. */
const MAX_DESCRIPTORS = 256;
const O_ASYNC = 0o20000;
const LISTENING = "0A";
const UNIX_LISTENING = "00010000";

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
  const sockets = (await listDescriptors(system, pid)).flatMap(({ fd, target }) => {
    const inode = inodeOfSocket(target);
    return inode === undefined ? [] : [{ fd, inode }];
  });
  if (sockets.length === 0) return { listens: false };

  const [tcp, tcp6, unix] = await Promise.all(["tcp", "tcp6", "unix"].map((table) => readTable(system, pid, table)));
  const tcpState = new Map([tcp ?? [], tcp6 ?? []].flat().map((row) => [Number(row[9]), row[3]]));
  const unixServers = new Set(unix?.filter((row) => row[3] === UNIX_LISTENING).map((row) => Number(row[6])));
  // An event loop wakes itself through a socket pair, which is no connection. The process then has both ends, with
  // consecutive inode numbers, and waits on only one. Two connections to a server may have such numbers too, but then
  // the process waits on both.
  const local = sockets.filter(({ inode }) => !tcpState.has(inode));
  const isPaired = (one: (typeof sockets)[number]): boolean =>
    local.includes(one) &&
    local.some(
      ({ fd, inode }) => Math.abs(inode - one.inode) === 1 && !(awaited.includes(fd) && awaited.includes(one.fd)),
    );
  const isServer = (inode: number): boolean => tcpState.get(inode) === LISTENING || unixServers.has(inode);
  const connections = sockets.filter((socket) => !isServer(socket.inode) && !isPaired(socket));
  return {
    listens: sockets.some(({ inode }) => tcpState.get(inode) === LISTENING),
    connection: connections.some(({ fd }) => awaited.includes(fd)) ? "awaited" : connections[0] && "open",
  };
}

/** Whether a process has asked to get a signal when a terminal has input. None of its threads then waits on the terminal. */
export async function getsSignalOnInput(system: System, pid: number): Promise<boolean> {
  const terminals = (await listDescriptors(system, pid)).filter(({ target }) => /^\/dev\/(tty$|pts\/)/.test(target));
  const infos = await Promise.all(terminals.map(({ fd }) => system.readText(`/proc/${pid}/fdinfo/${fd}`)));
  return infos.some((info) => Number.parseInt(/^flags:\s*(\d+)/m.exec(info ?? "")?.[1] ?? "0", 8) & O_ASYNC);
}

export function inodeOfSocket(target: string | undefined): number | undefined {
  return target?.startsWith("socket:[") ? Number(target.slice("socket:[".length, -1)) : undefined;
}

/** Whether one of a process's sockets is a Unix socket. A server at the end of any other kind cannot be given a terminal. */
export async function hasUnixSocket(system: System, pid: number, inodes: readonly number[]): Promise<boolean> {
  return (await readTable(system, pid, "unix")).some((row) => inodes.includes(Number(row[6])));
}

async function readTable(system: System, pid: number, name: string): Promise<string[][]> {
  const rows = (await system.readText(`/proc/${pid}/net/${name}`))?.split("\n") ?? [];
  return rows.map((row) => row.trim().split(/\s+/));
}
