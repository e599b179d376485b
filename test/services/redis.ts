import { onFreePort, type Server, startServer } from "./programs.ts";

export interface RedisServer {
  url: string;
  /** A crash: connections break, and new ones are refused. */
  kill(): Promise<void>;
  /** A hang: connections stay open, and nothing is answered until `thaw`. */
  freeze(): void;
  thaw(): void;
  /** A new, empty server on the same port, whether the old one runs, hangs or is dead. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** A real Redis on a free loopback port that keeps nothing on disk. Guard with `available("redis-server")`. */
export async function startRedis(): Promise<RedisServer> {
  let [server, port] = await onFreePort(launch);
  return {
    url: `redis://127.0.0.1:${port}`,
    kill: () => server.end("SIGKILL"),
    freeze: () => void server.process.kill("SIGSTOP"),
    thaw: () => void server.process.kill("SIGCONT"),
    async restart(): Promise<void> {
      await server.end("SIGKILL");
      server = await launch(port);
    },
    stop: () => server.end("SIGTERM"),
  };
}

function launch(port: number): Promise<Server> {
  return startServer(
    ["redis-server", "--bind", "127.0.0.1", "--port", String(port), "--save", "", "--appendonly", "no"],
    /Ready to accept connections/i,
  );
}
