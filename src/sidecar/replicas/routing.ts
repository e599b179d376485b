import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { serverStopping } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { SessionInfo } from "../../protocol/replies.ts";
import { isSameSecret } from "../access.ts";
import { callerGone } from "../http.ts";
import type { Services } from "../services.ts";
import type { Member } from "./directory.ts";
import { listsSessions, subjectOf } from "./homes.ts";
import { passBack, REPLICA_HEADER, relay } from "./relay.ts";
import type { Replicas } from "./replicas.ts";

const LOOK_MS = 250;

interface PeerListing {
  status?: number;
  body: { sessions?: SessionInfo[] };
}

/** Sends each request to the replica that has what it is about. This must come before the check of the key. */
export function routeAmongReplicas(app: FastifyInstance, services: Services, replicas: Replicas): void {
  const passedOn = new WeakSet<FastifyRequest>();
  const turnAway = (reply: FastifyReply): FastifyReply => reply.code(503).header(REPLICA_HEADER, "elsewhere").send();

  app.addHook("onRequest", async (request, reply) => {
    const token = request.headers[REPLICA_HEADER];
    if (token === undefined) return;
    // An earlier replica may have had this address.
    if (!isSameSecret(String(token), replicas.token) || services.lifecycle.ending) return turnAway(reply);
    // A proxied port must not learn the token.
    delete request.headers[REPLICA_HEADER];
    request.headers.authorization = `Bearer ${services.access.rules.key}`;
    passedOn.add(request);
    return;
  });

  app.addHook("preHandler", async (request, reply) => {
    const subject = subjectOf(request);
    if (passedOn.has(request) || (!subject && !listsSessions(request))) return;
    const gone = callerGone(reply);
    const untilGone = (member: Member): AbortSignal => AbortSignal.any([gone, replicas.departureOf(member)]);

    /** Each of these says whether the request is dealt with. */
    const gather = async (): Promise<boolean> => {
      const members = await replicas.members();
      if (!members) return false;
      const ask = async (member: Member): Promise<PeerListing | undefined> => {
        const to = member.id === replicas.id ? { ...member, url: services.url } : member;
        const answer = await relay(request, to, untilGone(member));
        return (
          answer && { status: answer.response.statusCode, body: (await json(answer.response)) as PeerListing["body"] }
        );
      };
      // A list changes nothing, so one that broke off can be asked for again.
      const answers = await Promise.all(members.map((member) => ask(member).catch(() => undefined)));
      if (answers.includes(undefined)) return false;
      const refusal = answers.find((answer) => answer?.status !== 200);
      const sessions = answers.flatMap((answer) => answer?.body.sessions ?? []);
      sessions.sort((one, other) => one.started_at - other.started_at);
      await reply.code(refusal?.status ?? 200).send(refusal?.body ?? { ok: true, sessions });
      return true;
    };
    const deliver = async (home: Awaited<ReturnType<Replicas["find"]>>): Promise<boolean> => {
      if (home === "here" || home === "wait") return home === "here";
      const signal = untilGone(home);
      const answer = await relay(request, home, signal);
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
