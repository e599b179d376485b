import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { Unreachable } from "../../client/connection.ts";
import { nameInUse, serverStopping } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { callerGone } from "../http.ts";
import { passBack, relay } from "../peers/relay.ts";
import type { Services } from "../services.ts";
import type { Member } from "./directory.ts";
import { KEYS, type Listing, listingOf, subjectOf } from "./homes.ts";
import type { Replicas } from "./replicas.ts";

const LOOK_MS = 250;

interface PeerListing {
  status?: number;
  body: Record<string, Record<string, number>[] | undefined>;
}

/** Sends each request to the replica that has what the request is about. */
export function routeAmongReplicas(app: FastifyInstance, services: Services, replicas: Replicas): void {
  const { peers } = replicas;
  app.addHook("preHandler", async (request, reply) => {
    const [subject, listing] = [subjectOf(request), listingOf(request)];
    if (peers.hasPassedOn(request) || (!subject && !listing)) return;
    const gone = callerGone(reply);
    const untilLost = (member: Member): AbortSignal => AbortSignal.any([gone, peers.lossOf(member)]);

    // `gather` and `deliver` return false if the request has to be tried again.
    const gather = async ([items, time]: Listing): Promise<boolean> => {
      const members = await replicas.members();
      if (!members) return false;
      const ask = async (member: Member): Promise<PeerListing> => {
        const to = member.id === replicas.id ? { ...member, url: services.url } : member;
        const { response } = await relay(request, to, untilLost(to));
        return { status: response.statusCode, body: (await json(response)) as PeerListing["body"] };
      };
      // Listing changes nothing, so it can be tried again even if a response broke off.
      const listings = await Promise.all(members.map((member) => ask(member).catch(() => undefined)));
      if (!listings.every((listing) => listing !== undefined)) return false;
      const refusal = listings.find(({ status }) => status !== 200);
      const all = listings.flatMap(({ body }) => body[items] ?? []);
      all.sort((one, other) => (one[time] ?? 0) - (other[time] ?? 0));
      await reply.code(refusal?.status ?? 200).send(refusal?.body ?? { ok: true, [items]: all });
      return true;
    };
    const deliver = async (home: Awaited<ReturnType<Replicas["find"]>>): Promise<boolean> => {
      if (home === "here" || home === "wait") return home === "here";
      const signal = untilLost(home);
      const answer = await relay(request, home, signal).catch((error: unknown) => {
        if (!(error instanceof Unreachable)) throw error;
      });
      if (answer) await passBack(answer, reply, signal);
      return answer !== undefined;
    };

    for (const deadline = performance.now() + LIMITS.replicaWaitMs; ; await delay(LOOK_MS)) {
      if (gone.aborted) return void reply.hijack();
      if (services.lifecycle.ending) throw serverStopping();
      if (await (listing ? gather(listing) : subject && deliver(await replicas.find(subject)))) return;
      if (performance.now() > deadline) throw replicas.whyUnavailable();
    }
  });
  // This runs only on the replica that answers.
  app.addHook("preHandler", async (request) => {
    const name = subjectOf(request)?.newName;
    if (name !== undefined && (await replicas.isHeldElsewhere(KEYS.name(name)))) throw nameInUse(name);
  });
}
