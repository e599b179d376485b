import { Redis } from "ioredis";
import { onTestFinished } from "vitest";
import { startRedis } from "../../services/redis.ts";
import { Heard } from "../../support/server.ts";
import { newUser } from "../../support/tagent.ts";

/** Two servers, each with a state directory and a key of its own, behind one Redis. */
export async function twoServers(...flags: string[]) {
  const redis = await startRedis();
  onTestFinished(() => redis.kill());
  const [one, other] = [newUser(), newUser()];
  const serve = (user) => user.serve(["--redis-url", redis.url, ...flags]);
  const [server] = await Promise.all([serve(one), serve(other)]);
  const connect = () => {
    const client = new Redis(redis.url, { maxRetriesPerRequest: null }).on("error", () => {});
    onTestFinished(() => client.disconnect());
    return client;
  };
  const subscribe = async (channel: string) => {
    const heard = new Heard();
    await connect()
      .on("message", (_, data) => heard.messages.push(JSON.parse(data)))
      .subscribe(channel);
    return heard;
  };
  return { redis, client: connect(), subscribe, one, other, server, serve };
}

export function documents(stored: string | null) {
  return (stored?.split(/(?=\{"command":)/) ?? []).map((document) => JSON.parse(document));
}

export async function cacheHealth(user) {
  return (await (await fetch(`${user.server.url}/healthcheck`)).json()).cache;
}
