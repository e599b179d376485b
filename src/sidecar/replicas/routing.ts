import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { Unreachable } from "../../client/connection.ts";
import { serverStopping } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SessionInfo } from "../../protocol/replies.ts";
import { callerGone } from "../http.ts";
import { passBack, relay } from "../peers/relay.ts";
import type { Services } from "../services.ts";
import type { Member } from "./directory.ts";
import { listsSessions, subjectOf } from "./homes.ts";
import type { Replicas } from "./replicas.ts";

const LOOK_MS = 250;

interface PeerListing {
  status?: number;
  body: { sessions?: SessionInfo[] };
}

/** Sends each request to the replica that has what the request is about. */
export function routeAmongReplicas(app: FastifyInstance, services: Services, replicas: Replicas): void {
  const { peers } = replicas;
  app.addHook("preHandler", async (request, reply) => {
    const subject = subjectOf(request);
    if (peers.hasPassedOn(request) || (!subject && !listsSessions(request))) return;
    const gone = callerGone(reply);
    const untilLost = (member: Member): AbortSignal => AbortSignal.any([gone, peers.lossOf(member)]);

    // `gather` and `deliver` return false if the request has to be tried again.
    const gather = async (): Promise<boolean> => {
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
      const sessions = listings.flatMap(({ body }) => body.sessions ?? []);
      sessions.sort((one, other) => one.started_at - other.started_at);
      await reply.code(refusal?.status ?? 200).send(refusal?.body ?? { ok: true, sessions });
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
      if (await (subject ? deliver(await replicas.find(subject)) : gather())) return;
      if (performance.now() > deadline) throw replicas.whyUnavailable();
    }
  });
}
